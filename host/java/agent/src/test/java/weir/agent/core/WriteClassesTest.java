package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class WriteClassesTest {
    private static final Map<?, ?> SETTINGS = Map.of(
            "exempt_topics", List.of("*-changelog"),
            "classes", List.of(
                    Map.of("name", "vip", "tables", List.of("logs.audit"),
                            "principals", List.of("pay*")),
                    Map.of("name", "bulk", "tables", List.of("logs.*"),
                            "topics", List.of("logs*"), "client_ids", List.of("etl"))));

    @Test
    void theFirstClassWithAMatchInAnyListWins() throws IOException {
        WriteClasses classes = new WriteClasses().with(SETTINGS, "tables");
        assertEquals("vip", classes.classify("logs.audit", "etl", null).name);
        assertEquals("vip", classes.classify("logs.web", "payments", null).name);
        assertEquals("bulk", classes.classify("logs.web", null, null).name);
        assertEquals("bulk", classes.classify("orders", null, "etl").name);
        assertEquals("client", classes.classify(null, "etl", null).name);
        assertSame(classes.byName().get("bulk"),
                classes.with(SETTINGS, "tables").byName().get("bulk"));
    }

    @Test
    void anExemptTopicIsInNoClass() throws IOException {
        WriteClasses classes = new WriteClasses().with(SETTINGS, "topics");
        assertSame(classes.exempt(), classes.classify("logs-changelog", "payments", "etl"));
        assertEquals("bulk", classes.classify("logs.audit", null, null).name);
    }

    @Test
    void aPatternMatchesWhatItsRegularExpressionDoes() {
        Random random = new Random(1);
        for (int trial = 0; trial < 20_000; trial++) {
            String pattern = text(random, "ab*");
            String name = text(random, "ab");
            assertEquals(name.matches(pattern.replace("*", ".*")),
                    WriteClasses.matches(pattern, name), pattern + " on " + name);
        }
    }

    private static String text(Random random, String alphabet) {
        StringBuilder text = new StringBuilder();
        random.ints(random.nextInt(7), 0, alphabet.length())
                .forEach(index -> text.append(alphabet.charAt(index)));
        return text.toString();
    }
}

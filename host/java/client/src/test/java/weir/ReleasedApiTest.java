package weir;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvFileSource;

class ReleasedApiTest {
    /** What may follow and break no caller: the module's version, or more interfaces. */
    private static final String END = "(;|(@.*| implements .*|, .*)? \\{)";

    /** Every released class is final, so a new member cannot break a subclass. */
    @ParameterizedTest
    @CsvFileSource(files = "../../../tests/fixtures/v1/java-api.txt", delimiter = ':')
    void isStillDeclared(String type, String declaration) {
        StringWriter listing = new StringWriter();
        PrintWriter out = new PrintWriter(listing);
        ToolProvider.findFirst("javap").orElseThrow()
                .run(out, out, "-protected", "-constants", "target/classes/" + type + ".class");
        assertTrue(
                listing.toString().replace(" synchronized", "").lines()
                        .anyMatch(line -> line.strip().matches(Pattern.quote(declaration) + END)),
                "release 1.0 has `" + declaration + "`, but " + type + " is now:\n" + listing);
    }
}

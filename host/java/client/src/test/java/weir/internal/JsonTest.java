package weir.internal;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class JsonTest {
    @Test
    void valuesSurviveARoundTrip() throws IOException {
        List<Object> values = Arrays.asList("\"\\\n\u0000é\ud83d\ude00", 0.5, true, null, Map.of());
        Map<String, Object> object = Map.of("k\"", values, "", List.of());
        assertEquals(object, Json.parseObject(Json.write(object)));
        Map<?, ?> parsed = Json.parseObject(" {\"a\" : \"\\/\\t\", \"n\": 18446744073709551615}\n");
        assertEquals("/\t", parsed.get("a"));
        assertEquals(Long.MAX_VALUE, Json.member(parsed, "n", Number.class).longValue());
    }

    @Test
    void malformedTextIsAnIoException() {
        String deep = "{\"a\":" + "[".repeat(100_000);
        for (String text : List.of("", "[]", "<html>", "{", "{\"a\":}", "{\"a\":1,}", "{}x", deep,
                "{\"a\":\"\\x\"}", "{\"a\":\"\\u12\"}", "{\"a\":1e}", "{\"a\" 1}")) {
            IOException error = assertThrows(IOException.class, () -> Json.parseObject(text));
            assertTrue(error.getMessage().startsWith("the reply is not a JSON object"));
        }
    }
}

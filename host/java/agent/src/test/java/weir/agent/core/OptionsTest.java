package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OptionsTest {
    private static Options with(String key, String value) {
        Properties properties = new Properties();
        properties.setProperty(key, value);
        return new Options(properties);
    }

    @Test
    void anAddressIsAHostAndAPort() throws IOException {
        assertEquals("http://127.0.0.1:9347", with("other", "").address().toString());
        assertEquals("http://[::1]:1", with("weir.address", "[::1]:1").address().toString());
        assertEquals("http://a:1", with("weir.address", "http://a:1").address().toString());
        for (String bad : List.of("", "9347", "host", "a b:1", "ftp://a:1", "a:99999")) {
            IOException error = assertThrows(IOException.class, with("weir.address", bad)::address);
            assertTrue(error.getMessage().contains("write HOST:PORT"), bad);
        }
    }

    @Test
    void aTokenIsReadWithoutItsLineBreakAndIsNeverQuoted(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("token"), "sesame\r\n");
        Options options = with("weir.token-file", file.toString());
        assertEquals("sesame", options.token());
        Files.writeString(file, "open sesame");
        IOException error = assertThrows(IOException.class, options::token);
        assertFalse(error.getMessage().contains("sesame"));
        Options endless = with("weir.token-file", "/dev/zero");
        assertTrue(assertThrows(IOException.class, endless::token).getMessage().contains("16 KiB"));
    }

    @Test
    void aBadExpiryIsReportedAndTheDefaultIsUsed() {
        RecordingLog log = new RecordingLog();
        assertEquals(60_000_000_000L, with("weir.expiry-seconds", "60").expiry(log));
        assertEquals(300_000_000_000L, with("weir.expiry-seconds", "5m").expiry(log));
        assertEquals(1, log.lines.size());
    }
}

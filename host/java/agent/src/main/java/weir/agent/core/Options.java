package weir.agent.core;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import weir.internal.Transport;

/**
 * The agent's system properties. Each is checked where it is used, so that a mistake in one leaves
 * the rest of the agent working.
 */
final class Options {
    private static final int MAX_TOKEN_BYTES = 16 << 10;
    private static final long DEFAULT_EXPIRY_SECONDS = 300;
    private static final int MAX_PORT = 65_535;

    private final Properties properties;

    Options(Properties properties) {
        this.properties = properties;
    }

    Path page() throws IOException {
        String file = properties.getProperty("weir.page", "");
        if (file.isEmpty()) {
            throw new IOException("the server was started without `-Dweir.page=FILE`");
        }
        return Path.of(file);
    }

    URI address() throws IOException {
        String address = properties.getProperty("weir.address", "127.0.0.1:9347");
        try {
            URI uri = URI.create(address.contains("://") ? address : "http://" + address);
            boolean hasPort = uri.getPort() > 0 && uri.getPort() <= MAX_PORT;
            if (uri.getHost() != null && hasPort && uri.getScheme().matches("https?")) {
                return uri;
            }
        } catch (IllegalArgumentException e) {
            // It is reported below, like any other bad address.
        }
        throw new IOException("`-Dweir.address=" + address
                + "` is not an address: write HOST:PORT, such as 127.0.0.1:9347");
    }

    /** Null if there is none. The file is read each time, so that a token can be replaced. */
    String token() throws IOException {
        String file = properties.getProperty("weir.token-file", "");
        try {
            return file.isEmpty() ? null : Transport.checkToken(read(Path.of(file)));
        } catch (IOException | IllegalArgumentException e) {
            throw new IOException("cannot use `-Dweir.token-file=" + file + "`: " + e, e);
        }
    }

    /** How long the last verdicts of a silent host hold. */
    long expiry(Log log) {
        String seconds = properties.getProperty("weir.expiry-seconds");
        if (seconds != null && seconds.matches("[0-9]{1,9}") && Long.parseLong(seconds) >= 5) {
            return TimeUnit.SECONDS.toNanos(Long.parseLong(seconds));
        }
        if (seconds != null) {
            log.warn("`-Dweir.expiry-seconds=" + seconds + "` must be a whole number, at least 5. "
                    + "The default of " + DEFAULT_EXPIRY_SECONDS + " is used");
        }
        return TimeUnit.SECONDS.toNanos(DEFAULT_EXPIRY_SECONDS);
    }

    /** The limit is the host's. A wrong file must not take the server's heap. */
    private static String read(Path tokenFile) throws IOException {
        try (InputStream file = Files.newInputStream(tokenFile)) {
            byte[] bytes = file.readNBytes(MAX_TOKEN_BYTES + 1);
            if (bytes.length > MAX_TOKEN_BYTES) {
                throw new IOException("it is over the limit of 16 KiB");
            }
            return new String(bytes, StandardCharsets.UTF_8);
        }
    }
}

package weir.agent.core;

import java.io.IOException;
import java.net.http.HttpTimeoutException;
import java.time.Duration;
import java.util.Map;
import weir.internal.Transport;

/**
 * The host over HTTP.
 *
 * <p>A frozen host takes connections and never answers, so each call would cost a server's thread
 * its whole time limit. Once a report has timed out, other calls fail at once until one gets
 * through.
 */
final class HttpHost implements Host {
    private static final Duration REPORT_TIME_LIMIT = Duration.ofSeconds(3);

    private final Options options;

    private Transport transport;
    private volatile boolean isFrozen;

    HttpHost(Options options) {
        this.options = options;
    }

    @Override
    public Map<?, ?> call(String method, String path, Map<String, ?> body, Duration timeLimit)
            throws IOException {
        if (isFrozen) {
            throw new IOException("Weir at " + options.address() + " does not answer");
        }
        return transport().call(method, path, body, options.token(), timeLimit);
    }

    /** Returns the settings that the agent works by. */
    Map<?, ?> report(Map<String, ?> report) throws IOException {
        boolean hasTimedOut = false;
        try {
            return transport()
                    .call("POST", "/v1/agents", report, options.token(), REPORT_TIME_LIMIT);
        } catch (HttpTimeoutException e) {
            hasTimedOut = true;
            throw e;
        } finally {
            isFrozen = hasTimedOut;
        }
    }

    /** Made on first use, since the JDK's client takes long to start and the server would wait. */
    private synchronized Transport transport() throws IOException {
        if (transport == null) {
            transport = new Transport(options.address(), BadRequestException::new);
        }
        return transport;
    }
}

package weir.agent.core;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;

/** The Weir host's HTTP API. */
interface Host {
    /** A null body is none. It ends within the time limit. */
    Map<?, ?> call(String method, String path, Map<String, ?> body, Duration timeLimit)
            throws IOException;

    /** The host answered, but the request was not one to decide on. */
    final class BadRequestException extends IOException {
        private static final long serialVersionUID = 1L;

        final int status;

        BadRequestException(int status, String cause) {
            super("Weir answered HTTP " + status + ": " + cause);
            this.status = status;
        }
    }
}

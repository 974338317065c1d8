package weir.agent.core;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import weir.internal.Json;

/** Asks the host before the server writes a znode that grows. */
public final class ZnodeGuard {
    private static final Duration TIME_LIMIT = Duration.ofSeconds(5);

    private final Host host;

    ZnodeGuard(Host host) {
        this.host = host;
    }

    /** The reason to refuse it, or null if it is allowed or the host is unreachable. */
    public String check(String path, int bytes) {
        try {
            Map<String, ?> write = Map.of("path", path, "bytes", bytes);
            Map<?, ?> reply = host.call("POST", "/v1/znode", write, TIME_LIMIT);
            boolean isRejected = "reject".equals(reply.get("verdict"));
            return isRejected ? Json.member(reply, "message", String.class) : null;
        } catch (IOException e) {
            // The reporter logs that the host is unreachable.
            return null;
        }
    }
}

package weir.agent.core;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import weir.internal.Json;

/**
 * Asks the host before a KRaft controller commits a large atomic batch.
 *
 * <p>It runs on the controller's one thread, which also handles heartbeats. So it asks only about
 * what is large, waits little, and after a failure does not ask for a while.
 */
public final class CommitGuard {
    private static final Duration TIME_LIMIT = Duration.ofMillis(500);
    private static final long PAUSE_AFTER_FAILURE = TimeUnit.SECONDS.toNanos(5);

    /** A commit is large from this fraction of a limit. */
    private static final int LARGE = 10;

    private final Host host;
    private final LongSupplier clock;

    private long mayAskAt;

    CommitGuard(Host host, LongSupplier clock) {
        this.host = host;
        this.clock = clock;
        this.mayAskAt = clock.getAsLong();
    }

    /** The reason to refuse the commit, or null if it may go ahead. */
    public String check(String name, long records, long bytes, long maxRecords, long maxBytes) {
        if (records < maxRecords / LARGE && bytes < maxBytes / LARGE) {
            return null;
        }
        if (clock.getAsLong() - mayAskAt >= 0) {
            try {
                return ask(Map.of("target", "kraft", "name", name, "atomic", true,
                        "items", List.of(Map.of("records", records, "bytes", bytes)),
                        "framed", true,
                        "max_records", maxRecords, "max_bytes", maxBytes));
            } catch (IOException e) {
                // The reporter logs that the host is unreachable.
                mayAskAt = clock.getAsLong() + PAUSE_AFTER_FAILURE;
            }
        }
        // No policy may pass such a commit. It would fail anyway, and make the controller resign.
        return records <= maxRecords && bytes <= maxBytes ? null
                : "Weir refused the atomic commit `" + name + "` of " + records + " records and "
                        + bytes + " bytes. The controller takes at most " + maxRecords
                        + " records and " + maxBytes + " bytes: send less in one request";
    }

    private String ask(Map<String, ?> commit) throws IOException {
        Map<?, ?> reply = host.call("POST", "/v1/commit", commit, TIME_LIMIT);
        return "reject".equals(reply.get("verdict"))
                ? "Weir refused this request: " + Json.member(reply, "message", String.class)
                : null;
    }
}

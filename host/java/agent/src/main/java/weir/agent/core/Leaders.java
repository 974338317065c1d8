package weir.agent.core;

import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import weir.internal.Json;

/**
 * Asks the host which servers should not lead a KV bucket.
 *
 * <p>Elections run on the coordinator's one event thread, thousands at a time after a failure. So
 * an answer, or the lack of one, serves for several times as long as its call took.
 */
public final class Leaders {
    private static final Duration TIME_LIMIT = Duration.ofSeconds(1);
    private static final long SHORTEST_LIFETIME = TimeUnit.MILLISECONDS.toNanos(200);
    private static final int LIFETIME_IN_CALLS = 5;

    private final Host host;
    private final LongSupplier clock;
    private final Map<Integer, Boolean> mayLead = new HashMap<>();

    private long expiresAt;
    private boolean hasFailed;

    Leaders(Host host, LongSupplier clock) {
        this.host = host;
        this.clock = clock;
        this.expiresAt = clock.getAsLong();
    }

    /** The candidates to skip. It is never all of them, so a bucket always gets a leader. */
    public synchronized Set<Integer> toSkip(List<Integer> candidates) {
        if (candidates.size() < 2) {
            return Set.of();
        }
        if (clock.getAsLong() - expiresAt >= 0) {
            mayLead.clear();
            hasFailed = false;
        }
        if (!hasFailed && !mayLead.keySet().containsAll(candidates)) {
            ask(candidates);
        }
        Set<Integer> refused = candidates.stream()
                .filter(server -> !mayLead.getOrDefault(server, true))
                .collect(Collectors.toSet());
        return refused.containsAll(candidates) ? Set.of() : refused;
    }

    private void ask(List<Integer> servers) {
        List<String> ids = servers.stream().map(String::valueOf).collect(Collectors.toList());
        long started = clock.getAsLong();
        try {
            Map<String, ?> election = Map.of("candidates", ids);
            Map<?, ?> reply = host.call("POST", "/v1/leaders", election, TIME_LIMIT);
            List<String> eligible = Json.list(reply, "eligible", String.class);
            servers.forEach(server -> mayLead.put(server, eligible.contains(server.toString())));
        } catch (IOException e) {
            hasFailed = true;
        }
        long ended = clock.getAsLong();
        expiresAt = ended + Math.max(SHORTEST_LIFETIME, LIFETIME_IN_CALLS * (ended - started));
    }
}

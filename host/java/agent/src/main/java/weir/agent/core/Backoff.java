package weir.agent.core;

import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * How long the refusals of each bucket are held, as the host's `backoff` policy says.
 *
 * <p>The refusals of a bucket share one {@link Wait}, as they share its gate in the host. The first
 * refusal after a wait has ended starts the next, as one more attempt. So the policy is asked once
 * for each wait, however many writers there are, and never on their thread.
 */
final class Backoff {
    /** The host's policy. */
    interface Delays {
        long nanosFor(String bucket, int attempt) throws IOException;
    }

    /** A wait lasts this long unless the host answers. It is the built-in policy's first delay. */
    static final long DEFAULT_DELAY = TimeUnit.SECONDS.toNanos(1);

    /** If nobody is refused for this long after a wait, the attempts start again. */
    private static final long RESET_AFTER = TimeUnit.SECONDS.toNanos(5);

    /** Clients choose the buckets that they name, so there must be a bound. */
    private static final int MAX_BUCKETS = 100_000;

    private final Map<String, Wait> waits = new ConcurrentHashMap<>();
    private final Delays delays;
    private final Executor executor;
    private final LongSupplier clock;

    Backoff(Delays delays, Executor executor, LongSupplier clock) {
        this.delays = delays;
        this.executor = executor;
        this.clock = clock;
    }

    Wait join(String bucket, long now) {
        Wait last = waits.get(bucket);
        if (last != null && !last.isOver(now)) {
            return last;
        }
        Wait wait = new Wait(last == null || last.isCancelled ? 0 : last.attempt + 1, now);
        if (last != null || waits.size() < MAX_BUCKETS) {
            waits.put(bucket, wait);
            executor.execute(() -> ask(bucket, wait));
        }
        return wait;
    }

    void removeExpired(long now) {
        waits.values().removeIf(wait -> wait.isOver(now - RESET_AFTER));
    }

    private void ask(String bucket, Wait wait) {
        try {
            if (!wait.isOver(clock.getAsLong())) {
                long delay = delays.nanosFor(bucket, wait.attempt);
                wait.endsAt = clock.getAsLong() + delay;
            }
        } catch (IOException e) {
            // The wait keeps its default. The reporter logs that the host is unreachable.
        }
    }

    static final class Wait {
        private final int attempt;
        private volatile long endsAt;
        private volatile boolean isCancelled;

        private Wait(int attempt, long now) {
            this.attempt = Math.max(attempt, 0);
            this.endsAt = now + DEFAULT_DELAY;
        }

        boolean isOver(long now) {
            return isCancelled || now - endsAt >= 0;
        }

        /** The lock has ended, so the next one starts with the first attempt. */
        void cancel() {
            isCancelled = true;
        }
    }
}

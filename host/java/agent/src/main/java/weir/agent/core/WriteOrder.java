package weir.agent.core;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * The rule of order: after a writer's batch is refused, its later batches for that bucket are
 * refused until that one returns.
 *
 * <p>Otherwise an unlock between two batches in flight lets the second overtake the first. The
 * server calls that an error, and a client may then give up on records.
 *
 * <p>A {@link Gap} is the run of batches that have been refused and not yet written. It grows at
 * its end with each refusal, and shrinks at its start as they return. It expires a while after its
 * last such change, since a writer may never return. It expires sooner if the writer keeps sending
 * a later batch, since another leader may have taken the earlier ones.
 *
 * <p>Until then even an empty gap knows which batch is next. That matters for pyfluss, which can
 * swap two requests while it sends what piled up during a lock.
 */
final class WriteOrder {
    enum Position {
        IN_TURN,
        /** An earlier batch has yet to return. */
        EARLY,
        /** The same, and this batch has been refused before. */
        EARLY_AGAIN
    }

    /**
     * How long a gap outlives its last change. A connection's replies go in order, so a writer may
     * hear nothing for as long as a reply for some other bucket is held.
     */
    static final long IDLE_TIMEOUT = TimeUnit.SECONDS.toNanos(60);

    /** How long a writer is kept out once it sends an early batch again, and so hears replies. */
    private static final long RETURN_TIMEOUT = TimeUnit.SECONDS.toNanos(5);

    /** About 20 MB. Beyond this, only the server's own sequence check applies. */
    static final int MAX_GAPS = 100_000;

    private final Map<String, Gap> gaps = new ConcurrentHashMap<>();

    boolean isEmpty() {
        return gaps.isEmpty();
    }

    Position onArrival(Batch batch, long now) {
        Gap gap = gapOf(batch, now);
        return gap == null ? Position.IN_TURN : gap.onArrival(batch.sequence(), now);
    }

    /** Returns the gap that the batch is now in, or null if there is none. */
    Gap onRefused(Batch batch, long now) {
        Gap gap = gapOf(batch, now);
        if (gap != null) {
            gap.include(batch.sequence());
        } else if (batch.writerId() != Batch.NO_WRITER && gaps.size() < MAX_GAPS) {
            gap = new Gap(batch.sequence(), now);
            gaps.put(keyOf(batch), gap);
        }
        return gap;
    }

    void onPassed(Batch batch, long now) {
        Gap gap = gapOf(batch, now);
        if (gap != null) {
            gap.advancePast(batch.sequence(), batch.sequenceStep(), now);
        }
    }

    void removeExpired(long now) {
        gaps.values().removeIf(gap -> gap.hasExpired(now));
    }

    private Gap gapOf(Batch batch, long now) {
        if (gaps.isEmpty() || batch.writerId() == Batch.NO_WRITER) {
            return null;
        }
        Gap gap = gaps.get(keyOf(batch));
        return gap == null || gap.hasExpired(now) ? null : gap;
    }

    private static String keyOf(Batch batch) {
        return batch.writerId() + "/" + batch.epoch() + "@" + batch.bucket();
    }

    /** How far one sequence is ahead of another, in the 31 bits that they wrap around in. */
    private static int distance(int from, int to) {
        return (to - from) << 1 >> 1;
    }

    static final class Gap {
        /** The batch that must come next, and the latest that was refused. */
        private int first;

        private int last;
        private long expiresAt;

        /** A writer cannot return a batch before it has the refusal, so that time is free. */
        private int pendingRefusals;

        /** When the last of their requests times out, in case the server never answers it. */
        private long pendingUntil;

        private Gap(int sequence, long now) {
            first = sequence;
            last = sequence;
            expiresAt = now + IDLE_TIMEOUT;
        }

        synchronized void onRefusalPending(long timesOutAt) {
            if (pendingRefusals++ == 0 || timesOutAt - pendingUntil > 0) {
                pendingUntil = timesOutAt;
            }
        }

        synchronized void onRefusalSent(long now) {
            pendingRefusals--;
            expiresAt = now + IDLE_TIMEOUT;
        }

        private synchronized Position onArrival(int sequence, long now) {
            if (distance(first, sequence) <= 0) {
                return Position.IN_TURN;
            }
            if (distance(last, sequence) > 0) {
                return Position.EARLY;
            }
            expiresAt = now + Math.min(expiresAt - now, RETURN_TIMEOUT);
            return Position.EARLY_AGAIN;
        }

        private synchronized void include(int sequence) {
            first = distance(first, sequence) < 0 ? sequence : first;
            last = distance(last, sequence) > 0 ? sequence : last;
        }

        private synchronized void advancePast(int sequence, int step, long now) {
            // A Kafka producer may cut its batches anew, so one can start before `first`.
            int next = (sequence + step) & Integer.MAX_VALUE;
            if (distance(first, sequence) > 0 || distance(first, next) <= 0) {
                return;
            }
            first = next;
            if (distance(sequence, last) >= 0) {
                expiresAt = now + IDLE_TIMEOUT;
            }
        }

        private synchronized boolean hasExpired(long now) {
            boolean isPending = pendingRefusals > 0 && now - pendingUntil < 0;
            return !isPending && now - expiresAt >= 0;
        }
    }
}

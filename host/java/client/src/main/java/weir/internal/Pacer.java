package weir.internal;

/**
 * Shares a byte rate among writers, in the order they came. It counts bytes and not time, so a new
 * rate applies at once to those who are already waiting.
 */
public final class Pacer {
    /** How much unused rate may be saved up, so that small writes need not sleep. */
    private static final double BURST_SECONDS = 0.1;

    private static final double NANOS_PER_SECOND = 1e9;

    /** Both only grow. Whoever's ticket is at most {@code granted} may write. */
    private long requested;

    private long granted;
    private double fraction;
    private long grantedAt;
    private boolean running;

    /** Joins the queue, and returns a ticket for {@link #nanosUntil}. */
    public synchronized long request(long bytes, long rate, long now) {
        grant(rate, now);
        // Sums may wrap around, and only their differences count. This keeps those in range.
        requested += Math.min(bytes, Long.MAX_VALUE / 4 - Math.max(0, requested - granted));
        return requested;
    }

    public synchronized long nanosUntil(long ticket, long rate, long now) {
        grant(rate, now);
        double missing = ticket - granted - fraction;
        return missing <= 0 ? 0 : (long) Math.ceil(missing / rate * NANOS_PER_SECOND);
    }

    /** The bytes that are in the queue. Negative while some of the rate is saved up. */
    public synchronized long backlog(long rate, long now) {
        grant(rate, now);
        return requested - granted;
    }

    /** Leaves the queue, so that nobody waits for bytes that will never be written. */
    public synchronized void withdraw(long ticket, long bytes) {
        granted += Math.max(0, Math.min(bytes, ticket - granted));
    }

    /** Forgets all debts, when a throttle has ended. */
    public synchronized void reset() {
        granted = requested;
        fraction = 0;
        running = false;
    }

    private void grant(long rate, long now) {
        double burst = Math.min(rate * BURST_SECONDS, Long.MAX_VALUE / 4.0);
        double earned = running ? rate * (Math.max(0, now - grantedAt) / NANOS_PER_SECOND) : burst;
        double credit = Math.min(fraction + earned, requested - granted + burst);
        long whole = (long) Math.floor(credit);
        granted += whole;
        fraction = credit - whole;
        if (!running || now - grantedAt > 0) {
            grantedAt = now;
        }
        running = true;
    }
}

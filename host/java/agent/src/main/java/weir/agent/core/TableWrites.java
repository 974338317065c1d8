package weir.agent.core;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.zip.CRC32;

/**
 * The writes of one class to one table or topic, which the host knows as a writer.
 *
 * <p>Its demand is its rate, except that it does not fall while writes are held back. Otherwise a
 * policy that slows the heaviest writer would let go of it at once, and turn to the next.
 */
final class TableWrites {
    /** Long enough to even out batches, and short enough to show a new load in a second or two. */
    private static final double SMOOTHING_NANOS = TimeUnit.SECONDS.toNanos(3);

    /** Longer than a refused writer backs off, or its reply is held. */
    private static final long SILENCE_AFTER_REFUSAL = TimeUnit.SECONDS.toNanos(30);

    /**
     * A paced writer has no backlog between a reply and its next request. Its demand falls only
     * once it has had none, and has left room in its rate, for this long.
     */
    private static final long CALM_AFTER_PACING = TimeUnit.SECONDS.toNanos(3);

    /** Of a throttle's rate, what a writer that keeps pushing reaches in spite of those gaps. */
    private static final double BUSY_SHARE = 0.75;

    final String writeClass;
    final String name;
    final Throttle throttle;

    /** What the page has in place of the name. */
    final String id;

    private final LongAdder passedBytes = new LongAdder();
    private volatile boolean wasRefused;

    /** Only the thread that reports uses these. */
    private long measuredBytes;

    private Long refusedAt;
    private Long pacedAt;
    private double rate;
    private double demand;

    TableWrites(String writeClass, String name) {
        CRC32 crc = new CRC32();
        crc.update(name.getBytes(StandardCharsets.UTF_8));
        this.writeClass = writeClass;
        this.name = name;
        this.id = Long.toHexString(crc.getValue());
        this.throttle = new Throttle(name, verdicts -> verdicts.rateOf(this));
    }

    void countPassed(long bytes) {
        passedBytes.add(bytes);
    }

    void noteRefusal() {
        wasRefused = true;
    }

    /** @param isClassPaced whether writes of its class are waiting for their rate */
    void measure(Verdicts verdicts, boolean isClassPaced, long elapsed, long now) {
        long total = passedBytes.sum();
        long bytes = total - measuredBytes;
        measuredBytes = total;
        double latest = bytes * (double) TimeUnit.SECONDS.toNanos(1) / elapsed;
        rate += (latest - rate) * -Math.expm1(-elapsed / SMOOTHING_NANOS);

        if (wasRefused) {
            wasRefused = false;
            refusedAt = now;
        } else if (refusedAt != null && (bytes > 0 || now - refusedAt >= SILENCE_AFTER_REFUSAL)) {
            refusedAt = null;
        }
        long ownRate = throttle.rate(verdicts);
        boolean isBusy = ownRate > 0 && latest >= ownRate * BUSY_SHARE;
        if (isBusy || throttle.hasBacklog(verdicts, now) || (isClassPaced && bytes > 0)) {
            pacedAt = now;
        } else if (pacedAt != null && now - pacedAt >= CALM_AFTER_PACING) {
            pacedAt = null;
        }
        demand = pacedAt != null || refusedAt != null ? Math.max(demand, rate) : rate;
        throttle.resetIfEnded(verdicts);
    }

    double demand() {
        return demand;
    }

    Map<String, ?> report() {
        return Map.of(
                "class", writeClass,
                "name", name,
                "bytes_per_second", Math.round(rate),
                "demand", Math.round(demand));
    }
}

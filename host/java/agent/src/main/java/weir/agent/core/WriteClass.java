package weir.agent.core;

import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;

/** One class of writes: its counts, its tables, and its share of a throttle. */
public final class WriteClass {
    /** For the writes that no verdict applies to. No class of the host's can have this name. */
    static final String EXEMPT = "(exempt)";

    /**
     * A lock may hold elsewhere while this class's writers have gone on. So a pause also ends when
     * nobody has been refused for longer than writers back off.
     */
    private static final long IDLE_TIMEOUT = TimeUnit.SECONDS.toNanos(30);

    /** A table past this many that are being written is not counted by itself. */
    private static final int MAX_TABLES = 10_000;

    final String name;
    final Throttle throttle;

    private final Map<String, TableWrites> tables = new ConcurrentHashMap<>();
    private final LongAdder passedWrites = new LongAdder();
    private final LongAdder passedBytes = new LongAdder();
    private final LongAdder refusedWrites = new LongAdder();
    private final LongAdder refusedBytes = new LongAdder();
    private final LongAdder droppedWrites = new LongAdder();

    /** The first refusal of a lock that still holds, or null. */
    private volatile Long pausedSince;

    private volatile long refusedAt;

    WriteClass(String name) {
        this.name = name;
        this.throttle = new Throttle(name, verdicts -> verdicts.of(name).rate);
    }

    /** The table may be null. Only its first write in a minute or so allocates. */
    public void countPassed(String table, int writes, long bytes) {
        passedWrites.add(writes);
        passedBytes.add(bytes);
        TableWrites own = table(table);
        if (own != null) {
            own.countPassed(bytes);
        }
    }

    /** Null if the table is not counted by itself. */
    TableWrites table(String table) {
        if (table == null || isExempt()) {
            return null;
        }
        TableWrites known = tables.get(table);
        return known != null || tables.size() >= MAX_TABLES
                ? known
                : tables.computeIfAbsent(table, it -> new TableWrites(name, it));
    }

    Collection<TableWrites> tables() {
        return tables.values();
    }

    boolean isExempt() {
        return name.equals(EXEMPT);
    }

    void countRefused(Batch batch, boolean isForLock, long now) {
        refusedWrites.increment();
        refusedBytes.add(batch.bytes());
        if (!batch.isAcknowledged()) {
            droppedWrites.increment();
        }
        if (isForLock) {
            pausedSince = now - pausedNanos(now);
            refusedAt = now;
        }
    }

    void endPause() {
        pausedSince = null;
    }

    long pausedNanos(long now) {
        Long since = pausedSince;
        return since == null || now - refusedAt >= IDLE_TIMEOUT ? 0 : Math.max(0, now - since);
    }

    Map<String, Long> counts() {
        return Map.of(
                "passed_writes", passedWrites.sum(),
                "passed_bytes", passedBytes.sum(),
                "refused_writes", refusedWrites.sum(),
                "refused_bytes", refusedBytes.sum(),
                "dropped_writes", droppedWrites.sum());
    }
}

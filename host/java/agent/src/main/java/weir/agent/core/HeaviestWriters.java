package weir.agent.core;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;

/** Ranks the tables or topics by what clients write to them. One thread uses it. */
final class HeaviestWriters {
    /** As many as the host takes. */
    private static final int REPORTED = 16;

    /** Reports come faster while the host is away, and so short a time says little of a rate. */
    private static final long SHORTEST_PERIOD = TimeUnit.MILLISECONDS.toNanos(500);

    private long measuredAt;
    private List<Map<String, ?>> latest = List.of();

    HeaviestWriters(long now) {
        measuredAt = now;
    }

    /** Also forgets the tables that nobody writes to any more. */
    List<Map<String, ?>> report(WriteClasses classes, Verdicts verdicts, long now) {
        long elapsed = now - measuredAt;
        if (elapsed < SHORTEST_PERIOD) {
            return latest;
        }
        measuredAt = now;
        List<TableWrites> all = new ArrayList<>();
        for (WriteClass writeClass : classes.byName().values()) {
            boolean isPaced = writeClass.throttle.hasBacklog(verdicts, now);
            writeClass.tables().forEach(table -> table.measure(verdicts, isPaced, elapsed, now));
            writeClass.tables().removeIf(table -> table.demand() < 1);
            all.addAll(writeClass.tables());
        }
        latest = all.stream()
                .sorted(Comparator.comparingDouble(TableWrites::demand).reversed())
                .limit(REPORTED)
                .map(TableWrites::report)
                .collect(Collectors.toList());
        return latest;
    }
}

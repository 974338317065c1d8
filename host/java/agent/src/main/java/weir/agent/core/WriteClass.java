package weir.agent.core;

import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** One class of writes: its counts, and its share of a throttle. */
public final class WriteClass {
    final String name;
    final Throttle throttle = new Throttle();

    private final LongAdder passedWrites = new LongAdder();
    private final LongAdder passedBytes = new LongAdder();
    private final LongAdder refusedWrites = new LongAdder();
    private final LongAdder refusedBytes = new LongAdder();

    WriteClass(String name) {
        this.name = name;
    }

    void countPassed(int writes, long bytes) {
        passedWrites.add(writes);
        passedBytes.add(bytes);
    }

    void countRefused(long bytes) {
        refusedWrites.increment();
        refusedBytes.add(bytes);
    }

    Map<String, Long> counts() {
        return Map.of(
                "passed_writes", passedWrites.sum(),
                "passed_bytes", passedBytes.sum(),
                "refused_writes", refusedWrites.sum(),
                "refused_bytes", refusedBytes.sum());
    }
}

package weir.agent.kafka;

import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import kafka.cluster.Partition;

/**
 * Counts how often this broker has given up leading each partition. What it refused before then has
 * gone to another leader, so the rule of order must not wait for it when the partition comes back.
 *
 * <p>Kafka's leader epoch will not do. It also rises while the leader stays the same.
 */
public final class Terms {
    private static final Map<Partition, Integer> TERMS =
            Collections.synchronizedMap(new WeakHashMap<>());

    private Terms() {}

    public static void onResign(Partition partition) {
        TERMS.merge(partition, 1, Integer::sum);
    }

    static int of(Partition partition) {
        return TERMS.getOrDefault(partition, 0);
    }
}

package weir.agent.fluss;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TableInfo;
import org.apache.fluss.server.coordinator.CoordinatorContext;
import org.apache.fluss.server.zk.data.LeaderAndIsr;

/**
 * Skips a locked server in the election of a KV leader, while another replica can lead. This is
 * done in the coordinator, since Fluss 0.9 never again offers a bucket to a server that refused it.
 */
public final class Elections {
    /** Set while this thread elects the leader of a KV bucket. */
    private static final ThreadLocal<CoordinatorContext> ELECTING = new ThreadLocal<>();

    private Elections() {}

    public static void begin(CoordinatorContext context, TableBucket bucket) {
        TableInfo table = context.getTableInfoById(bucket.getTableId());
        ELECTING.set(table != null && table.hasPrimaryKey() ? context : null);
    }

    public static void end() {
        ELECTING.remove();
    }

    /** It moves such servers to the end, since this list is also the bucket's first ISR. */
    public static List<Integer> forFirstLeader(List<Integer> replicas, List<Integer> live) {
        if (ELECTING.get() == null) {
            return replicas;
        }
        List<Integer> ranked = new ArrayList<>(replicas);
        ranked.sort(Comparator.comparing(FlussAdapter.agent.leaders.toSkip(live)::contains));
        return ranked;
    }

    /** It takes them out, since Fluss 1.0 prefers a standby wherever that is in the list. */
    public static List<Integer> forNextLeader(
            List<Integer> replicas, List<Integer> live, LeaderAndIsr last) {
        CoordinatorContext context = ELECTING.get();
        if (context == null) {
            return replicas;
        }
        List<Integer> candidates = new ArrayList<>(live);
        candidates.retainAll(last.isr());
        candidates.removeAll(context.shuttingDownTabletServers());
        Set<Integer> skipped = FlussAdapter.agent.leaders.toSkip(candidates);
        List<Integer> others = new ArrayList<>(replicas);
        others.removeAll(skipped);
        return others;
    }
}

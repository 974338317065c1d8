package weir.agent.fluss;

import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.server.replica.Replica;
import org.apache.fluss.server.replica.ReplicaManager;

/**
 * The names of tables by their ids, which Fluss hands out in turn and never reuses. A look-up that
 * hits allocates nothing.
 */
final class TableNames {
    /** Threads may race, since an entry never changes and a lost one is only made again. */
    private final Entry[] entries = new Entry[4096];

    private volatile boolean isLinked = true;

    /**
     * For a write that needs its name only to be ranked. On a version of the server that lacks
     * these methods, which is an alert already, the lock must still hold.
     */
    String nameIfLinked(TableBucket bucket, ReplicaManager replicas) {
        try {
            return isLinked ? nameOf(bucket, replicas) : null;
        } catch (LinkageError e) {
            isLinked = false;
            return null;
        }
    }

    /** As {@code database.table}, or null if this server does not have the bucket. */
    String nameOf(TableBucket bucket, ReplicaManager replicas) {
        int index = Math.floorMod(bucket.getTableId(), entries.length);
        Entry entry = entries[index];
        if (entry == null || entry.tableId != bucket.getTableId()) {
            Replica replica = Replicas.online(replicas, bucket);
            if (replica == null) {
                return null;
            }
            entry = new Entry(bucket.getTableId(), replica.getTablePath().toString());
            entries[index] = entry;
        }
        return entry.name;
    }

    private static final class Entry {
        final long tableId;
        final String name;

        Entry(long tableId, String name) {
            this.tableId = tableId;
            this.name = name;
        }
    }
}

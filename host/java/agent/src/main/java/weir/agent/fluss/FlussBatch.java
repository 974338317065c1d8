package weir.agent.fluss;

import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.server.replica.ReplicaManager;
import weir.agent.core.Batch;

/** What a Fluss request writes to one bucket. */
final class FlussBatch implements Batch {
    private final String table;
    private final TableBucket bucket;
    private final ReplicaManager replicas;
    private final int bytes;
    private final long writerId;
    private final int sequence;

    <B> FlussBatch(String table, TableBucket bucket, ReplicaManager replicas, WriteKind<B, ?> kind,
            B records) {
        this.table = table;
        this.bucket = bucket;
        this.replicas = replicas;
        this.bytes = kind.bytes.applyAsInt(records);
        this.writerId = kind.writerId.applyAsLong(records);
        this.sequence = writerId == NO_WRITER ? 0 : kind.sequence.applyAsInt(records);
    }

    @Override
    public String bucket() {
        String partition = bucket.getPartitionId() == null ? "" : bucket.getPartitionId() + "/";
        return bucket.getTableId() + "/" + partition + bucket.getBucket();
    }

    @Override
    public String table() {
        return table;
    }

    @Override
    public int bytes() {
        return bytes;
    }

    @Override
    public long writerId() {
        return writerId;
    }

    @Override
    public int sequence() {
        return sequence;
    }

    @Override
    public Iterable<String> followers() {
        return Replicas.followers(replicas, bucket);
    }
}

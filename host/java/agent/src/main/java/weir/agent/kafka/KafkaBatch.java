package weir.agent.kafka;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import kafka.cluster.Partition;
import scala.collection.Iterator;
import weir.agent.core.Batch;
import weir.agent.core.WriteClass;

/**
 * What a produce request writes to one partition that this broker leads. It reads the batch's
 * header as the wire has it, which has stayed the same while Kafka's classes moved.
 */
final class KafkaBatch implements Batch {
    private static final int MAGIC_AT = 16;
    private static final int LAST_OFFSET_DELTA_AT = 23;
    private static final int PRODUCER_ID_AT = 43;
    private static final int PRODUCER_EPOCH_AT = 51;
    private static final int SEQUENCE_AT = 53;
    private static final int HEADER_BYTES = 61;

    /** The partition as the request's map has it. */
    final Object key;

    final WriteClass writeClass;

    private final int term;
    private final ByteBuffer records;
    private final boolean isAcknowledged;
    private final String topic;
    private final String bucket;
    private final String folder;
    private final List<String> followers = new ArrayList<>();

    KafkaBatch(Object key, Object records, Partition partition, int term, WriteClass writeClass,
            short acks) throws Throwable {
        this.key = key;
        this.writeClass = writeClass;
        this.term = term;
        this.records = Accessors.buffer(records).slice();
        this.isAcknowledged = acks != 0;
        this.topic = partition.topicPartition().topic();
        this.bucket = partition.topicPartition().toString();
        this.folder = Accessors.folder(partition);
        // Also those that are out of sync, since they are fetching too.
        for (Iterator<?> replicas = partition.remoteReplicas().iterator(); replicas.hasNext();) {
            followers.add(String.valueOf(Accessors.brokerId(replicas.next())));
        }
    }

    @Override
    public String bucket() {
        return bucket;
    }

    @Override
    public String table() {
        return topic;
    }

    @Override
    public int bytes() {
        return records.remaining();
    }

    /** Formats before the second, which 3.9 still takes, have no producer ids. */
    @Override
    public long writerId() {
        boolean hasId = isAcknowledged && bytes() >= HEADER_BYTES && records.get(MAGIC_AT) == 2;
        return hasId ? records.getLong(PRODUCER_ID_AT) : NO_WRITER;
    }

    @Override
    public long epoch() {
        return (long) term << Short.SIZE | records.getChar(PRODUCER_EPOCH_AT);
    }

    @Override
    public int sequence() {
        return records.getInt(SEQUENCE_AT);
    }

    @Override
    public int sequenceStep() {
        return records.getInt(LAST_OFFSET_DELTA_AT) + 1;
    }

    @Override
    public Iterable<String> followers() {
        return followers;
    }

    @Override
    public String folder() {
        return folder;
    }

    @Override
    public boolean isAcknowledged() {
        return isAcknowledged;
    }
}

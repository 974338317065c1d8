import java.nio.ByteBuffer;
import java.util.Collections;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.protocol.ObjectSerializationCache;
import org.apache.kafka.common.protocol.Readable;
import org.apache.kafka.common.protocol.Writable;
import org.apache.kafka.raft.KafkaRaftClient;
import org.apache.kafka.raft.internals.BatchBuilder;
import org.apache.kafka.server.common.serialization.RecordSerde;

/** For each argument RECORDSxBYTES, prints whether Kafka's raft client takes that as one batch. */
public final class KraftBatches implements RecordSerde<byte[]> {
    private KraftBatches() {}

    public static void main(String[] args) {
        int limit = KafkaRaftClient.MAX_BATCH_SIZE_BYTES;
        for (String batch : args) {
            String[] sizes = batch.split("x");
            byte[] record = new byte[Integer.parseInt(sizes[1])];
            BatchBuilder<byte[]> builder = new BatchBuilder<>(ByteBuffer.allocate(limit),
                    new KraftBatches(), Compression.NONE, 0, 0, 1, limit);
            System.out.println(builder.bytesNeeded(
                    Collections.nCopies(Integer.parseInt(sizes[0]), record),
                    new ObjectSerializationCache()).isEmpty());
        }
    }

    @Override
    public int recordSize(byte[] record, ObjectSerializationCache cache) {
        return record.length;
    }

    @Override
    public void write(byte[] record, ObjectSerializationCache cache, Writable out) {
        out.writeByteArray(record);
    }

    @Override
    public byte[] read(Readable input, int size) {
        return input.readArray(size);
    }
}

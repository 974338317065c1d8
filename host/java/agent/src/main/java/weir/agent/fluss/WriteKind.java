package weir.agent.fluss;

import java.util.Iterator;
import java.util.function.BiFunction;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.record.KvRecordBatch;
import org.apache.fluss.record.LogRecordBatch;
import org.apache.fluss.record.MemoryLogRecords;
import org.apache.fluss.rpc.entity.ProduceLogResultForBucket;
import org.apache.fluss.rpc.entity.PutKvResultForBucket;
import org.apache.fluss.rpc.protocol.ApiError;
import weir.agent.core.Batch;

/**
 * How to read the batches of one kind of table, and how to refuse one.
 *
 * @param <B> what a request holds for one bucket
 * @param <R> what its reply holds for one bucket
 */
public final class WriteKind<B, R> {
    public static final WriteKind<MemoryLogRecords, ProduceLogResultForBucket> LOG =
            new WriteKind<>(
                    MemoryLogRecords::sizeInBytes,
                    records -> first(records) == null ? Batch.NO_WRITER : first(records).writerId(),
                    records -> first(records).batchSequence(),
                    ProduceLogResultForBucket::new);

    public static final WriteKind<KvRecordBatch, PutKvResultForBucket> KV =
            new WriteKind<>(
                    KvRecordBatch::sizeInBytes,
                    KvRecordBatch::writerId,
                    KvRecordBatch::batchSequence,
                    PutKvResultForBucket::new);

    final ToIntFunction<B> bytes;
    final ToLongFunction<B> writerId;
    final ToIntFunction<B> sequence;
    final BiFunction<TableBucket, ApiError, R> failure;

    private WriteKind(ToIntFunction<B> bytes, ToLongFunction<B> writerId, ToIntFunction<B> sequence,
            BiFunction<TableBucket, ApiError, R> failure) {
        this.bytes = bytes;
        this.writerId = writerId;
        this.sequence = sequence;
        this.failure = failure;
    }

    /** Clients send one batch for each bucket. */
    private static LogRecordBatch first(MemoryLogRecords records) {
        Iterator<LogRecordBatch> batches = records.batches().iterator();
        return batches.hasNext() ? batches.next() : null;
    }
}

package weir.agent.fluss;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.record.KeyRecordBatch;
import org.apache.fluss.rpc.RpcGatewayService;
import org.apache.fluss.rpc.protocol.ApiError;
import org.apache.fluss.rpc.protocol.Errors;
import org.apache.fluss.server.replica.ReplicaManager;
import weir.agent.core.Batch;
import weir.agent.core.WriteClass;
import weir.agent.core.WriteClasses;
import weir.agent.core.WriteDecision;
import weir.agent.core.WriteGuard;

/** Passes a tablet server's writes to the core. Followers append by another path. */
public final class Writes {
    /**
     * Code 26, which every client retries. Released clients take Fluss's own 70 as final. It is
     * given for each bucket, since an error for a whole request leaves a 0.9 client stuck.
     */
    private static final Errors REFUSED = Errors.STORAGE_EXCEPTION;

    private static final WriteGuard GUARD = FlussAdapter.agent.writes;
    private static final ThreadLocal<Request> REQUEST = ThreadLocal.withInitial(Request::new);
    private static final TableNames TABLES = new TableNames();

    private static volatile RpcGatewayService service;

    private Writes() {}

    public static void onStart(RpcGatewayService started, int serverId) {
        service = started;
        FlussAdapter.agent.server.id = String.valueOf(serverId);
    }

    /** Returns null if the request goes ahead as it is. If no batch is left, it is answered. */
    public static <B, R> Rest<B, R> check(WriteKind<B, R> kind, ReplicaManager replicas,
            int timeoutMillis, Map<TableBucket, B> batches, Consumer<List<R>> reply) {
        OwnLock.note(OwnLock.Write.UNCHECKED);
        Request request = REQUEST.get();
        request.measure(kind, batches);
        Rest<B, R> rest = null;
        if (!batches.isEmpty()) {
            // A request is for one table.
            String table = GUARD.classes().matchesTables()
                    ? TABLES.nameOf(request.anyBucket, replicas)
                    : TABLES.nameIfLinked(request.anyBucket, replicas);
            WriteClass writeClass = classify(table);
            if (GUARD.isOpen()) {
                writeClass.countPassed(table, batches.size(), request.bytes);
            } else {
                rest = decide(kind, replicas, writeClass, table, timeoutMillis, batches, reply);
            }
        }
        boolean isAnswered = rest != null && rest.batches.isEmpty();
        OwnLock.note(isAnswered ? OwnLock.Write.NONE : OwnLock.Write.PASSED);
        return rest;
    }

    private static WriteClass classify(String table) {
        WriteClasses classes = GUARD.classes();
        String principal = classes.matchesPrincipals() && service != null
                ? service.currentSession().getPrincipal().getName()
                : null;
        return classes.classify(table, principal, null);
    }

    private static <B, R> Rest<B, R> decide(WriteKind<B, R> kind, ReplicaManager replicas,
            WriteClass writeClass, String table, int timeoutMillis, Map<TableBucket, B> batches,
            Consumer<List<R>> reply) {
        List<TableBucket> buckets = new ArrayList<>(batches.keySet());
        List<Batch> described = new ArrayList<>();
        for (TableBucket bucket : buckets) {
            described.add(new FlussBatch(table, bucket, replicas, kind, batches.get(bucket)));
        }
        WriteDecision decision = GUARD.decide(described, batch -> writeClass, timeoutMillis);

        Map<TableBucket, B> passed = new HashMap<>();
        List<R> refused = new ArrayList<>();
        for (int index = 0; index < buckets.size(); index++) {
            TableBucket bucket = buckets.get(index);
            String refusal = decision.refusalOf(index);
            if (refusal == null) {
                passed.put(bucket, batches.get(bucket));
            } else {
                refused.add(kind.failure.apply(bucket, new ApiError(REFUSED, refusal)));
            }
        }
        // The reply to a lookup reads the store again, which only the server's own threads may do.
        boolean mayDelay = passed.values().stream().noneMatch(KeyRecordBatch.class::isInstance);
        Rest<B, R> rest = new Rest<>(passed, written -> {
            List<R> results = new ArrayList<>(written);
            results.addAll(refused);
            decision.reply(() -> reply.accept(results), mayDelay);
        });
        // Last, since a fault after the refusal would have the batches written all the same.
        if (passed.isEmpty()) {
            rest.reply.accept(List.of());
        }
        return rest;
    }

    /** What is left of a request for the server to write, and where its results go. */
    public static final class Rest<B, R> {
        public final Map<TableBucket, B> batches;
        public final Consumer<List<R>> reply;

        private Rest(Map<TableBucket, B> batches, Consumer<List<R>> reply) {
            this.batches = batches;
            this.reply = reply;
        }
    }

    /** Each thread has one and reuses it, so that a write that passes allocates nothing. */
    private static final class Request implements BiConsumer<TableBucket, Object> {
        long bytes;
        TableBucket anyBucket;

        private WriteKind<Object, ?> kind;

        @SuppressWarnings("unchecked") // The kind is given only the values of its own map.
        <B> void measure(WriteKind<B, ?> ofBatches, Map<TableBucket, B> batches) {
            kind = (WriteKind<Object, ?>) ofBatches;
            bytes = 0;
            batches.forEach(this);
        }

        @Override
        public void accept(TableBucket bucket, Object batch) {
            anyBucket = bucket;
            bytes += kind.bytes.applyAsInt(batch);
        }
    }
}

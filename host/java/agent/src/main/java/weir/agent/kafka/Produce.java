package weir.agent.kafka;

import java.util.ArrayList;
import java.util.List;
import kafka.cluster.Partition;
import kafka.server.ReplicaManager;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.ProduceResponse.PartitionResponse;
import scala.Function1;
import scala.Option;
import scala.Tuple2;
import scala.collection.Iterator;
import scala.collection.Map;
import scala.collection.mutable.HashMap;
import scala.runtime.BoxedUnit;
import weir.agent.core.WriteDecision;
import weir.agent.core.WriteGuard;

/** Passes a broker's produce requests to the core. */
public final class Produce {
    static final WriteGuard GUARD = KafkaAdapter.agent.writes;

    /** Code 19, which every client retries with a backoff, and without fetching metadata. */
    private static final Errors REFUSED = Errors.NOT_ENOUGH_REPLICAS;

    /**
     * A broker takes a connection's requests in turn, and a producer has up to five on their way.
     * All of them must be answered within its timeout, so each gets only a share of that.
     */
    private static final int SHARES_OF_TIMEOUT = 6;

    private static final ThreadLocal<Producer> PRODUCER = ThreadLocal.withInitial(Producer::new);

    private Produce() {}

    public static void onRequest(Object request) throws Throwable {
        PRODUCER.get().context = Accessors.context(request);
    }

    /** Returns null if the request goes ahead as it is. If no batch is left, it is answered. */
    public static Rest check(ReplicaManager replicas, long timeoutMillis, short acks,
            Map<Object, Object> batches, Function1<Map<Object, Object>, Object> reply)
            throws Throwable {
        Producer producer = PRODUCER.get();
        if (GUARD.isOpen()) {
            batches.foreachEntry(producer);
            return null;
        }
        List<KafkaBatch> led = ledBatches(replicas, producer, acks, batches);
        if (led.isEmpty()) {
            return null;
        }
        WriteDecision decision =
                GUARD.decide(led, batch -> batch.writeClass, timeoutMillis / SHARES_OF_TIMEOUT);

        HashMap<Object, Object> passed = HashMap.from(batches);
        HashMap<Object, Object> results = new HashMap<>();
        for (int index = 0; index < led.size(); index++) {
            String refusal = decision.refusalOf(index);
            if (refusal != null) {
                passed.remove(led.get(index).key);
                // With acks=0 Kafka answers an error by closing the connection. That would lose
                // the requests behind this one too, also those for partitions that are open.
                if (acks != 0) {
                    results.put(led.get(index).key, new PartitionResponse(REFUSED, refusal));
                }
            }
        }
        Rest rest = new Rest(passed, written -> {
            results.addAll(written);
            decision.reply(() -> reply.apply(results), true);
            return BoxedUnit.UNIT;
        });
        // Last, since a fault after the refusal would have the batches written all the same.
        if (passed.isEmpty()) {
            rest.reply.apply(new HashMap<>());
        }
        return rest;
    }

    /** Kafka answers for any other partition, so that its producer goes to the right broker. */
    private static List<KafkaBatch> ledBatches(ReplicaManager replicas, Producer producer,
            short acks, Map<Object, Object> batches) throws Throwable {
        List<KafkaBatch> led = new ArrayList<>();
        for (Iterator<Tuple2<Object, Object>> entries = batches.iterator(); entries.hasNext();) {
            Tuple2<Object, Object> entry = entries.next();
            TopicPartition name = Producer.partitionOf(entry._1());
            Option<Partition> online = replicas.onlinePartition(name);
            if (online.isEmpty()) {
                continue;
            }
            // First, so that a batch is never counted in a term that began after this check.
            int term = Terms.of(online.get());
            if (online.get().isLeader()) {
                led.add(new KafkaBatch(
                        entry._1(), entry._2(), online.get(), term, producer.classOf(name), acks));
            }
        }
        return led;
    }

    /** What is left of a request for the broker to write, and where its results go. */
    public static final class Rest {
        public final Map<Object, Object> batches;
        public final Function1<Map<Object, Object>, Object> reply;

        private Rest(Map<Object, Object> batches, Function1<Map<Object, Object>, Object> reply) {
            this.batches = batches;
            this.reply = reply;
        }
    }
}

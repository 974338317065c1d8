package weir.agent.kafka;

import java.util.Map;
import java.util.TreeMap;
import kafka.cluster.Partition;
import kafka.server.ReplicaManager;
import org.apache.kafka.common.protocol.types.RawTaggedField;
import org.apache.kafka.common.requests.FetchRequest;
import scala.collection.Iterator;
import weir.agent.core.FollowerLocks;

/**
 * Carries a follower's lock to its leaders, as a tagged field of its own fetches. A leader with no
 * agent skips a tag that it does not know.
 *
 * <p>Anybody can put a broker's id into a fetch. So a leader only notes the request when it
 * arrives, and trusts it once Kafka has checked that the sender may act as a broker.
 */
public final class Fetches {
    /** Far above the numbers that Kafka gives out. */
    private static final int TAG = 19_347;

    private static final short FIRST_VERSION_WITH_TAGS = 12;

    private static final FollowerLocks LOCKS = KafkaAdapter.agent.writes.followers;

    /** The follower's fetch that this thread is handling. */
    private static final ThreadLocal<FetchRequest> UNVERIFIED = new ThreadLocal<>();

    private static volatile ReplicaManager replicas;

    private Fetches() {}

    static void onStart(ReplicaManager started) {
        replicas = started;
    }

    public static void addLock(FetchRequest fetch) {
        if (fetch.isFromFollower() && fetch.version() >= FIRST_VERSION_WITH_TAGS) {
            byte[] message = KafkaAdapter.agent.lockMessage.current(Fetches::foldersFollowed);
            if (message != null) {
                fetch.data().unknownTaggedFields().add(new RawTaggedField(TAG, message));
            }
        }
    }

    public static void onRequest(Object request) throws Throwable {
        UNVERIFIED.set(null);
        FetchRequest fetch = (FetchRequest) Accessors.body(request);
        if (fetch.isFromFollower()) {
            UNVERIFIED.set(fetch);
        }
    }

    public static void onAuthorized() {
        FetchRequest fetch = UNVERIFIED.get();
        if (fetch == null) {
            return;
        }
        UNVERIFIED.set(null);
        byte[] message = null;
        for (RawTaggedField field : fetch.data().unknownTaggedFields()) {
            message = field.tag() == TAG ? field.data() : message;
        }
        if (message != null || !LOCKS.isEmpty()) {
            LOCKS.onFetch(String.valueOf(fetch.replicaId()), message, fetch.maxWait());
        }
    }

    /** Sorted, so that a leader sees that nothing has changed without parsing the message. */
    private static Map<String, String> foldersFollowed() {
        Map<String, String> folders = new TreeMap<>();
        try {
            for (Iterator<?> all = Accessors.partitions(replicas); all.hasNext();) {
                Partition partition = (Partition) all.next();
                if (!partition.isLeader()) {
                    folders.put(partition.topicPartition().toString(), Accessors.folder(partition));
                }
            }
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
        return folders;
    }
}

package weir.agent.kafka;

import java.lang.reflect.Method;
import java.util.List;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.protocol.ObjectSerializationCache;
import org.apache.kafka.metadata.MetadataRecordSerde;
import org.apache.kafka.server.common.ApiMessageAndVersion;

/** Refuses an admin request whose commit would make the controller resign. */
public final class Commits {
    /**
     * The only operations that may be refused, by the controller's names for them. So fencing,
     * registration, elections, deleting a topic, and whatever a later Kafka adds, always pass.
     */
    private static final Set<String> ADMIN_REQUESTS = Set.of(
            "alterClientQuotas", "alterPartitionReassignments", "alterUserScramCredentials",
            "createAcls", "createDelegationToken", "createPartitions", "createTopics", "deleteAcls",
            "incrementalAlterConfigs", "legacyAlterConfigs");

    private static final int BATCH_HEADER_BYTES = 61;

    /** A record's attributes, time, absent key and count of headers take a byte each. */
    private static final int RECORD_FIXED_BYTES = 4;

    private static final ThreadLocal<String> OPERATION = ThreadLocal.withInitial(() -> "");

    private static volatile Method isAtomic;
    private static volatile Method records;
    private static volatile int maxBytes;

    private Commits() {}

    /** Finds what the hook needs. The limit is read here, since javac would copy a constant. */
    static Void check() throws ReflectiveOperationException {
        Class<?> result = type("org.apache.kafka.controller.ControllerResult");
        maxBytes = type("org.apache.kafka.raft.KafkaRaftClient")
                .getField("MAX_BATCH_SIZE_BYTES").getInt(null);
        records = result.getMethod("records");
        records.setAccessible(true);
        Method method = result.getMethod("isAtomic");
        method.setAccessible(true);
        isAtomic = method;
        return null;
    }

    public static void onOperation(String name) {
        OPERATION.set(name);
    }

    /** Returns the exception for the client, or null if the commit may go ahead. */
    public static Throwable refusal(Object result, int maxRecords)
            throws ReflectiveOperationException {
        String name = OPERATION.get();
        if (!ADMIN_REQUESTS.contains(name) || !(Boolean) isAtomic.invoke(result)) {
            return null;
        }
        List<?> batch = (List<?>) records.invoke(result);
        String reason = KafkaAdapter.agent.commits.check(
                name, batch.size(), bytes(batch), maxRecords, maxBytes);
        return reason == null ? null : new PolicyViolationException(reason);
    }

    /** The size that the controller compares with its limit, for a batch of only these records. */
    private static long bytes(List<?> batch) {
        ObjectSerializationCache cache = new ObjectSerializationCache();
        long bytes = BATCH_HEADER_BYTES;
        int offset = 0;
        for (Object item : batch) {
            int value = MetadataRecordSerde.INSTANCE.recordSize((ApiMessageAndVersion) item, cache);
            int body = RECORD_FIXED_BYTES + varintBytes(offset++) + varintBytes(value) + value;
            bytes += varintBytes(body) + body;
        }
        return bytes;
    }

    /** Of a number from 0 up, with a bit for the sign and seven bits in a byte. */
    private static int varintBytes(int number) {
        return (Integer.SIZE - Integer.numberOfLeadingZeros(number)) / 7 + 1;
    }

    private static Class<?> type(String name) throws ClassNotFoundException {
        return Class.forName(name, false, Commits.class.getClassLoader());
    }
}

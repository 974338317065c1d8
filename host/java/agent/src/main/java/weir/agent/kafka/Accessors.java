package weir.agent.kafka;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import kafka.cluster.Partition;
import kafka.server.ReplicaManager;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.requests.RequestAndSize;
import org.apache.kafka.common.requests.RequestContext;
import scala.collection.Iterator;

/**
 * Reaches the types that Kafka has moved between versions, and two private members.
 *
 * <p>Each handle is bound once and is a constant, so the JIT makes a plain call of it. What one
 * throws ends up as a fault of its hook.
 */
final class Accessors {
    private static final Class<?> REQUEST =
            type("kafka.network.RequestChannel$Request", "org.apache.kafka.network.Request");
    private static final Class<?> RECORDS = type(
            "org.apache.kafka.common.record.MemoryRecords",
            "org.apache.kafka.common.record.internal.MemoryRecords");
    private static final Class<?> LOG =
            type("kafka.log.UnifiedLog", "org.apache.kafka.storage.internals.log.UnifiedLog");
    private static final Class<?> REPLICA =
            type("kafka.cluster.Replica", "org.apache.kafka.server.replica.Replica");

    private static final MethodHandle CONTEXT = method(REQUEST, "context", RequestContext.class);
    private static final MethodHandle BODY = field(REQUEST, "bodyAndSize", RequestAndSize.class);
    private static final MethodHandle SIZE = method(RECORDS, "sizeInBytes", int.class);
    private static final MethodHandle BUFFER = method(RECORDS, "buffer", ByteBuffer.class);
    private static final MethodHandle FOLDER = method(LOG, "parentDir", String.class);
    private static final MethodHandle BROKER = method(REPLICA, "brokerId", int.class);
    private static final MethodHandle PARTITIONS =
            method(ReplicaManager.class, "onlinePartitionsIterator", Iterator.class);

    private Accessors() {}

    /** Fails if this Kafka lacks anything that a lock needs, so that it is known before one. */
    static Void check() throws NoSuchMethodException {
        ReplicaManager.class.getMethod("onlinePartition", TopicPartition.class);
        for (String name : new String[] {"isLeader", "log", "remoteReplicas", "topicPartition"}) {
            Partition.class.getMethod(name);
        }
        // Scala 2.12 has none.
        scala.collection.Map.class.getMethod("foreachEntry", scala.Function2.class);
        return null;
    }

    static RequestContext context(Object request) throws Throwable {
        return (RequestContext) CONTEXT.invokeExact(request);
    }

    static Object body(Object request) throws Throwable {
        return ((RequestAndSize) BODY.invokeExact(request)).request;
    }

    static int size(Object records) throws Throwable {
        return (int) SIZE.invokeExact(records);
    }

    static ByteBuffer buffer(Object records) throws Throwable {
        return (ByteBuffer) BUFFER.invokeExact(records);
    }

    /** The log folder that the partition is in, or null if it has no log here. */
    static String folder(Partition partition) throws Throwable {
        scala.Option<?> log = partition.log();
        return log.isEmpty() ? null : (String) FOLDER.invokeExact((Object) log.get());
    }

    static int brokerId(Object replica) throws Throwable {
        return (int) BROKER.invokeExact(replica);
    }

    static Iterator<?> partitions(ReplicaManager replicas) throws Throwable {
        return (Iterator<?>) PARTITIONS.invokeExact((Object) replicas);
    }

    /** The old name wins: while a type is being moved, as in 4.0, the new one has only helpers. */
    private static Class<?> type(String oldName, String newName) {
        for (String name : new String[] {oldName, newName}) {
            try {
                return Class.forName(name, false, Accessors.class.getClassLoader());
            } catch (ClassNotFoundException e) {
                continue;
            }
        }
        throw new IllegalStateException("the server has no class `" + newName + "`");
    }

    private static MethodHandle method(Class<?> owner, String name, Class<?> result) {
        try {
            Method method = owner.getDeclaredMethod(name);
            method.setAccessible(true);
            return generic(MethodHandles.lookup().unreflect(method), result);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static MethodHandle field(Class<?> owner, String name, Class<?> result) {
        try {
            Field field = owner.getDeclaredField(name);
            field.setAccessible(true);
            return generic(MethodHandles.lookup().unreflectGetter(field), result);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static MethodHandle generic(MethodHandle handle, Class<?> result) {
        return handle.asType(MethodType.methodType(result, Object.class));
    }
}

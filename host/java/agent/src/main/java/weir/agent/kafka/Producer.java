package weir.agent.kafka;

import org.apache.kafka.common.TopicIdPartition;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.requests.RequestContext;
import scala.runtime.AbstractFunction2;
import weir.agent.core.WriteClass;
import weir.agent.core.WriteClasses;

/**
 * Who sent the request that a thread is handling. Each thread has one and reuses it, so that a
 * write that passes allocates nothing. As a function, it counts each batch as passed.
 */
final class Producer extends AbstractFunction2<Object, Object, Object> {
    /** Tiered storage records there what it has copied, and only then deletes local segments. */
    private static final String REMOTE_LOG_METADATA = "__remote_log_metadata";

    RequestContext context;

    WriteClass classOf(TopicPartition partition) {
        WriteClasses classes = Produce.GUARD.classes();
        if (partition.topic().equals(REMOTE_LOG_METADATA)) {
            return classes.exempt();
        }
        return context == null
                ? classes.classify(partition.topic(), null, null)
                : classes.classify(
                        partition.topic(), context.principal.getName(), context.clientId());
    }

    @Override
    public Object apply(Object key, Object records) {
        try {
            TopicPartition partition = partitionOf(key);
            classOf(partition).countPassed(partition.topic(), 1, Accessors.size(records));
            return null;
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    /** From 4.1 on, a request's keys have the topic's id too. */
    static TopicPartition partitionOf(Object key) {
        return key instanceof TopicIdPartition
                ? ((TopicIdPartition) key).topicPartition()
                : (TopicPartition) key;
    }
}

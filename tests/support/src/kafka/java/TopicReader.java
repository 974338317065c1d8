import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The driver's commands that use a consumer. */
final class TopicReader {
    private TopicReader() {}

    /** Reads what is committed. As {@code MISSING DOUBLED REORDERED}, of a {@link Load}'s rows. */
    static String read(Properties settings, String topic, long rows) {
        settings.put("isolation.level", "read_committed");
        Map<Integer, BitSet> seen = new HashMap<>();
        Map<List<Integer>, Long> latest = new HashMap<>();
        long doubled = 0;
        long reordered = 0;
        try (Consumer<byte[], byte[]> consumer = consumer(settings)) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream()
                    .map(it -> new TopicPartition(topic, it.partition()))
                    .toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(it -> consumer.position(it) < ends.get(it))) {
                for (ConsumerRecord<byte[], byte[]> it : consumer.poll(Duration.ofMillis(100))) {
                    ByteBuffer value = ByteBuffer.wrap(it.value());
                    int producer = value.getInt();
                    long row = value.getLong();
                    BitSet own = seen.computeIfAbsent(producer, id -> new BitSet());
                    doubled += own.get((int) row) ? 1 : 0;
                    own.set((int) row);
                    long last = latest.merge(List.of(producer, it.partition()), row, Math::max);
                    reordered += row < last ? 1 : 0;
                }
            }
        }
        long missing = rows - seen.values().stream().mapToLong(BitSet::cardinality).sum();
        return missing + " " + doubled + " " + reordered;
    }

    /** Commits an offset, and gives what the broker then has. */
    static String commit(Properties settings, String topic, long offset) {
        settings.put("group.id", "readers");
        TopicPartition partition = new TopicPartition(topic, 0);
        try (Consumer<byte[], byte[]> consumer = consumer(settings)) {
            consumer.commitSync(Map.of(partition, new OffsetAndMetadata(offset)));
            return String.valueOf(consumer.committed(Set.of(partition)).get(partition).offset());
        }
    }

    private static Consumer<byte[], byte[]> consumer(Properties settings) {
        settings.put("enable.auto.commit", "false");
        settings.put("fetch.max.wait.ms", "20");
        return new KafkaConsumer<>(
                settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }
}

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * So many {@code producers} that write to one topic, at a {@code rate} of rows in all, until they
 * are stopped or have written so many {@code rows} each.
 *
 * <p>A row starts with its producer's number and its own. With a {@code lifetime}, a producer is
 * replaced by a new one after so many rows. With {@code transaction}, so many rows make one.
 */
final class Load {
    static final int ROW_ID_BYTES = 12;

    /** A load that nobody stops still ends. */
    private static final long LONGEST_RUN_NANOS = 1_800_000_000_000L;

    private static final int TIMED_ROW = 16;

    private final Properties settings;
    private final Map<String, String> options;
    private final List<Thread> threads = new ArrayList<>();
    private final CountDownLatch connected;
    private final AtomicInteger started = new AtomicInteger();
    private final AtomicLong rows = new AtomicLong();
    private final AtomicLong acknowledged = new AtomicLong();
    private final AtomicLong failed = new AtomicLong();
    private final AtomicLongArray acknowledgedAt;
    private final long[] latencies = new long[1 << 18];
    private final long start;

    private int timed;
    private long markedAt;
    private volatile String firstFailure = "";
    private volatile boolean isStopping;

    Load(Properties settings, Map<String, String> options) throws InterruptedException {
        this.settings = settings;
        this.options = options;
        int producers = (int) number("producers", 1);
        connected = new CountDownLatch(producers);
        acknowledgedAt = new AtomicLongArray(producers);
        IntStream.range(0, producers).forEach(index -> threads.add(new Thread(() -> run(index))));
        threads.forEach(Thread::start);
        connected.await();
        start = System.nanoTime();
    }

    static Producer<byte[], byte[]> producer(Properties settings) {
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    /** As {@code ROWS ACKNOWLEDGED FAILED WHY}. */
    String progress() {
        return rows + " " + acknowledged + " " + failed + " " + firstFailure;
    }

    String mark() {
        markedAt = System.nanoTime();
        return "ok";
    }

    /** How many producers have had no acknowledgement since the mark. */
    String idleSinceMark() {
        IntStream indices = IntStream.range(0, threads.size());
        return String.valueOf(indices.filter(it -> acknowledgedAt.get(it) - markedAt < 0).count());
    }

    /** Waits for all of its rows. As {@code SECONDS P99}, with the latency in milliseconds. */
    String time() throws InterruptedException {
        join();
        IntStream indices = IntStream.range(0, threads.size());
        long end = indices.mapToLong(acknowledgedAt::get).max().orElse(start);
        synchronized (this) {
            Arrays.sort(latencies, 0, timed);
            double p99 = latencies[timed * 99 / 100] / 1e6;
            return failed.get() > 0 ? firstFailure : (end - start) / 1e9 + " " + p99;
        }
    }

    String stop() throws InterruptedException {
        isStopping = true;
        join();
        return progress();
    }

    private void join() throws InterruptedException {
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private void run(int index) {
        long deadline = System.nanoTime() + LONGEST_RUN_NANOS;
        try {
            do {
                runOneProducer(index, deadline);
            } while (options.containsKey("lifetime") && !isOver(deadline));
        } catch (Exception e) {
            noteFailure(e);
            connected.countDown();
        }
    }

    private void runOneProducer(int index, long deadline) throws Exception {
        Properties own = (Properties) settings.clone();
        long perTransaction = (long) number("transaction", 0);
        if (perTransaction > 0) {
            own.put("transactional.id", options.get("name") + index);
        }
        try (Producer<byte[], byte[]> producer = producer(own)) {
            int partitions = producer.partitionsFor(options.get("topic")).size();
            if (perTransaction > 0) {
                producer.initTransactions();
            }
            connected.countDown();
            connected.await();
            Sender sender = new Sender(producer, index, partitions);
            long limit = (long) number("lifetime", number("rows", Long.MAX_VALUE));
            while (sender.row < limit && !isOver(deadline)) {
                if (perTransaction == 0) {
                    sender.send();
                    continue;
                }
                producer.beginTransaction();
                for (long row = 0; row < perTransaction; row++) {
                    sender.send();
                }
                producer.commitTransaction();
            }
        }
    }

    private boolean isOver(long deadline) {
        return isStopping || System.nanoTime() - deadline > 0;
    }

    private double number(String option, double otherwise) {
        return options.containsKey(option) ? Double.parseDouble(options.get(option)) : otherwise;
    }

    private synchronized void noteLatency(long nanos) {
        if (timed < latencies.length) {
            latencies[timed++] = nanos;
        }
    }

    private synchronized void noteFailure(Throwable error) {
        firstFailure = firstFailure.isEmpty() ? KafkaDriver.describe(error) : firstFailure;
        failed.incrementAndGet();
    }

    /** One producer's rows. */
    private final class Sender {
        long row;

        private final Producer<byte[], byte[]> producer;
        private final int index;
        private final int partitions;
        private final int id = started.getAndIncrement();
        private final String topic = options.get("topic");
        private final byte[] value = new byte[(int) number("bytes", 1000)];
        private final boolean waitsForEach = options.containsKey("one-by-one");
        private final long gap = (long) (1e9 * threads.size() / number("rate", Double.MAX_VALUE));

        private long due = System.nanoTime();

        Sender(Producer<byte[], byte[]> producer, int index, int partitions) {
            this.producer = producer;
            this.index = index;
            this.partitions = partitions;
        }

        void send() throws Exception {
            // The producer has copied the value by the time that it returns.
            ByteBuffer.wrap(value).putInt(id).putLong(row);
            boolean isTimed = waitsForEach || row % TIMED_ROW == 0;
            long sent = System.nanoTime();
            int partition = (int) (row++ % partitions);
            rows.incrementAndGet();
            Future<?> answer = producer.send(
                    new ProducerRecord<>(topic, partition, null, value),
                    (metadata, error) -> onAnswer(error, isTimed, sent));
            if (waitsForEach) {
                answer.get();
            }
            if (gap > 0) {
                // After a pause it goes on at its rate, and catches up on only a little.
                due = Math.max(due + gap, System.nanoTime() - 100_000_000);
                LockSupport.parkNanos(due - System.nanoTime());
            }
        }

        private void onAnswer(Exception error, boolean isTimed, long sent) {
            if (error != null) {
                noteFailure(error);
                return;
            }
            long now = System.nanoTime();
            if (isTimed) {
                noteLatency(now - sent);
            }
            acknowledgedAt.set(index, now);
            acknowledged.incrementAndGet();
        }
    }
}

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;

/** Writes the rows 0, 1, 2 and so on to each of some tables, over one connection. */
final class Writer {
    /** A writer that nobody stops still ends. */
    private static final long LONGEST_RUN_NANOS = 1_800_000_000_000L;

    private static final int TIMED_ROW = 16;

    private final Connection connection;
    private final List<Function<GenericRow, CompletableFuture<?>>> tables = new ArrayList<>();
    private final Thread thread;
    private final long start;
    private final AtomicLong acknowledged = new AtomicLong();
    private final AtomicLong failed = new AtomicLong();
    private final long[] latencies = new long[1 << 18];

    private int timed;
    private volatile long rows;
    private volatile String firstFailure = "";
    private volatile boolean isStopping;

    Writer(Connection connection, Map<String, String> options) {
        this.connection = connection;
        for (String name : options.get("tables").split(",")) {
            Table table = connection.getTable(FlussDriver.path(name));
            tables.add(table.getTableInfo().hasPrimaryKey()
                    ? table.newUpsert().createWriter()::upsert
                    : table.newAppend().createWriter()::append);
        }
        start = System.nanoTime();
        thread = new Thread(() -> run(options));
        thread.start();
    }

    /** As {@code ROWS ACKNOWLEDGED FAILED WHY}. Rows are for each table, and the rest for all. */
    String progress() {
        return rows + " " + acknowledged + " " + failed + " " + firstFailure;
    }

    /** Waits for all of its rows. As {@code SECONDS P99}, with the latency in milliseconds. */
    String time() throws Exception {
        awaitAnswers();
        double seconds = (System.nanoTime() - start) / 1e9;
        close();
        synchronized (this) {
            Arrays.sort(latencies, 0, timed);
            double p99 = latencies[timed * 99 / 100] / 1e6;
            return failed.get() > 0 ? firstFailure : seconds + " " + p99;
        }
    }

    String stop() throws Exception {
        isStopping = true;
        awaitAnswers();
        close();
        return progress();
    }

    private void awaitAnswers() throws InterruptedException {
        thread.join();
        while (acknowledged.get() + failed.get() < rows * tables.size()) {
            Thread.sleep(1);
        }
    }

    /** In the background, since Netty takes two seconds to shut down. */
    private void close() {
        new Thread(() -> {
            try {
                connection.close();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }).start();
    }

    private void run(Map<String, String> options) {
        byte[] payload = new byte[Integer.parseInt(options.getOrDefault("bytes", "1000"))];
        Random random = new Random(1);
        random.nextBytes(payload);
        long limit = Long.parseLong(options.getOrDefault("rows", String.valueOf(Long.MAX_VALUE)));
        long gap = (long) (1e9 / Double.parseDouble(options.getOrDefault("rate", "Infinity")));
        boolean waitsForEach = options.containsKey("one-by-one");
        String day = options.get("day");
        long due = start;
        while (!isStopping && rows < limit && System.nanoTime() - start < LONGEST_RUN_NANOS) {
            GenericRow row = day == null
                    ? GenericRow.of(rows, payload)
                    : GenericRow.of(rows, payload, BinaryString.fromString(day));
            for (Function<GenericRow, CompletableFuture<?>> table : tables) {
                CompletableFuture<?> answered = send(table, row, waitsForEach);
                if (waitsForEach) {
                    answered.join();
                }
            }
            rows++;
            if (gap > 0) {
                // After a pause it goes on at its rate, and catches up on only a little.
                due = Math.max(due + gap, System.nanoTime() - 100_000_000);
                LockSupport.parkNanos(due - System.nanoTime());
            }
        }
    }

    private CompletableFuture<?> send(
            Function<GenericRow, CompletableFuture<?>> table, GenericRow row, boolean timeEach) {
        boolean isTimed = timeEach || rows % TIMED_ROW == 0;
        long sent = isTimed ? System.nanoTime() : 0;
        CompletableFuture<?> answer;
        try {
            answer = table.apply(row);
        } catch (RuntimeException e) {
            answer = CompletableFuture.failedFuture(e);
        }
        return answer.handle((result, error) -> {
            if (error != null) {
                noteFailure(error);
                return null;
            }
            if (isTimed) {
                noteLatency(System.nanoTime() - sent);
            }
            return acknowledged.incrementAndGet();
        });
    }

    private synchronized void noteLatency(long nanos) {
        if (timed < latencies.length) {
            latencies[timed++] = nanos;
        }
    }

    private synchronized void noteFailure(Throwable error) {
        Throwable cause = error;
        while (cause.getCause() != null) {
            cause = cause.getCause();
        }
        firstFailure = firstFailure.isEmpty() ? FlussDriver.describe(cause) : firstFailure;
        failed.incrementAndGet();
    }
}

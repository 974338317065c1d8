package weir;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/**
 * Stands in for a server in tests/e2e/java. It reads one command a line, with tabs between its
 * words, and answers each with one line. It uses only the public API.
 */
public final class Driver {
    private VerdictPage page;
    private WeirClient client;

    private Driver() {}

    public static void main(String[] args) throws Exception {
        Driver driver = new Driver();
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            try {
                out.println(driver.run(line.split("\t")));
            } catch (RefusedException e) {
                out.println("refused " + e.code() + " " + e.error() + " " + e.isRetriable() + " "
                        + e.getMessage());
            } catch (IOException | IllegalArgumentException e) {
                out.println(e.getClass().getSimpleName() + " " + e.getMessage());
            }
        }
    }

    private Object run(String[] words) throws Exception {
        switch (words[0]) {
            case "open":
                page = VerdictPage.open(Path.of(words[1]), millis(words[2]), millis(words[3]));
                return page.state();
            case "state":
                return page.state();
            case "close":
                page.close();
                return page.state();
            case "verdict":
                return page.gate(words[1]).verdict();
            case "check":
                page.gate(words[1]).check();
                return "ok";
            case "acquire":
                page.gate(words[1]).acquire(Long.parseLong(words[2]));
                return "ok";
            case "reserve":
                return page.gate(words[1]).reserve(Long.parseLong(words[2]));
            case "write":
                return write(page.gate(words[1]), Long.parseLong(words[2]));
            case "allocated":
                return allocatedByChecks(page.gate(words[1]));
            case "churn":
                return churn(page.gate(words[1]), Integer.parseInt(words[2]));
            default:
                return ask(words);
        }
    }

    private Object ask(String[] words) throws RefusedException, IOException {
        switch (words[0]) {
            case "connect":
                String token = words.length > 3 ? words[3] : null;
                client = WeirClient.of(URI.create(words[1]), millis(words[2]), token);
                return "ok";
            case "admit":
                var kind = WeirClient.TableKind.valueOf(words[2]);
                client.admit(words[1], kind, Long.parseLong(words[3]));
                return "ok";
            case "release":
                client.release(words[1]);
                return "ok";
            case "leaders":
                return client.eligibleLeaders(WeirClient.TableKind.KV, List.of(words[1]));
            case "error":
                return client.backoffAfterError(words[1], words[2], 0).delay().toMillis();
            case "advice":
                Backoff backoff = client.backoffAfterError("7/0", words[1], 0);
                return backoff.isRetriable() + " " + backoff.needsMetadataRefresh();
            case "pressure":
                return client.backoffUnderPressure(words[1], Double.valueOf(words[2])).toMillis();
            case "atomic":
            case "splittable":
                Commit commit = words[0].equals("atomic")
                        ? Commit.atomic(words[1]) : Commit.splittable(words[1]);
                CommitPlan plan = client.check(commit.add(2, 90, Long.parseLong(words[2])));
                return plan.batches() + plan.warning().map(warning -> " " + warning).orElse("");
            default:
                throw new AssertionError("no such command: " + words[0]);
        }
    }

    /** Four threads write this many bytes between them. Returns the milliseconds it took. */
    private static long write(WriteGate gate, long bytes) throws Exception {
        long start = System.nanoTime();
        onThreads(4, () -> {
            for (int write = 0; write < 25; write++) {
                gate.acquire(bytes / 100);
            }
            return null;
        });
        return (System.nanoTime() - start) / 1_000_000;
    }

    /** The bytes that a million checks allocate, once the JVM has linked them. */
    private static long allocatedByChecks(WriteGate gate) throws RefusedException {
        var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long allocated = 0;
        for (int round = 0; round < 2; round++) {
            long before = threads.getThreadAllocatedBytes(Thread.currentThread().getId());
            for (int call = 0; call < 1_000_000; call++) {
                gate.check();
            }
            allocated = threads.getThreadAllocatedBytes(Thread.currentThread().getId()) - before;
        }
        return allocated;
    }

    /**
     * Reads until it has seen this many changes. Each message is one word, repeated as often as the
     * word says, and all bytes of each rate are alike. So a mix of two verdicts shows.
     */
    private static String churn(WriteGate gate, int changes) throws Exception {
        onThreads(2, () -> {
            Verdict last = null;
            for (int seen = 0; seen < changes; ) {
                Verdict verdict = gate.verdict();
                if (verdict != last && !isWhole(verdict)) {
                    throw new AssertionError("torn: " + verdict);
                }
                seen += verdict == last ? 0 : 1;
                last = verdict;
            }
            return null;
        });
        return "ok";
    }

    private static boolean isWhole(Verdict verdict) {
        String message = verdict.message();
        long rate = verdict.bytesPerSecond();
        switch (verdict.kind()) {
            case REJECT:
                String word = message.substring(0, 4);
                return rate == 0 && message.equals(word.repeat(Integer.parseInt(word.trim())));
            case THROTTLE:
                return message.isEmpty() && rate != 0 && rate == (rate & 0xff) * 0x01010101010101L;
            default:
                return message.isEmpty() && rate == 0;
        }
    }

    private static void onThreads(int count, Callable<Void> work) throws Exception {
        List<FutureTask<Void>> tasks = new ArrayList<>();
        for (int index = 0; index < count; index++) {
            tasks.add(new FutureTask<>(work));
            Thread thread = new Thread(tasks.get(index));
            thread.setDaemon(true);
            thread.start();
        }
        for (FutureTask<Void> task : tasks) {
            task.get();
        }
    }

    private static Duration millis(String word) {
        return Duration.ofMillis(Long.parseLong(word));
    }
}

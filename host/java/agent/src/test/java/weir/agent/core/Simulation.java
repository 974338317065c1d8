package weir.agent.core;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** The write path on a virtual clock, with no server and no host. */
final class Simulation {
    static final long MILLI = 1_000_000;
    static final long TIMEOUT_MILLIS = 30_000;
    static final Protocol FLUSS = new Protocol("server", "bucket", "tables", false, 1);
    static final Protocol KAFKA = new Protocol("broker", "partition", "topics", true, 3);

    /** Near the end of the range, since the JVM's clock may start anywhere. */
    long now = Long.MAX_VALUE - 3000 * MILLI;

    Verdicts verdicts = Verdicts.NONE;

    /** The attempts that the policy was asked about. */
    final List<Integer> attempts = new ArrayList<>();

    /** The policy's first delay, which doubles. With 0 the host does not answer. */
    long firstDelayMillis = 2000;

    final RecordingLog log = new RecordingLog();
    final HeldReplies held = new HeldReplies(() -> { }, log);
    final WriteGuard guard;

    /** The table that {@link #send} writes to. */
    String table;

    private final VerdictChanges changes;

    Simulation() {
        this(FLUSS);
    }

    Simulation(Protocol protocol) {
        Backoff backoff = new Backoff(this::delay, Runnable::run, () -> now);
        guard = new WriteGuard(protocol, () -> verdicts, held, backoff, () -> now, log);
        changes = new VerdictChanges(guard, log);
    }

    WriteClass writeClass() {
        return guard.classes().classify(table, null, null);
    }

    /** Its table is the bucket's name up to any slash. */
    static Batch batch(String bucket, long writerId, int sequence, int bytes, String... followers) {
        return new Batch() {
            @Override
            public String table() {
                return bucket.split("/")[0];
            }

            @Override
            public String bucket() {
                return bucket;
            }

            @Override
            public int bytes() {
                return bytes;
            }

            @Override
            public long writerId() {
                return writerId;
            }

            @Override
            public int sequence() {
                return sequence;
            }

            @Override
            public Iterable<String> followers() {
                return List.of(followers);
            }
        };
    }

    void publish(String refusal, long rate, String... lockedPeers) {
        publish(Map.of("client", new ClassVerdict(refusal, rate, Set.of(lockedPeers), Map.of())));
    }

    void publish(Map<String, ClassVerdict> classes) {
        publish(new Verdicts(classes, Map.of(), false));
    }

    void publish(Verdicts next) {
        verdicts = next;
        changes.onVerdicts(verdicts);
    }

    /** Does what an adapter does, for a server that writes in no time. */
    Request send(Batch... batches) {
        return send(request -> { }, batches);
    }

    Request send(Consumer<Request> onReply, Batch... batches) {
        Request request = new Request();
        long sent = now;
        Runnable reply = () -> {
            request.replies++;
            request.waitedMillis = (now - sent) / MILLI;
            onReply.accept(request);
        };
        long bytes = List.of(batches).stream().mapToLong(Batch::bytes).sum();
        if (guard.isOpen()) {
            writeClass().countPassed(batches[0].table(), batches.length, bytes);
            List.of(batches).forEach(batch -> request.refusals.add(null));
            reply.run();
            return request;
        }
        WriteDecision decision = guard.decide(List.of(batches), it -> writeClass(), TIMEOUT_MILLIS);
        for (int index = 0; index < batches.length; index++) {
            request.refusals.add(decision.refusalOf(index));
        }
        decision.reply(reply, true);
        return request;
    }

    void advance(long millis) {
        for (long passed = 0; passed < millis; passed += 5) {
            now += 5 * MILLI;
            held.sendDue(verdicts, now);
            guard.removeExpired(now);
        }
    }

    private long delay(String bucket, int attempt) throws IOException {
        if (firstDelayMillis == 0) {
            throw new IOException("no host");
        }
        attempts.add(attempt);
        return (firstDelayMillis << Math.min(attempt, 10)) * MILLI;
    }

    static final class Request {
        final List<String> refusals = new ArrayList<>();
        int replies;
        long waitedMillis = -1;

        boolean isRefused() {
            return refusals.get(0) != null;
        }
    }
}

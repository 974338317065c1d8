package weir;

import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import weir.internal.Json;
import weir.internal.Transport;

/**
 * Asks a Weir host about admission, backoff and commits. Keep one, and share it among threads.
 *
 * <pre>{@code
 * WeirClient weir = WeirClient.of(URI.create("http://127.0.0.1:9347"), Duration.ofSeconds(10));
 * weir.admit("db.orders", WeirClient.TableKind.KV, 16);
 * }</pre>
 *
 * <p>Each call blocks for at most the time limit. A {@link RefusedException} is Weir's decision. An
 * {@link IOException} means that there was none, and the server must choose how to go on.
 */
public final class WeirClient {
    /** What a table is made of. */
    public enum TableKind {
        /** A primary-key table, whose leader replicas cost memory. */
        KV("kv"),
        /** A log table. */
        LOG("log");

        private final String json;

        TableKind(String json) {
            this.json = json;
        }
    }

    private final Transport transport;
    private final Duration timeLimit;
    private final String token;

    private WeirClient(URI address, Duration timeLimit, String token) {
        if (timeLimit.isNegative() || timeLimit.isZero()) {
            throw new IllegalArgumentException("the time limit must be above 0: " + timeLimit);
        }
        this.token = token == null ? null : Transport.checkToken(token);
        this.timeLimit = timeLimit;
        this.transport = new Transport(address, RequestException::new);
    }

    /**
     * Makes a client for a host on loopback. It connects when it is first used.
     *
     * @param address the host's {@code --listen} address, such as {@code http://127.0.0.1:9347}
     * @param timeLimit the longest that any call takes
     * @return the client
     */
    public static WeirClient of(URI address, Duration timeLimit) {
        return of(address, timeLimit, null);
    }

    /**
     * Makes a client that sends a bearer token.
     *
     * @param address the host's {@code --listen} address
     * @param timeLimit the longest that any call takes
     * @param token the content of the host's token file, or null for none
     * @return the client
     */
    public static WeirClient of(URI address, Duration timeLimit, String token) {
        return new WeirClient(address, timeLimit, token);
    }

    /**
     * Reserves room for a table or partition that is about to be created. Asking again with the
     * same name and size reserves nothing more, so it is safe after an {@link IOException}.
     *
     * @param name such as {@code db.orders}, with the partition if it is one
     * @param kind the kind of table
     * @param buckets how many buckets it will have
     * @throws RefusedException if there is no room, or Weir cannot tell at the moment
     * @throws IOException if there was no decision
     */
    public void admit(String name, TableKind kind, long buckets)
            throws RefusedException, IOException {
        decide("/v1/admit", Map.of("name", name, "kind", kind.json, "buckets", buckets));
    }

    /**
     * Gives back a reservation, after a drop or a create that failed.
     *
     * @param name the name that was admitted
     * @throws IOException if it may not have been released
     */
    public void release(String name) throws IOException {
        call("DELETE", "/v1/admit/" + Transport.segment(name), null);
    }

    /**
     * Asks which servers may take a new leadership. One under disk protection may not lead a KV
     * table, and is skipped for a while afterwards.
     *
     * @param kind the kind of table
     * @param candidates server ids
     * @return those of them that are eligible
     * @throws IOException if there was no decision
     */
    public List<String> eligibleLeaders(TableKind kind, List<String> candidates)
            throws IOException {
        Map<String, ?> election = Map.of("kind", kind.json, "candidates", candidates);
        Map<?, ?> reply = call("POST", "/v1/leaders", election);
        return Json.list(reply, "eligible", String.class);
    }

    /**
     * Reports a failed write.
     *
     * @param bucket such as {@code 7/0}
     * @param error the error's name or number, such as {@code DISK_WRITE_LOCKED}
     * @param attempt how many retries there have been, from 0
     * @return whether to retry, and when
     * @throws IOException if there was no decision
     */
    public Backoff backoffAfterError(String bucket, String error, int attempt) throws IOException {
        return backoff(Map.of("bucket", bucket, "error", error, "attempt", attempt));
    }

    /**
     * Reports the pressure that came with a server's reply.
     *
     * @param bucket such as {@code 7/0}
     * @param pressure from 0 to 1
     * @return the bucket's whole remaining wait
     * @throws IOException if there was no decision
     */
    public Duration backoffUnderPressure(String bucket, double pressure) throws IOException {
        // JSON has no numbers for NaN and the infinities, so Weir takes those as text.
        Object figure = Double.isFinite(pressure) ? pressure : String.valueOf(pressure);
        return backoff(Map.of("bucket", bucket, "pressure", figure)).delay();
    }

    /**
     * Checks a commit against its target's limits, before it is made.
     *
     * @param commit what is to be committed
     * @return the batches to make it in
     * @throws RefusedException if it cannot be made
     * @throws IOException if there was no decision
     */
    public CommitPlan check(Commit commit) throws RefusedException, IOException {
        Map<?, ?> reply = decide("/v1/commit", commit.toJson());
        if (!"split".equals(reply.get("verdict"))) {
            boolean warns = "warn".equals(reply.get("verdict"));
            String warning = warns ? Json.member(reply, "message", String.class) : null;
            return new CommitPlan(List.of(commit.items()), warning);
        }
        List<Long> batches = new ArrayList<>();
        Json.list(reply, "batches", Number.class).forEach(items -> batches.add(items.longValue()));
        return new CommitPlan(batches, null);
    }

    private Backoff backoff(Map<String, ?> report) throws IOException {
        Map<?, ?> reply = call("POST", "/v1/backoff", report);
        return new Backoff(
                Duration.ofMillis(Json.member(reply, "delay_ms", Number.class).longValue()),
                !Boolean.FALSE.equals(reply.get("retriable")),
                Boolean.TRUE.equals(reply.get("refresh_metadata")));
    }

    private Map<?, ?> decide(String path, Map<String, ?> request)
            throws RefusedException, IOException {
        Map<?, ?> reply = call("POST", path, request);
        if (Json.member(reply, "verdict", String.class).equals("reject")) {
            throw new RefusedException(
                    Json.member(reply, "error", String.class),
                    Json.member(reply, "code", Number.class).intValue(),
                    Json.member(reply, "retriable", Boolean.class),
                    Json.member(reply, "message", String.class));
        }
        return reply;
    }

    private Map<?, ?> call(String method, String path, Map<String, ?> body) throws IOException {
        return transport.call(method, path, body, token, timeLimit);
    }
}

package weir.agent.core;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import weir.internal.Json;
import weir.internal.Transport;

/**
 * Asks the host before a table or partition is created.
 *
 * <p>A reservation only has to last as long as its create. After that the host counts the table
 * from the server's own znodes, or there is no table. So it is released whichever way the create
 * ends, and a drop needs no hook.
 */
public final class Admission {
    /** The host's own default for waiting on ZooKeeper. */
    private static final Duration TIME_LIMIT = Duration.ofSeconds(5);

    private static final int RESTART_PAUSES = 15;
    private static final int CONFLICT = 409;

    /** Beyond this many, reservations are left to expire in the host. */
    private static final int MAX_UNRELEASED = 1000;

    private final Host host;
    private final Supplier<Verdicts> verdicts;
    private final BooleanSupplier pauseForRestart;
    private final Log log;

    /** How many creates of each name are under way. They share one reservation. */
    private final Map<String, Integer> underWay = new ConcurrentHashMap<>();

    private final Set<String> unreleased = ConcurrentHashMap.newKeySet();
    private volatile boolean isRefusing;

    /** `pauseForRestart` waits a moment and says true, if the host may be about to come back. */
    Admission(Host host, Supplier<Verdicts> verdicts, BooleanSupplier pauseForRestart, Log log) {
        this.host = host;
        this.verdicts = verdicts;
        this.pauseForRestart = pauseForRestart;
        this.log = log;
    }

    /** The name is {@code database.table} or {@code database.table.partition}. */
    public Ticket ask(String name, boolean isKv, int buckets) {
        underWay.merge(name, 1, Integer::sum);
        Refusal refusal = refusalOf(name, isKv, buckets);
        if (isKv && isRefusing != (refusal != null)) {
            isRefusing = refusal != null;
            if (refusal == null) {
                log.info("KV creates are admitted again, starting with " + name);
            } else {
                log.warn("KV creates are refused, starting with " + name + ": " + refusal.message);
            }
        }
        // A request that got no decision may still have made a reservation.
        boolean mayHold = isKv && buckets > 0 && (refusal == null || refusal.isRetriable);
        return new Ticket(name, refusal, mayHold);
    }

    /** Repeats the releases that failed. Call it when the host answers again. */
    void releaseLeftovers() {
        for (String name : Set.copyOf(unreleased)) {
            release(name);
        }
    }

    private Refusal refusalOf(String name, boolean isKv, int buckets) {
        Map<String, ?> request =
                Map.of("name", name, "kind", isKv ? "kv" : "log", "buckets", buckets);
        boolean mustAsk = isKv && buckets > 0 && verdicts.get().requiresAdmission;
        try {
            Map<?, ?> reply = admit(request, mustAsk ? RESTART_PAUSES : 0);
            if (!Json.member(reply, "verdict", String.class).equals("reject")) {
                return null;
            }
            return new Refusal(
                    Json.member(reply, "message", String.class),
                    Json.member(reply, "retriable", Boolean.class));
        } catch (IOException e) {
            boolean isTaken = e instanceof Host.BadRequestException
                    && ((Host.BadRequestException) e).status == CONFLICT;
            if (isTaken) {
                return new Refusal(e.getMessage(), true);
            }
            if (!mustAsk) {
                return null;
            }
            return new Refusal("Weir cannot be asked whether there is room for " + name
                    + ", so try again: " + e.getMessage(), true);
        }
    }

    /** A writer that is refused a partition fails its records, so a quick restart is waited out. */
    private Map<?, ?> admit(Map<String, ?> request, int pauses) throws IOException {
        try {
            return host.call("POST", "/v1/admit", request, TIME_LIMIT);
        } catch (IOException e) {
            boolean isDown = e.getCause() instanceof IOException;
            if (isDown && pauses > 0 && pauseForRestart.getAsBoolean()) {
                return admit(request, pauses - 1);
            }
            throw e;
        }
    }

    private void release(String name) {
        unreleased.remove(name);
        try {
            if (!underWay.containsKey(name)) {
                host.call("DELETE", "/v1/admit/" + Transport.segment(name), null, TIME_LIMIT);
            }
        } catch (IOException e) {
            if (unreleased.size() < MAX_UNRELEASED) {
                unreleased.add(name);
            }
        }
    }

    /** Why a create may not go ahead. */
    public static final class Refusal {
        public final String message;

        /** Whether the same request may pass later. */
        public final boolean isRetriable;

        private Refusal(String message, boolean isRetriable) {
            this.message = message;
            this.isRetriable = isRetriable;
        }
    }

    /** The answer for one create. Close it when that has ended, also after a refusal. */
    public final class Ticket {
        /** Null if the create may go ahead. */
        public final Refusal refusal;

        private final String name;
        private final boolean mayHoldReservation;

        private Ticket(String name, Refusal refusal, boolean mayHoldReservation) {
            this.name = name;
            this.refusal = refusal;
            this.mayHoldReservation = mayHoldReservation;
        }

        public void close() {
            underWay.computeIfPresent(name, (key, count) -> count == 1 ? null : count - 1);
            if (mayHoldReservation && refusal == null) {
                release(name);
            } else if (mayHoldReservation && unreleased.size() < MAX_UNRELEASED) {
                // The host has just failed to answer, and the client should not wait twice.
                unreleased.add(name);
            }
        }
    }
}

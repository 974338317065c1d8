package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.ConnectException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** What the agent asks the host about creates, leaders and znodes, and does without an answer. */
class HostQuestionsTest {
    private static final Map<?, ?> ALLOW = Map.of("verdict", "allow");
    private static final Map<?, ?> NO_ROOM =
            Map.of("verdict", "reject", "message", "no room", "retriable", false);

    private final List<String> calls = new ArrayList<>();
    private final RecordingLog log = new RecordingLog();

    private Map<?, ?> reply = ALLOW;
    private boolean isLimitOn = true;
    private int refusedConnections;
    private long now;

    private final Admission admission =
            new Admission(
                    this::call, () -> new Verdicts(Map.of(), Map.of(), isLimitOn), () -> true, log);

    /** With no reply, it takes its whole time limit and fails. */
    private Map<?, ?> call(String method, String path, Map<String, ?> body, Duration timeLimit)
            throws IOException {
        calls.add(method + " " + path);
        if (refusedConnections-- > 0) {
            throw new IOException("cannot reach Weir", new ConnectException());
        }
        if (reply == null) {
            now += timeLimit.toNanos();
            throw new IOException("timed out");
        }
        return reply;
    }

    @Test
    void aReservationIsReleasedWhenTheLastCreateOfItsNameEnds() {
        Admission.Ticket first = admission.ask("db.t", true, 16);
        Admission.Ticket second = admission.ask("db.t", true, 16);
        first.close();
        assertEquals(2, calls.size());
        second.close();
        assertEquals("DELETE /v1/admit/db.t", calls.get(2));
    }

    @Test
    void refusalsReserveNothingAndAreLoggedOnce() {
        reply = NO_ROOM;
        for (int table = 0; table < 3; table++) {
            Admission.Ticket ticket = admission.ask("db.t" + table, true, 16);
            assertFalse(ticket.refusal.isRetriable);
            ticket.close();
        }
        admission.releaseLeftovers();
        assertEquals(List.of(3, 1), List.of(calls.size(), log.lines.size()));
    }

    @Test
    void withNoAnswerOnlyKvBucketsUnderALimitAreToldToRetry() {
        reply = null;
        assertTrue(admission.ask("db.kv", true, 16).refusal.isRetriable);
        assertNull(admission.ask("db.log", false, 16).refusal);
        assertNull(admission.ask("db.partitioned", true, 0).refusal);
        isLimitOn = false;
        assertNull(admission.ask("db.kv", true, 16).refusal);
        assertNull(new ZnodeGuard(this::call).check("/laketable", 1 << 30));
    }

    @Test
    void aQuickRestartOfTheHostIsWaitedOutAndALongOneIsNot() {
        refusedConnections = 15;
        assertNull(admission.ask("db.t", true, 16).refusal);
        refusedConnections = 16;
        assertTrue(admission.ask("db.t", true, 16).refusal.isRetriable);
    }

    @Test
    void aReservationThatMayHaveBeenMadeIsReleasedWhenTheHostIsBack() {
        reply = null;
        admission.ask("db.t", true, 16).close();
        reply = ALLOW;
        admission.releaseLeftovers();
        admission.releaseLeftovers();
        assertEquals(List.of("POST /v1/admit", "DELETE /v1/admit/db.t"), calls);
    }

    @Test
    void manyElectionsCostOneCallAndAFrozenHostOneWait() {
        Leaders leaders = new Leaders(this::call, () -> now);
        List<Integer> all = List.of(1, 2, 3);
        reply = Map.of("eligible", List.of("3"));
        assertEquals(Set.of(1, 2), leaders.toSkip(all));
        assertEquals(Set.of(), leaders.toSkip(List.of(1, 2)));
        assertEquals(1, calls.size());

        now += Duration.ofSeconds(1).toNanos();
        reply = null;
        for (int bucket = 0; bucket < 1000; bucket++) {
            now += 1_000_000;
            assertEquals(Set.of(), leaders.toSkip(all));
        }
        assertEquals(2, calls.size());
    }
}

package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static weir.agent.core.Simulation.batch;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import weir.agent.core.Simulation.Request;

class WriteGuardTest {
    private final Simulation server = new Simulation();

    private static Batch unnumbered(String bucket, String... followers) {
        return batch(bucket, Batch.NO_WRITER, 0, 100, followers);
    }

    @Test
    void aRefusalIsHeldForThePolicysDelayWhichIsAskedOnceForAllWritersOfABucket() {
        server.publish("full", 0);
        Request first = server.send(unnumbered("7/0"));
        server.advance(500);
        Request second = server.send(unnumbered("7/0"));
        server.advance(1500);
        Request retry = server.send(unnumbered("7/0"));
        server.advance(5000);
        assertEquals(List.of("full"), first.refusals);
        assertEquals(List.of(2000L, 1500L, 4000L),
                List.of(first.waitedMillis, second.waitedMillis, retry.waitedMillis));
        assertEquals(List.of(0, 1), server.attempts);
        assertEquals(300, server.writeClass().counts().get("refused_bytes"));
    }

    @Test
    void anUnlockEndsTheHoldAndTheNextLockStartsAtTheFirstAttempt() {
        for (int lock = 0; lock < 2; lock++) {
            server.publish("full", 0);
            Request request = server.send(unnumbered("7/0"));
            server.advance(100);
            server.publish(null, 0);
            server.advance(5000);
            assertEquals(List.of(105L, 1L), List.of(request.waitedMillis, (long) request.replies));
        }
        assertEquals(List.of(0, 0), server.attempts);
    }

    @Test
    void aHoldEndsBeforeTheRequestsTimeoutAndAfterASecondWithNoHost() {
        server.publish("full", 0);
        server.firstDelayMillis = 3_600_000;
        Request longDelay = server.send(unnumbered("7/0"));
        server.firstDelayMillis = 0;
        Request unanswered = server.send(unnumbered("7/1"));
        server.advance(Simulation.TIMEOUT_MILLIS);
        assertEquals(22_500, longDelay.waitedMillis);
        assertEquals(1000, unanswered.waitedMillis);
    }

    @Test
    void pastTheBoundARefusalIsSentAtOnce() throws IOException {
        server.guard.configure(Map.of("classes", List.of(), "max_held_replies", 1));
        server.publish("full", 0);
        assertEquals(-1, server.send(unnumbered("7/0")).waitedMillis);
        assertEquals(0, server.send(unnumbered("7/0")).waitedMillis);
        assertEquals(List.of(1L, 1L), List.of((long) server.held.size(), server.held.overflowed()));
    }

    @Test
    void aHeldRefusalKeepsNoBatch() {
        server.publish("full", 0);
        Batch batch = batch("7/0", 1, 0, 100);
        WeakReference<Batch> reference = new WeakReference<>(batch);
        server.send(batch);
        batch = null;
        System.gc();
        assertEquals(1, server.held.size());
        assertNull(reference.get());
    }

    @Test
    void aReplyThatFailsDoesNotKeepTheOthers() {
        server.publish("full", 0);
        server.send(request -> {
            throw new IllegalStateException();
        }, unnumbered("7/0"));
        Request other = server.send(unnumbered("7/0"));
        server.advance(3000);
        assertEquals(List.of(1, 0), List.of(other.replies, server.held.size()));
    }

    @Test
    void aFollowersLockRefusesItsBucketsAloneAndNeverHoldsUpAnother() {
        server.publish(null, 0, "2");
        Request mixed = server.send(unnumbered("7/0", "1", "2"), unnumbered("7/1", "1", "3"));
        assertTrue(mixed.refusals.get(0).contains("because server 2 stores a replica"));
        assertNull(mixed.refusals.get(1));
        assertEquals(0, mixed.waitedMillis);

        Request alone = server.send(unnumbered("7/0", "1", "2"));
        server.publish(null, 0, "2", "4");
        server.advance(100);
        server.publish(null, 0, "4");
        server.advance(100);
        assertEquals(105, alone.waitedMillis);

        server.publish(null, 0, "*");
        assertTrue(server.send(unnumbered("7/1", "3")).isRefused());
        assertFalse(server.send(unnumbered("7/2")).isRefused());
    }

    @Test
    void theLogGetsALineForEachChangeAndNoneForANewFigure() {
        server.publish("85%", 0);
        server.publish("86%", 0);
        server.publish(null, 10);
        server.publish(null, 20);
        server.publish(null, 0);
        assertEquals(
                List.of("`client` writes are refused: 85%", "`client` writes are paced",
                        "`client` writes are allowed"),
                server.log.lines);
    }

    @Test
    void aWriteThatPassesAllocatesNothing() throws IOException {
        Map<?, ?> bulk =
                Map.of("name", "bulk", "tables", List.of("*.a*"), "principals", List.of("x"));
        server.guard.configure(Map.of("classes", List.of(bulk), "max_held_replies", 1));
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        long thread = Thread.currentThread().getId();
        int writes = 100_000;
        long before = threads.getThreadAllocatedBytes(thread);
        for (int write = 0; write < writes; write++) {
            if (server.guard.isOpen()) {
                server.guard.classes().classify("db.orders", "etl", "app")
                        .countPassed("db.orders", 1, 100);
            }
        }
        long allocated = threads.getThreadAllocatedBytes(thread) - before;
        assertTrue(allocated < writes, allocated + " bytes");
        assertEquals(writes, server.writeClass().counts().get("passed_writes"));
    }
}

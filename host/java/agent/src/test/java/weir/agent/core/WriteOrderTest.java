package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static weir.agent.core.Simulation.batch;

import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class WriteOrderTest {
    private final Simulation server = new Simulation();

    @Test
    void noScheduleOfLocksAndThrottlesLetsABatchOvertakeOrStallsAWriter() {
        for (int seed = 0; seed < 200; seed++) {
            Random random = new Random(seed);
            Simulation simulation = new Simulation();
            PipelinedWriter writer = new PipelinedWriter(simulation, 1, 100);
            for (int step = 0; step < 300; step++) {
                int verdict = random.nextInt(12);
                if (verdict < 3) {
                    simulation.publish(verdict == 0 ? "full" : null, verdict == 1 ? 150 : 0);
                }
                writer.sendOne();
                simulation.advance(random.nextInt(3) * random.nextInt(20));
            }
            simulation.publish(null, 0);
            for (int step = 0; step < 60; step++) {
                simulation.advance(step < 10 ? 5 : 110);
                writer.sendOne();
            }
            assertTrue(writer.refused > 0, "seed " + seed);
            assertTrue(writer.unacknowledged.isEmpty(), "seed " + seed);
            simulation.advance(60_000);
            assertTrue(simulation.guard.isOpen(), "seed " + seed);
        }
    }

    @Test
    void onlyThatWritersBatchesForThatBucketWait() {
        refuseAndUnlock(batch("7/0", 1, 5, 100));
        assertTrue(server.send(batch("7/0", 1, 6, 100)).isRefused());
        assertFalse(server.send(batch("7/0", 2, 6, 100)).isRefused());
        assertFalse(server.send(batch("7/1", 1, 6, 100)).isRefused());
    }

    @Test
    void requestsThatSwapOnTheWireSoonAfterALockAreKeptInOrder() {
        refuseAndUnlock(batch("7/0", 1, 5, 100));
        assertFalse(server.send(batch("7/0", 1, 5, 100)).isRefused());
        assertFalse(server.send(batch("7/0", 1, 6, 100)).isRefused());
        assertTrue(server.send(batch("7/0", 1, 8, 100)).isRefused());
        assertFalse(server.send(batch("7/0", 1, 7, 100)).isRefused());
        assertFalse(server.send(batch("7/0", 1, 8, 100)).isRefused());
    }

    @Test
    void sequencesWrapAround() {
        refuseAndUnlock(batch("7/0", 1, Integer.MAX_VALUE, 100));
        assertTrue(server.send(batch("7/0", 1, 0, 100)).isRefused());
        assertFalse(server.send(batch("7/0", 1, Integer.MAX_VALUE, 100)).isRefused());
        assertTrue(server.send(batch("7/0", 1, 1, 100)).isRefused());
        assertFalse(server.send(batch("7/0", 1, 0, 100)).isRefused());
    }

    @Test
    void aWriterThatTookItsBatchToAnotherLeaderIsLetInAfterAWhile() {
        refuseAndUnlock(batch("7/0", 1, 5, 100));
        int refusals = 0;
        while (server.send(batch("7/0", 1, 90, 100)).isRefused()) {
            server.advance(100);
            assertTrue(++refusals <= 51);
        }
        assertEquals(51, refusals);
    }

    @Test
    void aWriterWhoseRepliesWaitBehindAHeldOneIsKeptInOrder() {
        refuseAndUnlock(batch("7/0", 1, 5, 100));
        for (int sequence = 6; sequence < 9; sequence++) {
            server.advance(8000);
            assertTrue(server.send(batch("7/0", 1, sequence, 100)).isRefused());
        }
        assertFalse(server.send(batch("7/0", 1, 5, 100)).isRefused());
        server.advance(Simulation.TIMEOUT_MILLIS);
        assertTrue(server.send(batch("7/0", 1, 7, 100)).isRefused());
        assertFalse(server.send(batch("7/0", 1, 6, 100)).isRefused());
    }

    @Test
    void timeDoesNotCountWhileTheRefusalIsHeld() {
        server.firstDelayMillis = 20_000;
        server.publish("full", 0);
        server.send(batch("7/0", 1, 5, 100));
        server.advance(15_000);
        server.publish(null, 0);
        server.advance(55_000);
        assertTrue(server.send(batch("7/0", 1, 6, 100)).isRefused());
    }

    @Test
    void norWhileTheServerReplicatesTheRestOfTheRequest() {
        server.publish(null, 0, "2");
        List<Batch> mixed = List.of(batch("7/0", 1, 5, 100, "2"), batch("7/1", 1, 5, 100));
        server.guard.decide(mixed, it -> server.writeClass(), Simulation.TIMEOUT_MILLIS);
        server.publish(null, 0);
        assertTrue(server.send(batch("7/0", 1, 6, 100)).isRefused());
        assertTrue(server.send(batch("7/0", 1, 6, 100)).isRefused());
        server.advance(Simulation.TIMEOUT_MILLIS - 5);
        assertTrue(server.send(batch("7/0", 1, 6, 100)).isRefused());
        server.advance(5);
        assertFalse(server.send(batch("7/0", 1, 6, 100)).isRefused());
    }

    @Test
    void gapsAreBounded() {
        WriteOrder order = new WriteOrder();
        for (int writer = 0; writer < WriteOrder.MAX_GAPS; writer++) {
            order.onRefused(batch("7/0", writer, 0, 100), 0);
        }
        assertNull(order.onRefused(batch("7/1", 1, 0, 100), 0));
        order.removeExpired(WriteOrder.IDLE_TIMEOUT);
        assertTrue(order.isEmpty());
    }

    private void refuseAndUnlock(Batch batch) {
        server.publish("full", 0);
        assertTrue(server.send(batch).isRefused());
        server.publish(null, 0);
        server.advance(5);
    }
}

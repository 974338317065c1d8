package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static weir.agent.core.Simulation.batch;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class HeaviestWritersTest {
    private final Simulation sim = new Simulation();
    private final HeaviestWriters writers = new HeaviestWriters(sim.now);

    private List<Map<String, ?>> latest;
    private boolean isNoisyWaiting;
    private long noisyBytes;

    /** `noisy` sends its next batch once it has an answer, and `quiet` 200 kB in each second. */
    private void run(int seconds, boolean isNoisyWriting) {
        for (int step = 1; step <= seconds * 100; step++) {
            if (isNoisyWriting && !isNoisyWaiting) {
                isNoisyWaiting = true;
                sim.send(this::onNoisyReply, batch("noisy/0", Batch.NO_WRITER, 0, 10_000));
            }
            Simulation.Request quiet = sim.send(batch("quiet/0", Batch.NO_WRITER, 0, 2000));
            assertFalse(quiet.isRefused());
            assertEquals(0, quiet.waitedMillis);
            sim.advance(10);
            if (step % 100 == 0) {
                latest = writers.report(sim.guard.classes(), sim.verdicts, sim.now);
            }
        }
    }

    private void onNoisyReply(Simulation.Request request) {
        isNoisyWaiting = false;
        noisyBytes += request.isRefused() ? 0 : 10_000;
    }

    private void restrict(String table, long rate) {
        Map<String, Long> own = Map.of(new TableWrites("client", table).id, rate);
        sim.publish(new Verdicts(Verdicts.NONE.classes, Map.of("client", own), false));
    }

    private List<Object> names() {
        return latest.stream().map(it -> it.get("name")).collect(Collectors.toList());
    }

    private double heaviest(String figure) {
        return ((Number) latest.get(0).get(figure)).doubleValue();
    }

    @Test
    void aTableThatIsPacedStaysTheHeaviestUntilItStops() {
        run(20, true);
        assertEquals(List.of("noisy", "quiet"), names());
        assertEquals(1_000_000, heaviest("bytes_per_second"), 10_000);

        restrict("noisy", 50_000);
        noisyBytes = 0;
        run(40, true);
        assertEquals(40 * 50_000, noisyBytes, 30_000);
        assertEquals(List.of("noisy", "quiet"), names());
        assertEquals(50_000, heaviest("bytes_per_second"), 5000);
        assertEquals(1_000_000, heaviest("demand"), 10_000);

        run(4, false);
        assertEquals(List.of("quiet", "noisy"), names());
        run(60, false);
        assertEquals(List.of("quiet"), names());
    }

    @Test
    void aPacedTableKeepsItsDemandThoughEachReportFallsBetweenTwoOfItsRequests() {
        run(20, true);
        restrict("noisy", 50_000);
        for (int second = 0; second < 20; second++) {
            sim.send(batch("noisy/0", Batch.NO_WRITER, 0, 45_000));
            sim.advance(1000);
            latest = writers.report(sim.guard.classes(), sim.verdicts, sim.now);
            assertEquals(1_000_000, heaviest("demand"), 10_000);
        }
    }

    @Test
    void aTableThatIsRefusedBacksOffAndIsLetInAsSoonAsThatEnds() {
        run(10, true);
        restrict("noisy", 0);
        noisyBytes = 0;
        run(100, true);
        assertEquals(0, noisyBytes);
        assertEquals(List.of("noisy", "quiet"), names());
        assertTrue(sim.attempts.size() < 20, sim.attempts.toString());

        sim.publish(Verdicts.NONE);
        run(1, true);
        assertTrue(noisyBytes > 900_000, "it wrote " + noisyBytes);
    }

    @Test
    void onlyTheHeaviestAreReportedUnderTheIdThatTheHostHas() {
        for (int table = 1; table <= 40; table++) {
            sim.send(batch("t" + table + "/0", Batch.NO_WRITER, 0, table * 100));
        }
        sim.advance(1000);
        latest = writers.report(sim.guard.classes(), sim.verdicts, sim.now);
        assertEquals(16, latest.size());
        assertEquals("t40", names().get(0));
        assertEquals("e52ffdee", new TableWrites("client", "orders").id);
    }
}

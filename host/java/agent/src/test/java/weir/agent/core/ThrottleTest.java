package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static weir.agent.core.Simulation.batch;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ThrottleTest {
    private static final long RATE = 1_000_000;
    private static final int SECONDS = 120;

    private final Simulation server = new Simulation();

    @ParameterizedTest
    @CsvSource({"1, 10000", "1, 2000000", "4, 100000", "20, 500000"})
    void writersShareTheRateAndNoneStarves(int count, int batchBytes) {
        server.publish(null, RATE);
        List<PipelinedWriter> writers = new ArrayList<>();
        for (int id = 0; id < count; id++) {
            writers.add(new PipelinedWriter(server, id, batchBytes));
        }
        for (int step = 0; step < SECONDS * 200; step++) {
            writers.forEach(PipelinedWriter::sendOne);
            server.advance(5);
        }
        double passed = server.writeClass().counts().get("passed_bytes");
        assertEquals(1, passed / RATE / SECONDS, 0.03);
        long fairShare = RATE * SECONDS / batchBytes / count;
        writers.forEach(it -> assertTrue(it.written > fairShare / 3, it.written + " batches"));
    }

    @Test
    void aWriterWithNoLimitOnWhatIsInFlightSendsEachBatchAboutTwice() {
        server.publish(null, RATE);
        int[] unsent = {64};
        for (int step = 0; step < SECONDS * 200; step++) {
            for (; unsent[0] > 0; unsent[0]--) {
                server.send(reply -> unsent[0]++, batch("7/0", Batch.NO_WRITER, 0, 250_000));
            }
            server.advance(5);
        }
        double passed = server.writeClass().counts().get("passed_bytes");
        assertEquals(1, passed / RATE / SECONDS, 0.03);
        assertEquals(1, server.writeClass().counts().get("refused_bytes") / passed, 0.2);
    }

    @Test
    void theEndOfAThrottleLetsGoAtOnceAndLeavesNoDebt() {
        server.publish(null, 10);
        Simulation.Request paced = server.send(batch("7/0", Batch.NO_WRITER, 0, 1000));
        server.advance(100);
        server.publish(null, 0);
        server.advance(5);
        server.publish(null, 10);
        assertEquals(105, paced.waitedMillis);
        assertEquals(false, server.send(batch("7/0", Batch.NO_WRITER, 0, 1)).isRefused());
    }
}

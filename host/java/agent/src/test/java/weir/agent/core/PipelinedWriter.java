package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.TreeSet;

/**
 * An idempotent writer as Fluss's clients are: five batches in flight, and a refused one goes again
 * only when it is the oldest. It fails the test if the server would see a batch out of order.
 */
final class PipelinedWriter {
    private static final int IN_FLIGHT = 5;

    int written;
    int refused;

    private final Simulation server;
    private final long id;
    private final int batchBytes;
    final TreeSet<Integer> unacknowledged = new TreeSet<>();
    private final TreeSet<Integer> toRetry = new TreeSet<>();

    private int next;

    PipelinedWriter(Simulation server, long id, int batchBytes) {
        this.server = server;
        this.id = id;
        this.batchBytes = batchBytes;
    }

    void sendOne() {
        if (toRetry.isEmpty() && unacknowledged.size() < IN_FLIGHT) {
            unacknowledged.add(next);
            send(next++);
        } else if (!toRetry.isEmpty() && toRetry.first().equals(unacknowledged.first())) {
            send(toRetry.pollFirst());
        }
    }

    private void send(int sequence) {
        Simulation.Request request = server.send(reply -> {
            if (reply.isRefused()) {
                toRetry.add(sequence);
            } else {
                unacknowledged.remove(sequence);
            }
        }, Simulation.batch("7/0", id, sequence, batchBytes));
        if (request.isRefused()) {
            refused++;
        } else {
            assertEquals(written++, sequence);
        }
    }
}

package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.util.Map;
import org.junit.jupiter.api.Test;

class CommitGuardTest {
    private long now;
    private int questions;
    private boolean isAway;

    private final CommitGuard guard = new CommitGuard((method, path, body, timeLimit) -> {
        questions++;
        if (isAway) {
            throw new IOException("no host");
        }
        return Map.of("verdict", "reject", "message", body.get("name") + " is too much");
    }, () -> now);

    @Test
    void onlyALargeCommitIsAskedAbout() {
        assertNull(guard.check("createAcls", 99, 999, 1000, 10_000));
        assertTrue(guard.check("createAcls", 100, 1, 1000, 10_000).endsWith("Acls is too much"));
        assertTrue(guard.check("createAcls", 1, 1000, 1000, 10_000).endsWith("Acls is too much"));
    }

    @Test
    void withNoHostWhatFitsPassesAndTheControllerWaitsOnceInFiveSeconds() {
        isAway = true;
        assertNull(guard.check("createAcls", 1000, 10_000, 1000, 10_000));
        assertTrue(guard.check("createAcls", 1001, 1, 1000, 10_000).contains("1001 records"));
        assertTrue(guard.check("createAcls", 1, 10_001, 1000, 10_000).contains("10001 bytes"));
        assertEquals(1, questions);
        now += 5000 * Simulation.MILLI;
        guard.check("createAcls", 1000, 1, 1000, 10_000);
        assertEquals(2, questions);
    }
}

package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PageEventsTest {
    @Test
    void eventsAreReliedOnOnlyWhileThePagesOwnKeepComing(@TempDir Path home) throws Exception {
        Path page = home.resolve("late/verdicts");
        PageEvents events = new PageEvents(page);
        events.watch();
        Files.createDirectory(page.getParent());
        events.watch();
        Files.writeString(page.resolveSibling("other"), "text");
        events.await(TimeUnit.MILLISECONDS.toNanos(50));
        assertFalse(events.areComing(System.nanoTime()));

        long before = System.nanoTime();
        Files.writeString(page, "beat");
        events.await(TimeUnit.MINUTES.toNanos(1));
        assertTrue(events.areComing(before));
        assertFalse(events.areComing(System.nanoTime() + TimeUnit.SECONDS.toNanos(2)));
    }
}

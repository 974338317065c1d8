package weir.agent.core;

import java.io.IOException;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchKey;
import java.nio.file.WatchService;
import java.util.concurrent.TimeUnit;

/**
 * Tells when the host has written the page, so that the agent need not keep reading it.
 *
 * <p>Some filesystems and mounts give no events. The host writes its heartbeat every second, so
 * that shows at once, and no setting is needed.
 */
final class PageEvents {
    private static final long LONGEST_SILENCE = TimeUnit.MILLISECONDS.toNanos(1500);

    private final Path page;

    private WatchService service;
    private long lastEvent = System.nanoTime() - LONGEST_SILENCE;

    PageEvents(Path page) {
        this.page = page.toAbsolutePath();
    }

    /** Call it now and then, since the page's folder may come late or be replaced. */
    void watch() {
        try {
            if (service == null) {
                service = page.getFileSystem().newWatchService();
            }
            page.getParent().register(service, StandardWatchEventKinds.ENTRY_MODIFY);
        } catch (IOException e) {
            // No events come then, and the page is polled.
        }
    }

    /** Whether the last heartbeat came as an event. */
    boolean areComing(long now) {
        return now - lastEvent < LONGEST_SILENCE;
    }

    /** Returns once the page has been written since the last call, or after this long. */
    void await(long nanos) throws InterruptedException {
        long deadline = System.nanoTime() + nanos;
        do {
            long left = deadline - System.nanoTime();
            WatchKey key = service == null ? null : service.poll(left, TimeUnit.NANOSECONDS);
            if (key == null) {
                return;
            }
            Path name = page.getFileName();
            boolean isPage = key.pollEvents().stream().anyMatch(it -> name.equals(it.context()));
            key.reset();
            if (isPage) {
                lastEvent = System.nanoTime();
                return;
            }
        } while (deadline - System.nanoTime() > 0);
    }
}

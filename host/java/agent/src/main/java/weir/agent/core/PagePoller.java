package weir.agent.core;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/** The steps of the thread that reads the page. */
final class PagePoller {
    /** With no events, a lock takes this much longer: 5 MB of writes at a gigabyte a second. */
    private static final long WITHOUT_EVENTS = TimeUnit.MILLISECONDS.toNanos(5);

    /** The host makes several writes for one change, and this lets it finish them. */
    private static final long AFTER_EVENT = TimeUnit.MILLISECONDS.toNanos(1);

    private static final long IDLE_PERIOD = TimeUnit.MILLISECONDS.toNanos(200);
    private static final long RENEWAL_PERIOD = TimeUnit.MILLISECONDS.toNanos(500);

    private final Options options;
    private final PageWatcher watcher;
    private final boolean enforcesWrites;

    private Path path;
    private PageFile file;
    private PageEvents events;
    private long renewalDue = System.nanoTime();

    PagePoller(Options options, PageWatcher watcher, boolean enforcesWrites) {
        this.options = options;
        this.watcher = watcher;
        this.enforcesWrites = enforcesWrites;
    }

    void read() {
        long now = System.nanoTime();
        try {
            if (file == null) {
                path = options.page();
                file = new PageFile(path);
                events = new PageEvents(path);
            }
            watcher.onPage(file.read(), now, System.currentTimeMillis());
            if (enforcesWrites && now - renewalDue >= 0) {
                renewalDue = now + RENEWAL_PERIOD;
                file.showPresence();
                events.watch();
            }
        } catch (IOException e) {
            String subject = path == null ? "" : "cannot read `" + path + "`: ";
            watcher.onUnreadable(subject + e.getMessage(), now);
        }
    }

    /** Waits for the host's next write, if it can. Returns the time to pause after that. */
    long awaitChange() {
        if (!enforcesWrites || watcher.state() == PageWatcher.State.ABSENT) {
            return IDLE_PERIOD;
        }
        boolean hasEvents = events.areComing(System.nanoTime());
        try {
            events.await(hasEvents ? IDLE_PERIOD : 0);
        } catch (InterruptedException e) {
            // It may be meant for a whole thread group, and this thread must go on.
            return WITHOUT_EVENTS;
        }
        return hasEvents ? AFTER_EVENT : WITHOUT_EVENTS;
    }
}

package weir.agent.core;

import java.io.IOException;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/** One step of the thread that reads the page. */
final class PagePoller {
    /** A lock takes this much longer to take effect: 5 MB of writes at a gigabyte a second. */
    private static final long WHILE_ENFORCING = TimeUnit.MILLISECONDS.toNanos(5);

    /** In between, only the header is read, unless it shows a change. */
    private static final long COPY_PERIOD = TimeUnit.MILLISECONDS.toNanos(100);

    private static final long OTHERWISE = TimeUnit.MILLISECONDS.toNanos(100);
    private static final long PRESENCE_PERIOD = TimeUnit.MILLISECONDS.toNanos(500);

    private final Options options;
    private final PageWatcher watcher;
    private final boolean enforcesWrites;

    private Path path;
    private PageFile file;
    private long presenceDue = System.nanoTime();
    private long copyDue = System.nanoTime();

    PagePoller(Options options, PageWatcher watcher, boolean enforcesWrites) {
        this.options = options;
        this.watcher = watcher;
        this.enforcesWrites = enforcesWrites;
    }

    /** Returns the time until the next step. */
    long poll() {
        long now = System.nanoTime();
        try {
            if (file == null) {
                path = options.page();
                file = new PageFile(path);
            }
            if (now - copyDue >= 0 || !file.isUnchanged()) {
                copyDue = now;
                watcher.onPage(file.read(), now, System.currentTimeMillis());
                copyDue = now + COPY_PERIOD;
            }
            if (enforcesWrites && now - presenceDue >= 0) {
                presenceDue = now + PRESENCE_PERIOD;
                file.showPresence();
            }
        } catch (IOException e) {
            copyDue = now;
            String subject = path == null ? "" : "cannot read `" + path + "`: ";
            watcher.onUnreadable(subject + e.getMessage(), now);
        }
        return enforcesWrites && watcher.state() != PageWatcher.State.ABSENT
                ? WHILE_ENFORCING
                : OTHERWISE;
    }
}

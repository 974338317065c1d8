package weir.agent.core;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import weir.internal.PageLayout;

/**
 * Works out which verdicts hold, from each reading of the page. It does no I/O.
 *
 * <p>A page that is missing or damaged counts as a host that has gone silent: the last good
 * verdicts hold until they expire. One thread feeds it, and any may ask.
 */
final class PageWatcher {
    enum State {
        /** No page has been read yet, so everything is allowed. */
        ABSENT,
        /** The host is running. */
        LIVE,
        /** Its heartbeat has stopped, and its last verdicts hold. */
        STALE,
        /** It stopped too long ago, so everything is allowed. */
        EXPIRED
    }

    private static final long STALE_AFTER = TimeUnit.SECONDS.toNanos(5);
    private static final long LONGEST_SILENCE_MILLIS = TimeUnit.DAYS.toMillis(36_500);

    private final long expiry;
    private final Log log;

    /** The last good page, so that one that has not changed is not parsed again. */
    private final ByteBuffer lastPage = ByteBuffer.allocate(PageLayout.BYTES);

    private Verdicts published;
    private long heartbeat;
    private long heardAt;
    private boolean hasLogged;

    private volatile State state = State.ABSENT;
    private volatile Verdicts verdicts = Verdicts.NONE;
    private volatile String problem;
    private volatile long pageId;

    PageWatcher(long expiry, Log log) {
        this.expiry = expiry;
        this.log = log;
    }

    Verdicts verdicts() {
        return verdicts;
    }

    State state() {
        return state;
    }

    String stateName() {
        return state.name().toLowerCase(Locale.ROOT);
    }

    /** Why the page is not live, or null if it is. */
    String problem() {
        return state == State.LIVE ? null : problem;
    }

    /** The id lets a host tell whether the page is its own. */
    Map<String, ?> report() {
        Map<String, Object> report = new HashMap<>();
        report.put("state", stateName());
        report.put("id", Long.toHexString(pageId));
        report.put("error", problem());
        return report;
    }

    /** Fails, and changes nothing, if the page is damaged. */
    void onPage(ByteBuffer page, long now, long wallMillis) throws IOException {
        if (published == null || !page.equals(lastPage)) {
            Verdicts parsed = Verdicts.parse(page);
            long beat = PageLayout.heartbeat(page);
            if (published == null) {
                // A page may have been left by a host that died long before this JVM started.
                long age = Math.max(0, Math.min(wallMillis - beat, LONGEST_SILENCE_MILLIS));
                heardAt = now - TimeUnit.MILLISECONDS.toNanos(age);
            } else if (beat != heartbeat) {
                heardAt = now;
            }
            published = parsed;
            heartbeat = beat;
            pageId = PageLayout.id(page);
            lastPage.clear().put(page.duplicate()).flip();
        }
        update("the heartbeat has stopped", now);
    }

    void onUnreadable(String why, long now) {
        update(why, now);
    }

    private void update(String problemIfSilent, long now) {
        State next = stateAt(now);
        problem = problemIfSilent;
        Verdicts holding = next == State.LIVE || next == State.STALE ? published : Verdicts.NONE;
        // Tested first, so that the cache line of every write's check stays clean.
        if (holding != verdicts) {
            verdicts = holding;
        }
        if (next != state || !hasLogged) {
            state = next;
            hasLogged = true;
            logState();
        }
    }

    private State stateAt(long now) {
        if (published == null) {
            return State.ABSENT;
        }
        long silence = now - heardAt;
        if (silence >= expiry) {
            return State.EXPIRED;
        }
        return silence >= STALE_AFTER ? State.STALE : State.LIVE;
    }

    private void logState() {
        if (state == State.LIVE) {
            log.info("Weir is live, and this server follows its verdicts");
        } else if (state == State.STALE) {
            log.warn("Weir has stopped updating the page: " + problem
                    + ". Its last verdicts hold for up to "
                    + TimeUnit.NANOSECONDS.toSeconds(expiry) + " s");
        } else {
            log.warn("No verdicts from Weir: " + problem + ". This server is not guarded");
        }
    }
}

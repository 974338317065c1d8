package weir;

import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * The write verdicts that a Weir host publishes in the file named by {@code weir.page.file}.
 *
 * <pre>{@code
 * VerdictPage page = VerdictPage.open(Path.of("/run/weir/verdicts"));
 * WriteGate gate = page.gate("client");
 *
 * gate.acquire(batch.sizeInBytes());
 * log.append(batch);
 * }</pre>
 *
 * <p>Weir need not be running, now or later. One daemon thread watches its heartbeat, and picks it
 * up again when it restarts. Each change of {@link State} is logged to the {@link System.Logger}
 * named {@code weir}. Open one page for a JVM.
 */
public final class VerdictPage implements AutoCloseable {
    /** How far the verdicts can be trusted. */
    public enum State {
        /** There is no page to read, so writes are allowed. */
        ABSENT,
        /** Weir is running. */
        LIVE,
        /** Weir's heartbeat has stopped, and its last verdicts hold. */
        STALE,
        /** Weir's heartbeat stopped too long ago, so writes are allowed. */
        EXPIRED,
        /** {@link VerdictPage#close()} was called, so writes are allowed. */
        CLOSED
    }

    private static final System.Logger LOG = System.getLogger("weir");
    private static final long POLL_MILLIS = 100;
    private static final long ASKED_LATELY_NANOS = TimeUnit.SECONDS.toNanos(5);
    private static final long LONGEST_SILENCE_MILLIS = TimeUnit.DAYS.toMillis(36_500);
    private static final int MAX_GATES = 64;

    private final Path path;
    private final Duration staleAfter;
    private final Duration allowAfter;
    private final Map<String, WriteGate> gates = new HashMap<>();
    private final Set<String> unknownClasses = new HashSet<>();

    private PageFile file;
    private String problem = "";
    private long heartbeat;
    private long askedAt = System.nanoTime() - ASKED_LATELY_NANOS;
    private volatile long heardAt = System.nanoTime();
    private volatile State state = State.ABSENT;

    private VerdictPage(Path path, Duration staleAfter, Duration allowAfter) {
        this.path = path;
        this.staleAfter = staleAfter;
        this.allowAfter = allowAfter;
    }

    /**
     * Opens a page that is stale after 5 seconds without a heartbeat, and allows writes after 5
     * minutes.
     *
     * @param path the value of {@code weir.page.file}, which need not exist yet
     * @return the page
     */
    public static VerdictPage open(Path path) {
        return open(path, Duration.ofSeconds(5), Duration.ofMinutes(5));
    }

    /**
     * Opens a page.
     *
     * @param path the value of {@code weir.page.file}, which need not exist yet
     * @param staleAfter the silence after which verdicts are reported as stale. Weir beats once a
     *     second, so this must be longer.
     * @param allowAfter the silence after which writes are allowed whatever the last verdict was.
     *     {@code ChronoUnit.FOREVER.getDuration()} keeps the last verdict for good.
     * @return the page
     */
    public static VerdictPage open(Path path, Duration staleAfter, Duration allowAfter) {
        if (staleAfter.compareTo(Duration.ofSeconds(1)) <= 0) {
            throw new IllegalArgumentException(
                    "staleAfter must be longer than the 1 s between heartbeats: " + staleAfter);
        }
        if (allowAfter.compareTo(staleAfter) < 0) {
            throw new IllegalArgumentException(
                    "allowAfter must be at least staleAfter, " + staleAfter + ": " + allowAfter);
        }
        VerdictPage page = new VerdictPage(Objects.requireNonNull(path), staleAfter, allowAfter);
        page.poll();
        Thread watcher = new Thread(page::watch, "weir-verdict-page");
        watcher.setDaemon(true);
        watcher.start();
        return page;
    }

    /**
     * Returns the gate of a write class. One that Weir does not publish follows {@code client},
     * with a warning in the log.
     *
     * @param writeClass {@code client}, {@code replication}, or one of {@code weir.write.classes}
     * @return the same gate for the same name, good across restarts of Weir
     */
    public synchronized WriteGate gate(String writeClass) {
        if (!writeClass.matches("[a-z0-9_-]{1,32}")) {
            throw new IllegalArgumentException("`" + writeClass
                    + "` is not a valid class name: use 1 to 32 characters from a-z, 0-9, - and _");
        }
        WriteGate gate = gates.get(writeClass);
        if (gate == null) {
            if (gates.size() == MAX_GATES) {
                throw new IllegalStateException("a page has at most " + MAX_GATES + " gates");
            }
            gate = new WriteGate(writeClass);
            gates.put(writeClass, gate);
            if (state == State.LIVE || state == State.STALE) {
                gate.follow(slotOf(writeClass));
            }
        }
        return gate;
    }

    /**
     * Returns how far the verdicts can be trusted. Export it as a metric.
     *
     * @return the state, as of at most 100 ms ago
     */
    public State state() {
        return state;
    }

    /**
     * Returns how long Weir has been silent.
     *
     * @return the time since its last heartbeat, or since {@link #open} if there has been none
     */
    public Duration silence() {
        return Duration.ofNanos(System.nanoTime() - heardAt);
    }

    /** Stops the watcher. From then on, every gate allows. */
    @Override
    public synchronized void close() {
        state = State.CLOSED;
        detach();
        notifyAll();
    }

    private synchronized void watch() {
        while (state != State.CLOSED) {
            try {
                wait(POLL_MILLIS);
            } catch (InterruptedException e) {
                // It may be meant for a whole thread group. Only close() ends the protection.
                continue;
            }
            poll();
        }
    }

    private synchronized void poll() {
        if (state == State.CLOSED) {
            return;
        }
        try {
            attach();
            refresh();
        } catch (IOException | RuntimeException | InternalError e) {
            // The JVM raises InternalError for a read of a mapping whose file was cut short.
            detach();
            report(e);
            enter(State.ABSENT);
        }
    }

    /** Maps the file at the path. While there is none, the last one that was there still holds. */
    private void attach() {
        try {
            if (file == null || !file.isAt(path)) {
                PageFile next = PageFile.open(path);
                if (file != null) {
                    file.close();
                }
                file = next;
                // A page may have been left by a host that died long before this JVM started.
                heartbeat = file.heartbeat();
                long age = Math.min(System.currentTimeMillis() - heartbeat, LONGEST_SILENCE_MILLIS);
                heardAt = System.nanoTime() - TimeUnit.MILLISECONDS.toNanos(Math.max(age, 0));
                problem = "";
            }
        } catch (IOException e) {
            report(e);
        }
    }

    private void refresh() throws IOException {
        if (file == null) {
            return;
        }
        file.checkWhole();
        long now = System.nanoTime();
        if (file.heartbeat() != heartbeat) {
            heartbeat = file.heartbeat();
            heardAt = now;
        }
        Duration silence = Duration.ofNanos(now - heardAt);
        boolean expired = silence.compareTo(allowAfter) >= 0;
        for (WriteGate gate : gates.values()) {
            boolean asked = gate.follow(expired ? Slot.ALWAYS_ALLOW : slotOf(gate.writeClass()));
            // A server that checks only replication stops no write.
            if (asked && !gate.writeClass().equals("replication")) {
                askedAt = now;
            }
        }
        file.showPresence(now - askedAt < ASKED_LATELY_NANOS);
        State holding = silence.compareTo(staleAfter) < 0 ? State.LIVE : State.STALE;
        enter(expired ? State.EXPIRED : holding);
    }

    private Slot slotOf(String writeClass) {
        Slot slot = file.find(writeClass);
        if (slot != null) {
            unknownClasses.remove(writeClass);
            return slot;
        }
        if (writeClass.equals("replication")) {
            return Slot.ALWAYS_ALLOW;
        }
        if (unknownClasses.add(writeClass)) {
            LOG.log(Level.WARNING, "Weir has no write class `" + writeClass
                    + "`, so it follows `client`: add it to `weir.write.classes`");
        }
        return Objects.requireNonNullElse(file.find("client"), Slot.ALWAYS_ALLOW);
    }

    private void detach() {
        gates.values().forEach(gate -> gate.follow(Slot.ALWAYS_ALLOW));
        if (file != null) {
            file.close();
            file = null;
        }
    }

    private void report(Throwable cause) {
        String text = cause instanceof NoSuchFileException
                ? "it does not exist: start Weir with `weir.page.file` set to it"
                : cause.toString();
        if (!text.equals(problem)) {
            problem = text;
            LOG.log(Level.WARNING, "cannot read Weir's verdicts in " + path + ": " + text);
        }
    }

    private void enter(State next) {
        if (next != state) {
            state = next;
            LOG.log(next == State.LIVE ? Level.INFO : Level.WARNING,
                    "Weir's verdicts in " + path + " are " + next);
        }
    }
}

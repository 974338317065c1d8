package weir.agent.core;

import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import weir.internal.Json;

/** Builds the parts and runs their threads. It is what an adapter holds. */
public final class Agent {
    private static final long REPORT_PERIOD = TimeUnit.SECONDS.toNanos(1);
    private static final long RETRY_PERIOD = TimeUnit.MILLISECONDS.toNanos(200);
    private static final long REPLY_PERIOD = TimeUnit.MILLISECONDS.toNanos(5);
    private static final long CLEANUP_PERIOD = TimeUnit.SECONDS.toNanos(1);
    private static final int MAX_WAITING_FOR_DELAYS = 10_000;

    public final Server server;
    public final WriteGuard writes;
    public final Admission admission;
    public final Leaders leaders;
    public final ZnodeGuard znodes;
    public final CommitGuard commits;
    public final LockMessage lockMessage;

    private final Log log = Log.ofServer();
    private final Options options = new Options(System.getProperties());
    private final HttpHost host = new HttpHost(options);
    private final PageWatcher page = new PageWatcher(options.expiry(log), log);
    private final HeldReplies held = new HeldReplies(() -> LockSupport.unpark(this.replies), log);

    private volatile Thread replies;
    private volatile boolean seesEveryWrite;

    /** Each of these belongs to one thread. */
    private long cleanupDue = System.nanoTime();

    private Boolean isHostAnswering;

    public Agent(Server server) {
        Executor executor = Threads.queue("weir-backoff", MAX_WAITING_FOR_DELAYS);
        Backoff backoff = new Backoff(this::delay, executor, System::nanoTime);
        this.server = server;
        this.writes = new WriteGuard(
                server.protocol, page::verdicts, held, backoff, System::nanoTime, log);
        this.admission = new Admission(host, page::verdicts, this::pauseForRestart, log);
        this.leaders = new Leaders(host, System::nanoTime);
        this.znodes = new ZnodeGuard(host);
        this.commits = new CommitGuard(host, System::nanoTime);
        this.lockMessage = new LockMessage(page::verdicts, System::nanoTime);
    }

    /** Whether the host is running, as the page shows. */
    public boolean isLive() {
        return page.state() == PageWatcher.State.LIVE;
    }

    /** Whether all the hooks for writes are bound. */
    public boolean seesEveryWrite() {
        return seesEveryWrite;
    }

    /**
     * Binds the hooks and starts to work.
     *
     * @param writeHooks those of the hooks without which a disk lock stops nothing
     */
    public void start(List<Hook> hooks, List<Hook> writeHooks, Instrumentation instrumentation) {
        // First, since a reply that a hook held with no thread to send it would never be sent.
        replies = Threads.repeat("weir-replies", log, this::sendReplies);
        HookFaults.reportTo(hooks, log);
        HookInstaller.install(hooks, instrumentation);
        logStart(hooks);

        seesEveryWrite = writeHooks.stream().allMatch(Hook::isBound);
        boolean enforcesWrites = writeHooks.stream().anyMatch(Hook::isBound);
        PagePoller poller = new PagePoller(options, page, enforcesWrites);
        VerdictChanges changes = new VerdictChanges(writes, log);
        // A server that starts on a locked disk must not take a write before the first reading.
        poller.read();
        Threads.repeat("weir-page", log, () -> {
            poller.read();
            if (enforcesWrites) {
                changes.onVerdicts(page.verdicts());
            }
            return poller.awaitChange();
        });
        Report report = new Report(server, hooks, page, writes, held);
        Threads.repeat("weir-report", log, () -> send(report));
    }

    private void logStart(List<Hook> hooks) {
        long bound = hooks.stream().filter(Hook::isBound).count();
        log.info("Weir's agent is in " + server.name + " " + server.role + " " + server.version
                + ", with " + bound + " of " + hooks.size() + " hooks bound");
        if (!server.isVersionKnown) {
            log.warn("The agent does not know this server version, so it may miss some requests");
        }
        for (Hook hook : hooks) {
            if (!hook.isBound()) {
                log.warn("The hook `" + hook.name + "` did not bind: " + hook.unboundBecause());
            }
        }
    }

    private long sendReplies() {
        long now = System.nanoTime();
        held.sendDue(page.verdicts(), now);
        if (now - cleanupDue >= 0) {
            cleanupDue = now + CLEANUP_PERIOD;
            writes.removeExpired(now);
        }
        return held.size() > 0 ? REPLY_PERIOD : CLEANUP_PERIOD;
    }

    private long send(Report report) {
        try {
            writes.configure(host.report(report.at(System.nanoTime())));
            if (!Boolean.TRUE.equals(isHostAnswering)) {
                log.info("Reporting to Weir at " + options.address());
            }
            isHostAnswering = true;
            admission.releaseLeftovers();
        } catch (IOException e) {
            if (!Boolean.FALSE.equals(isHostAnswering)) {
                log.warn("Cannot report to Weir, so the agent uses only the verdict page: "
                        + e.getMessage());
            }
            isHostAnswering = false;
        }
        return isHostAnswering ? REPORT_PERIOD : RETRY_PERIOD;
    }

    private boolean pauseForRestart() {
        boolean wasJustRunning = isLive();
        if (wasJustRunning) {
            LockSupport.parkNanos(RETRY_PERIOD);
        }
        return wasJustRunning;
    }

    private long delay(String bucket, int attempt) throws IOException {
        Map<String, ?> refusal =
                Map.of("bucket", bucket, "error", "DISK_WRITE_LOCKED", "attempt", attempt);
        Map<?, ?> reply = host.call("POST", "/v1/backoff", refusal, Duration.ofSeconds(1));
        long millis = Json.member(reply, "delay_ms", Number.class).longValue();
        return TimeUnit.MILLISECONDS.toNanos(millis);
    }
}

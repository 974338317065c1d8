package weir.agent.core;

import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;

/** Makes the body of {@code POST /v1/agents}. */
final class Report {
    private final String instance = Long.toHexString(ThreadLocalRandom.current().nextLong());
    private final Server server;
    private final List<Hook> hooks;
    private final PageWatcher page;
    private final WriteGuard writes;
    private final HeldReplies held;
    private final HeaviestWriters writers = new HeaviestWriters(System.nanoTime());

    Report(Server server, List<Hook> hooks, PageWatcher page, WriteGuard writes, HeldReplies held) {
        this.server = server;
        this.hooks = hooks;
        this.page = page;
        this.writes = writes;
        this.held = held;
    }

    Map<String, ?> at(long now) {
        String version = Report.class.getPackage().getImplementationVersion();
        Map<String, Object> hookReports = new HashMap<>();
        hooks.forEach(hook -> hookReports.put(hook.name, hook.report(now)));
        Map<String, Object> report = new HashMap<>();
        report.put("instance", instance);
        report.put("agent_version", Objects.requireNonNullElse(version, "unknown"));
        report.put("server", server.name);
        report.put("role", server.role);
        report.put("server_id", server.id);
        report.put("server_version", server.version);
        report.put("version_known", server.isVersionKnown);
        report.put("stores_data", server.storesData);
        report.put("page", page.report());
        report.put("hooks", hookReports);
        report.put("classes", classes());
        report.put("writers", writers.report(writes.classes(), page.verdicts(), now));
        report.put("held_replies", held.size());
        report.put("unheld_replies", held.overflowed());
        report.put("data_dirs", server.dataDirs);
        report.put("metadata_dir", server.metadataDir);
        report.put("locked_followers", writes.followers.ids());
        report.put("paused_ms", pausedMillis(now));
        report.put("process", process());
        return report;
    }

    private Map<String, ?> classes() {
        Map<String, Object> counts = new HashMap<>();
        if (server.storesData) {
            writes.classes().byName().forEach((name, it) -> counts.put(name, it.counts()));
            Map<String, Long> exempt = writes.classes().exempt().counts();
            if (exempt.get("passed_writes") > 0) {
                counts.put(WriteClass.EXEMPT, exempt);
            }
        }
        return counts;
    }

    private long pausedMillis(long now) {
        long longest = writes.classes().byName().values().stream()
                .mapToLong(writeClass -> writeClass.pausedNanos(now)).max().orElse(0);
        return TimeUnit.NANOSECONDS.toMillis(longest);
    }

    private static Map<String, ?> process() {
        OperatingSystemMXBean system =
                ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
        return Map.of(
                "pid", ProcessHandle.current().pid(),
                "pid_namespace", pidNamespace(),
                "memory_bytes", Math.max(0, system.getTotalPhysicalMemorySize()),
                "cpu_cores", Runtime.getRuntime().availableProcessors());
    }

    private static String pidNamespace() {
        try {
            return Files.readSymbolicLink(Path.of("/proc/self/ns/pid")).toString();
        } catch (IOException e) {
            // The host then goes by the JVM's own figures.
            return "";
        }
    }
}

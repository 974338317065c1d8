package weir.agent.core;

import java.util.HashMap;
import java.util.Map;

/** Acts on what has changed from one reading of the page to the next. */
final class VerdictChanges {
    private final WriteGuard writes;
    private final Log log;
    private final Map<String, String> logged = new HashMap<>();

    private Verdicts last = Verdicts.NONE;

    VerdictChanges(WriteGuard writes, Log log) {
        this.writes = writes;
        this.log = log;
    }

    void onVerdicts(Verdicts verdicts) {
        if (verdicts == last) {
            return;
        }
        last = verdicts;
        writes.endPauses();
        writes.classes().byName().forEach((name, writeClass) -> {
            writeClass.throttle.resetIfEnded(verdicts);
            logChange(name, verdicts.of(name));
        });
    }

    private void logChange(String writeClass, ClassVerdict verdict) {
        String summary = verdict.summary();
        if (summary.equals(logged.getOrDefault(writeClass, ClassVerdict.ALLOW.summary()))) {
            return;
        }
        logged.put(writeClass, summary);
        String line = "`" + writeClass + "` writes are " + summary;
        if (verdict.isOpen) {
            log.info(line);
        } else {
            log.warn(verdict.refusal == null ? line : line + ": " + verdict.refusal);
        }
    }
}

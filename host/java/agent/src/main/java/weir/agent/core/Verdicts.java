package weir.agent.core;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import weir.internal.PageLayout;
import weir.internal.PageRecord;

/** All that the page said at one moment. */
final class Verdicts {
    static final String CLIENT = "client";
    static final Verdicts NONE = new Verdicts(Map.of(CLIENT, ClassVerdict.ALLOW), false);

    private static final String FOLLOWERS_SLOT = ".followers";
    private static final String ADMISSION_SLOT = ".admission";

    /** It always has `client`, and never `replication`, which no hook sees. */
    final Map<String, ClassVerdict> classes;

    /** Whether a KV create must not go ahead without the host's answer. */
    final boolean requiresAdmission;

    Verdicts(Map<String, ClassVerdict> classes, boolean requiresAdmission) {
        this.classes = classes;
        this.requiresAdmission = requiresAdmission;
    }

    /** Fails if the page is damaged, or was copied while the host wrote it twice. */
    static Verdicts parse(ByteBuffer page) throws IOException {
        PageLayout.checkHeader(page);
        Map<String, PageRecord> slots = new HashMap<>();
        for (int index = 0; index < PageLayout.SLOTS; index++) {
            ByteBuffer slot = PageLayout.slot(page, index);
            String name = PageLayout.name(slot);
            if (!name.isEmpty() && !name.equals("replication")) {
                slots.put(name, record(slot));
            }
        }
        if (!slots.containsKey(CLIENT)) {
            throw damaged();
        }
        Map<String, Set<String>> locked = lockedPeers(slots.remove(FOLLOWERS_SLOT));
        boolean requiresAdmission = slots.remove(ADMISSION_SLOT) != null;
        slots.keySet().removeIf(name -> name.startsWith("."));

        Set<String> forClient = locked.getOrDefault(CLIENT, Set.of());
        Map<String, ClassVerdict> classes = new HashMap<>();
        slots.forEach((name, record) ->
                classes.put(name, verdict(record, locked.getOrDefault(name, forClient))));
        return new Verdicts(classes, requiresAdmission);
    }

    /** A class that the host does not publish follows `client`. */
    ClassVerdict of(String writeClass) {
        ClassVerdict verdict = classes.get(writeClass);
        return verdict != null ? verdict : classes.get(CLIENT);
    }

    /** Null for allow. */
    private static PageRecord record(ByteBuffer slot) throws IOException {
        int state = slot.get(0);
        if (state == 0) {
            return null;
        }
        PageRecord record = PageRecord.copy(slot, PageRecord.offsetOf(state));
        if (record == null || record.kind != PageRecord.kindOf(state)) {
            throw damaged();
        }
        return record;
    }

    private static ClassVerdict verdict(PageRecord record, Set<String> lockedPeers) {
        if (record == null) {
            return new ClassVerdict(null, 0, lockedPeers);
        }
        return record.kind == PageRecord.THROTTLE
                ? new ClassVerdict(null, Math.max(record.bytesPerSecond, 1), lockedPeers)
                : new ClassVerdict(record.message, 0, lockedPeers);
    }

    /** Each line has a class, and then the servers that refuse it. */
    private static Map<String, Set<String>> lockedPeers(PageRecord record) {
        Map<String, Set<String>> byClass = new HashMap<>();
        if (record != null) {
            for (String line : record.message.split("\n")) {
                List<String> words = List.of(line.split(" "));
                byClass.put(words.get(0), new LinkedHashSet<>(words.subList(1, words.size())));
            }
        }
        return byClass;
    }

    private static IOException damaged() {
        return new IOException("it is damaged");
    }
}

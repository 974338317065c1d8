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
    static final Verdicts NONE =
            new Verdicts(Map.of(CLIENT, ClassVerdict.ALLOW), Map.of(), false);

    private static final String FOLLOWERS_SLOT = ".followers";
    private static final String ADMISSION_SLOT = ".admission";
    private static final String FOLDERS_SLOT = ".folders";
    private static final String WRITERS_SLOT = ".writers";

    /** It always has `client`, and never `replication`, which no hook sees. */
    final Map<String, ClassVerdict> classes;

    /** Whether a KV create must not go ahead without the host's answer. */
    final boolean requiresAdmission;

    /** Whether every class and every table is open. */
    final boolean isOpen;

    /** Whether this server refuses some class. */
    final boolean refusesAny;

    /** By class, the ids of tables with a verdict of their own: a rate, or 0 for a refusal. */
    private final Map<String, Map<String, Long>> tables;

    Verdicts(Map<String, ClassVerdict> classes, Map<String, Map<String, Long>> tables,
            boolean requiresAdmission) {
        this.tables = tables;
        this.classes = classes;
        this.requiresAdmission = requiresAdmission;
        this.isOpen = tables.isEmpty() && classes.values().stream().allMatch(it -> it.isOpen);
        this.refusesAny = classes.values().stream().anyMatch(verdict -> verdict.refusal != null);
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
        Map<String, Set<String>> locked = lines(slots.remove(FOLLOWERS_SLOT));
        Map<String, Set<String>> folders = lines(slots.remove(FOLDERS_SLOT));
        Map<String, Map<String, Long>> tables = new HashMap<>();
        lines(slots.remove(WRITERS_SLOT)).forEach((name, words) -> tables.put(name, rates(words)));
        boolean requiresAdmission = slots.remove(ADMISSION_SLOT) != null;
        slots.keySet().removeIf(name -> name.startsWith("."));

        Map<String, ClassVerdict> classes = new HashMap<>();
        slots.forEach((name, record) -> classes.put(
                name, verdict(record, lineOf(name, locked), rates(lineOf(name, folders)))));
        return new Verdicts(classes, tables, requiresAdmission);
    }

    /** A class that the host does not publish follows `client`. */
    ClassVerdict of(String writeClass) {
        ClassVerdict verdict = classes.get(writeClass);
        return verdict != null ? verdict : classes.get(CLIENT);
    }

    boolean refuses(TableWrites table) {
        return verdictOf(table) == 0;
    }

    /** The table's own bytes a second, or 0 if it is not paced. */
    long rateOf(TableWrites table) {
        return Math.max(0, verdictOf(table));
    }

    private long verdictOf(TableWrites table) {
        return tables.getOrDefault(table.writeClass, Map.of()).getOrDefault(table.id, -1L);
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

    private static ClassVerdict verdict(
            PageRecord record, Set<String> lockedPeers, Map<String, Long> folders) {
        if (record == null) {
            return new ClassVerdict(null, 0, lockedPeers, folders);
        }
        return record.kind == PageRecord.THROTTLE
                ? new ClassVerdict(null, Math.max(record.bytesPerSecond, 1), lockedPeers, folders)
                : new ClassVerdict(record.message, 0, lockedPeers, folders);
    }

    /** Each word is the id of a folder or a table, or {@code ID=RATE}. */
    private static Map<String, Long> rates(Set<String> words) {
        Map<String, Long> rates = new HashMap<>();
        for (String word : words) {
            String[] parts = word.split("=");
            long rate = parts.length > 1 ? Long.parseUnsignedLong(parts[1]) : 0;
            rates.put(parts[0], rate < 0 ? Long.MAX_VALUE : rate);
        }
        return rates;
    }

    static Set<String> lineOf(String writeClass, Map<String, Set<String>> lines) {
        return lines.getOrDefault(writeClass, lines.getOrDefault(CLIENT, Set.of()));
    }

    private static Map<String, Set<String>> lines(PageRecord record) {
        return record == null ? Map.of() : lines(record.message);
    }

    /** Each line has a class, and then some words. It takes any text, since followers send it. */
    static Map<String, Set<String>> lines(String text) {
        Map<String, Set<String>> byClass = new HashMap<>();
        for (String line : text.split("\n")) {
            List<String> words = List.of(line.stripTrailing().split(" "));
            byClass.put(words.get(0), new LinkedHashSet<>(words.subList(1, words.size())));
        }
        return byClass;
    }

    private static IOException damaged() {
        return new IOException("it is damaged");
    }
}

package weir.agent.core;

import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.zip.CRC32;

/** What the page says about one class of writes. Of several folders, it has the strictest. */
final class ClassVerdict {
    static final ClassVerdict ALLOW = new ClassVerdict(null, 0, Set.of(), Map.of());

    /** The policy's message while this server refuses the class, and otherwise null. */
    final String refusal;

    /** The bytes a second of a throttle, and otherwise 0. Folders that are paced share it. */
    final long rate;

    /** The other servers that refuse the class. `*` stands for all of them. */
    final Set<String> lockedPeers;

    /** Whether every write passes at once. */
    final boolean isOpen;

    /** The folders that are not refused, by their ids, each with its rate or 0. */
    private final Map<String, Long> folders;

    ClassVerdict(String refusal, long rate, Set<String> lockedPeers, Map<String, Long> folders) {
        this.refusal = refusal;
        this.rate = folders.values().stream().filter(it -> it > 0).min(Long::compare).orElse(rate);
        this.lockedPeers = lockedPeers;
        this.folders = folders;
        this.isOpen = refusal == null && this.rate == 0 && lockedPeers.isEmpty();
    }

    /** Whether some folder has a verdict of its own. */
    boolean hasFolders() {
        return !folders.isEmpty();
    }

    /** The verdict in one folder. One that is null or unknown gets the strictest. */
    ClassVerdict in(String folder) {
        Long own = folder == null || isOpen || !hasFolders() ? null : folders.get(idOf(folder));
        return own == null
                ? this
                : new ClassVerdict(null, own > 0 ? rate : 0, lockedPeers, Map.of());
    }

    boolean isLockedOn(String serverId) {
        return lockedPeers.contains(serverId) || lockedPeers.contains("*");
    }

    /** It leaves out the figures, which change with every sample. */
    String summary() {
        String here = refusal != null ? "refused" : rate > 0 ? "paced" : "allowed";
        if (!isOpen && folders.containsValue(0L)) {
            here += " in some folders";
        }
        if (lockedPeers.isEmpty()) {
            return here;
        }
        return here + " here, and refused for buckets with a replica on these locked servers: "
                + String.join(", ", lockedPeers);
    }

    static String idOf(String folder) {
        CRC32 crc = new CRC32();
        crc.update(Path.of(folder).normalize().toString().getBytes(StandardCharsets.UTF_8));
        return Long.toHexString(crc.getValue());
    }
}

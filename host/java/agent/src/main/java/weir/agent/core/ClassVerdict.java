package weir.agent.core;

import java.util.Set;

/** What the page says about one class of writes. */
final class ClassVerdict {
    static final ClassVerdict ALLOW = new ClassVerdict(null, 0, Set.of());

    /** The policy's message while this server refuses the class, and otherwise null. */
    final String refusal;

    /** The bytes a second of a throttle, and otherwise 0. */
    final long rate;

    /** The other servers that refuse the class. `*` stands for all of them. */
    final Set<String> lockedPeers;

    /** Whether every write passes at once. */
    final boolean isOpen;

    ClassVerdict(String refusal, long rate, Set<String> lockedPeers) {
        this.refusal = refusal;
        this.rate = rate;
        this.lockedPeers = lockedPeers;
        this.isOpen = refusal == null && rate == 0 && lockedPeers.isEmpty();
    }

    boolean isLockedOn(String serverId) {
        return lockedPeers.contains(serverId) || lockedPeers.contains("*");
    }

    /** It leaves out the figures, which change with every sample. */
    String summary() {
        String here = refusal != null ? "refused" : rate > 0 ? "paced" : "allowed";
        if (lockedPeers.isEmpty()) {
            return here;
        }
        return here + " here, and refused for the buckets that these locked servers follow: "
                + String.join(", ", lockedPeers);
    }
}

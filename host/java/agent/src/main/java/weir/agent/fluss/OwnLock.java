package weir.agent.fluss;

import org.apache.fluss.rpc.protocol.Errors;

/**
 * Puts Weir's verdict in place of Fluss 1.0's own disk lock, while Weir is live.
 *
 * <p>Fluss asks its lock before a write, a new KV leadership and a download for its cache. A write
 * has been checked by then, for its own class. The other two follow `client`. Where the agent has
 * not checked a write, Fluss's lock is left to work, since this one could only answer with code 70.
 */
public final class OwnLock {
    /** What the write hook has done for the request that a thread is serving. */
    enum Write {
        NONE,
        UNCHECKED,
        PASSED
    }

    private static final int DISK_WRITE_LOCKED = 70;

    private static final ThreadLocal<Write> WRITE = ThreadLocal.withInitial(() -> Write.NONE);

    private OwnLock() {}

    static void note(Write write) {
        WRITE.set(write);
    }

    /** Whether Weir answers this call, and Fluss's lock does not. */
    public static boolean isReplaced() {
        Write write = WRITE.get();
        boolean isKnown = write == Write.NONE
                ? FlussAdapter.agent.seesEveryWrite()
                : write == Write.PASSED;
        return isKnown && FlussAdapter.agent.isLive();
    }

    /** Weir's answer: the exception for a locked disk, or null. */
    public static Throwable refusal() {
        String message =
                WRITE.get() == Write.NONE ? FlussAdapter.agent.writes.clientRefusal() : null;
        return message == null ? null : Errors.forCode(DISK_WRITE_LOCKED).exception(message);
    }

    public static void endCall() {
        WRITE.set(Write.NONE);
    }
}

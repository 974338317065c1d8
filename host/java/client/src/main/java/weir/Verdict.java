package weir;

/** What Weir says about the writes of one class. Its parts always belong together. */
public final class Verdict {
    /** The three answers. */
    public enum Kind {
        /** Write freely. */
        ALLOW,
        /** Write no faster than {@link Verdict#bytesPerSecond()}. */
        THROTTLE,
        /** Do not write, for the reason in {@link Verdict#message()}. */
        REJECT
    }

    static final Verdict ALLOW = new Verdict(Kind.ALLOW, 0, "");

    private final Kind kind;
    private final long bytesPerSecond;
    private final String message;

    Verdict(Kind kind, long bytesPerSecond, String message) {
        this.kind = kind;
        this.bytesPerSecond = bytesPerSecond;
        this.message = message;
    }

    /**
     * Returns the answer.
     *
     * @return allow, throttle or reject
     */
    public Kind kind() {
        return kind;
    }

    /**
     * Returns the rate of a throttle.
     *
     * @return the rate for all of the class's writes together, or 0 for any other verdict
     */
    public long bytesPerSecond() {
        return bytesPerSecond;
    }

    /**
     * Returns the reason for a rejection.
     *
     * @return the policy's message, or an empty string for any other verdict
     */
    public String message() {
        return message;
    }

    RefusedException refusal() {
        return new RefusedException(
                "DISK_WRITE_LOCKED", RefusedException.DISK_WRITE_LOCKED, true, message);
    }

    @Override
    public String toString() {
        switch (kind) {
            case THROTTLE:
                return "throttle " + bytesPerSecond;
            case REJECT:
                return "reject " + message;
            default:
                return "allow";
        }
    }
}

package weir;

/**
 * Weir said no. Pass the message on to the server's own client, with a code that it retries if
 * {@link #isRetriable} says so. Fluss's released clients take 70 as final, and retry 26.
 *
 * <p>It has no stack trace, because a locked disk refuses every write.
 */
public final class RefusedException extends Exception {
    /** The code of a data disk under protection. */
    public static final int DISK_WRITE_LOCKED = 70;

    /** The code of a cluster with no room for more KV leader replicas. */
    public static final int INSUFFICIENT_KV_LEADER_REPLICA_CAPACITY = 71;

    /** The code, Weir's own, of a host that cannot decide at the moment. */
    public static final int ADMISSION_UNAVAILABLE = 1001;

    /** The code, Weir's own, of a commit that is too large. */
    public static final int METADATA_TOO_LARGE = 1002;

    private static final long serialVersionUID = 1L;

    /** The name. */
    private final String error;

    /** The number. */
    private final int code;

    /** Whether to try again. */
    private final boolean retriable;

    RefusedException(String error, int code, boolean retriable, String message) {
        super(message, null, true, false);
        this.error = error;
        this.code = code;
        this.retriable = retriable;
    }

    /**
     * Returns the error's name.
     *
     * @return a name such as {@code DISK_WRITE_LOCKED}
     */
    public String error() {
        return error;
    }

    /**
     * Returns the error's number.
     *
     * @return the number that Fluss's clients know, or from 1001 one of Weir's own
     */
    public int code() {
        return code;
    }

    /**
     * Tells whether to try again.
     *
     * @return whether the same request may succeed later
     */
    public boolean isRetriable() {
        return retriable;
    }
}

package weir;

import java.io.IOException;

/** Weir answered, but made no decision: the request was malformed, unauthorized or in conflict. */
public final class RequestException extends IOException {
    private static final long serialVersionUID = 1L;

    /** The HTTP status. */
    private final int status;

    RequestException(int status, String cause) {
        super("HTTP " + status + ": " + cause);
        this.status = status;
    }

    /**
     * Returns the HTTP status.
     *
     * @return for instance 409 for a name that is reserved with another size
     */
    public int status() {
        return status;
    }
}

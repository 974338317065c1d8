package weir.agent.core;

/** Why a request may not go ahead. */
public final class Refusal {
    public final String message;

    /** Whether the same request may pass later. */
    public final boolean isRetriable;

    Refusal(String message, boolean isRetriable) {
        this.message = message;
        this.isRetriable = isRetriable;
    }
}

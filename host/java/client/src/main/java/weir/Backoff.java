package weir;

import java.time.Duration;

/** What a writer should do about a bucket, after Weir has heard how its write went. */
public final class Backoff {
    private final Duration delay;
    private final boolean retriable;
    private final boolean needsMetadataRefresh;

    Backoff(Duration delay, boolean retriable, boolean needsMetadataRefresh) {
        this.delay = delay;
        this.retriable = retriable;
        this.needsMetadataRefresh = needsMetadataRefresh;
    }

    /**
     * Returns how long to wait before the next write to the bucket.
     *
     * @return its whole remaining wait
     */
    public Duration delay() {
        return delay;
    }

    /**
     * Returns whether to send the write again. A final error adds no delay, so a loop that only
     * sleeps would hammer the server.
     *
     * @return false if the error is one that no retry fixes
     */
    public boolean isRetriable() {
        return retriable;
    }

    /**
     * Returns whether to look up the bucket's leader before the retry.
     *
     * @return true if the error means that the writer's metadata is stale
     */
    public boolean needsMetadataRefresh() {
        return needsMetadataRefresh;
    }
}

package weir.agent.core;

/** What one request writes to one bucket. The core never keeps one, so it may hold the payload. */
public interface Batch {
    /** The id of a writer that does not number its batches. */
    long NO_WRITER = -1;

    /** The bucket as the backoff policy knows it, such as {@code 7/0}. */
    String bucket();

    int bytes();

    long writerId();

    /** It rises by one from batch to batch, and goes on from 0 after the largest int. */
    int sequence();

    /** The ids of the other servers that store the bucket. */
    Iterable<String> followers();
}

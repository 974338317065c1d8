package weir.agent.core;

/** What one request writes to one bucket. The core never keeps one, so it may hold the payload. */
public interface Batch {
    /** The id of a writer that does not number its batches. */
    long NO_WRITER = -1;

    /** Such as {@code 7/0} or {@code orders-3}. It has no space in it. */
    String bucket();

    /** As {@code database.table}, or the topic. Null if it is not known. */
    default String table() {
        return null;
    }

    int bytes();

    long writerId();

    /** Sequences are compared only within one epoch. */
    default long epoch() {
        return 0;
    }

    /** It rises from batch to batch, and goes on from 0 after the largest int. */
    int sequence();

    /** How far the sequence of the writer's next batch is ahead of this one's. */
    default int sequenceStep() {
        return 1;
    }

    /** The ids of the other servers that store the bucket. */
    Iterable<String> followers();

    /** The data folder that the bucket is in, or null if the server locks as a whole. */
    default String folder() {
        return null;
    }

    /** Whether its writer hears of a refusal. Otherwise a refused batch is lost. */
    default boolean isAcknowledged() {
        return true;
    }
}

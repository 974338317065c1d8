package weir.agent.core;

import java.util.function.Predicate;

/** Why one batch is refused. Its writer may always send it again. */
final class BatchRefusal {
    /** From the shortest wait to the longest. */
    enum Cause {
        /** An earlier batch has yet to return. The writer sends this one only after that. */
        ORDER,
        /** The same, for a writer that does not wait. */
        ORDER_AGAIN,
        /** The class or the table has used up its rate. */
        RATE,
        /** This server refuses the table. */
        TABLE,
        /** A follower of the bucket refuses the class. */
        FOLLOWER,
        /** This server refuses the class. */
        LOCK
    }

    final Cause cause;
    final String message;

    /** The throttle that is full, if that is the cause. */
    final Throttle throttle;

    /** Whether the verdict that caused it has ended. */
    final Predicate<Verdicts> hasEnded;

    private BatchRefusal(
            Cause cause, String message, Throttle throttle, Predicate<Verdicts> hasEnded) {
        this.cause = cause;
        this.message = message;
        this.throttle = throttle;
        this.hasEnded = hasEnded;
    }

    static BatchRefusal lock(WriteClass writeClass, String message) {
        return new BatchRefusal(
                Cause.LOCK, message, null, it -> it.of(writeClass.name).refusal == null);
    }

    static BatchRefusal follower(Protocol protocol, WriteClass writeClass, String id) {
        String message = "Weir has paused writes to this " + protocol.bucket + ", because "
                + protocol.server + " " + id
                + " stores a replica of it and has locked its data disk. Free up space there.";
        return new BatchRefusal(
                Cause.FOLLOWER, message, null, it -> !it.of(writeClass.name).isLockedOn(id));
    }

    static BatchRefusal table(Protocol protocol, TableWrites table) {
        String message = "Weir has paused writes to `" + table.name + "`, which is among the "
                + "heaviest writers on this " + protocol.server + ". See `weir status` there.";
        return new BatchRefusal(Cause.TABLE, message, null, it -> !it.refuses(table));
    }

    static BatchRefusal rate(Protocol protocol, Throttle throttle, long rate) {
        String message = "Weir limits `" + throttle.name + "` writes on this " + protocol.server
                + " to " + rate + " bytes a second, and that limit has been reached. Send this "
                + "batch again.";
        return new BatchRefusal(Cause.RATE, message, throttle, it -> throttle.rate(it) == 0);
    }

    static BatchRefusal order(boolean again) {
        String message = "Weir refused an earlier batch of this writer, which must be written "
                + "first. Send this batch again after it.";
        Cause cause = again ? Cause.ORDER_AGAIN : Cause.ORDER;
        return new BatchRefusal(cause, message, null, it -> false);
    }

    boolean isForLock() {
        return cause == Cause.LOCK || cause == Cause.FOLLOWER;
    }
}

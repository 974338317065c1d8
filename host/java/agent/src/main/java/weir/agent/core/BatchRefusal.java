package weir.agent.core;

/** Why one batch is refused. Its writer may always send it again. */
final class BatchRefusal {
    /** From the shortest wait to the longest. */
    enum Cause {
        /** An earlier batch has yet to return. The writer sends this one only after that. */
        ORDER,
        /** The same, for a writer that does not wait. */
        ORDER_AGAIN,
        /** The class has used up its rate. */
        RATE,
        /** A follower of the bucket refuses the class. */
        FOLLOWER,
        /** This server refuses the class. */
        LOCK
    }

    final Cause cause;
    final String message;

    /** The locked follower, if that is the cause. */
    final String follower;

    private BatchRefusal(Cause cause, String message, String follower) {
        this.cause = cause;
        this.message = message;
        this.follower = follower;
    }

    static BatchRefusal lock(String message) {
        return new BatchRefusal(Cause.LOCK, message, null);
    }

    static BatchRefusal follower(Protocol protocol, String id) {
        String message = "Weir has paused writes to this " + protocol.bucket + ", because "
                + protocol.server + " " + id
                + " stores a replica of it and has locked its data disk. Free up space there.";
        return new BatchRefusal(Cause.FOLLOWER, message, id);
    }

    static BatchRefusal rate(Protocol protocol, WriteClass writeClass, long rate) {
        String message = "Weir limits `" + writeClass.name + "` writes on this " + protocol.server
                + " to " + rate + " bytes a second, and that limit has been reached. Send this "
                + "batch again.";
        return new BatchRefusal(Cause.RATE, message, null);
    }

    static BatchRefusal order(boolean again) {
        String message = "Weir refused an earlier batch of this writer, which must be written "
                + "first. Send this batch again after it.";
        return new BatchRefusal(again ? Cause.ORDER_AGAIN : Cause.ORDER, message, null);
    }

    boolean isForLock() {
        return cause == Cause.LOCK || cause == Cause.FOLLOWER;
    }

    /** Whether the lock that caused it has ended. */
    boolean isUnlocked(ClassVerdict verdict) {
        return cause == Cause.LOCK ? verdict.refusal == null : !verdict.isLockedOn(follower);
    }
}

package weir.agent.core;

import java.util.List;
import java.util.function.LongSupplier;

/** Which batches of a request are refused, and when its reply may go. It holds no payload. */
public final class WriteDecision {
    private final BatchRefusal[] refusals;
    private final List<WriteOrder.Gap> gaps;
    private final HeldReplies.Condition condition;
    private final long deadline;
    private final HeldReplies held;
    private final LongSupplier clock;

    /** With no condition, the reply goes at once. */
    WriteDecision(BatchRefusal[] refusals, List<WriteOrder.Gap> gaps,
            HeldReplies.Condition condition, long deadline, HeldReplies held, LongSupplier clock) {
        this.refusals = refusals;
        this.gaps = gaps;
        this.condition = condition;
        this.deadline = deadline;
        this.held = held;
        this.clock = clock;
    }

    /** The message for the batch at this position, or null if it passes. */
    public String refusalOf(int batch) {
        return refusals[batch] == null ? null : refusals[batch].message;
    }

    /** Call it once, when the reply is ready. It returns at once, and sends now or later. */
    public void reply(Runnable send, boolean mayDelay) {
        Runnable reply = () -> {
            long now = clock.getAsLong();
            gaps.forEach(gap -> gap.onRefusalSent(now));
            send.run();
        };
        if (!mayDelay || condition == null || clock.getAsLong() - deadline >= 0) {
            held.send(reply);
        } else {
            held.hold(reply, condition, deadline);
        }
    }
}

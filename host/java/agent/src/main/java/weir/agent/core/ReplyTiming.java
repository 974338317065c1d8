package weir.agent.core;

import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** How long a reply is held back. Where there is no condition, it goes at once. */
final class ReplyTiming {
    /** Long enough that a writer that ignores the order cannot flood the server. */
    private static final long ORDER_PAUSE = TimeUnit.MILLISECONDS.toNanos(100);

    private ReplyTiming() {}

    /** For batches that passed, with the last ticket of each throttle that they went through. */
    static HeldReplies.Condition untilPaid(Map<Throttle, Long> tickets) {
        if (tickets.isEmpty()) {
            return null;
        }
        return (current, now) -> tickets.entrySet().stream().allMatch(ticket -> {
            Throttle throttle = ticket.getKey();
            long rate = throttle.rate(current);
            return rate == 0 || throttle.isPaid(ticket.getValue(), rate, now);
        });
    }

    /** For a request that is refused whole: the batch with the shortest wait sets the time. */
    static HeldReplies.Condition untilWorthRetrying(
            List<? extends Batch> batches, BatchRefusal[] refusals, Backoff backoff, long since) {
        BatchRefusal soonest =
                Arrays.stream(refusals).min(Comparator.comparing(it -> it.cause)).orElseThrow();
        switch (soonest.cause) {
            case ORDER:
                // Were it held, the writer's next new batch would overtake it, and so on for ever.
                return null;
            case ORDER_AGAIN:
                return (current, now) -> now - since >= ORDER_PAUSE;
            case RATE:
                return untilRoom(soonest, batches.stream().mapToLong(Batch::bytes).sum());
            default:
                Backoff.Wait wait = backoff.join(batches.get(0).bucket(), since);
                return untilUnlocked(refusals, wait);
        }
    }

    private static HeldReplies.Condition untilRoom(BatchRefusal refusal, long bytes) {
        Throttle throttle = refusal.throttle;
        return (current, now) -> refusal.hasEnded.test(current)
                || throttle.offerRoom(bytes, throttle.rate(current), now);
    }

    private static HeldReplies.Condition untilUnlocked(BatchRefusal[] refusals, Backoff.Wait wait) {
        return (current, now) -> {
            for (BatchRefusal refusal : refusals) {
                if (refusal.hasEnded.test(current)) {
                    wait.cancel();
                }
            }
            return wait.isOver(now);
        };
    }
}

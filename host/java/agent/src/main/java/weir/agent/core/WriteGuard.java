package weir.agent.core;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import weir.agent.core.BatchRefusal.Cause;
import weir.internal.Json;

/**
 * Applies the host's verdicts to clients' writes, batch by batch.
 *
 * <p>For each request an adapter classifies it and calls {@link #tryPass}. Only if that fails does
 * it describe the batches to {@link #decide}. Neither waits for anything.
 */
public final class WriteGuard {
    /** Long enough that a writer that ignores the order cannot flood the server. */
    private static final long ORDER_PAUSE = TimeUnit.MILLISECONDS.toNanos(100);

    private final Supplier<Verdicts> verdicts;
    private final HeldReplies held;
    private final Backoff backoff;
    private final LongSupplier clock;
    private final WriteOrder order = new WriteOrder();

    private volatile WriteClasses classes = new WriteClasses();

    WriteGuard(Supplier<Verdicts> verdicts, HeldReplies held, Backoff backoff, LongSupplier clock) {
        this.verdicts = verdicts;
        this.held = held;
        this.backoff = backoff;
        this.clock = clock;
    }

    public WriteClasses classes() {
        return classes;
    }

    /** Counts a request that may pass whole and at once. It takes no lock and allocates nothing. */
    public boolean tryPass(WriteClass writeClass, int batches, long bytes) {
        if (!verdicts.get().of(writeClass.name).isOpen || !order.isEmpty()) {
            return false;
        }
        writeClass.countPassed(batches, bytes);
        return true;
    }

    /** The reason while this server refuses `client` writes, and otherwise null. */
    public String clientRefusal() {
        return verdicts.get().of(Verdicts.CLIENT).refusal;
    }

    /** A request has at least one batch, and at most one for each bucket. */
    public WriteDecision decide(WriteClass writeClass, List<Batch> batches, long timeoutMillis) {
        long now = clock.getAsLong();
        long timeout = TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
        ClassVerdict verdict = verdicts.get().of(writeClass.name);
        BatchRefusal[] refusals = new BatchRefusal[batches.size()];
        List<WriteOrder.Gap> gaps = new ArrayList<>();
        boolean hasPassed = false;
        long ticket = 0;
        for (int index = 0; index < refusals.length; index++) {
            Batch batch = batches.get(index);
            BatchRefusal refusal = check(writeClass, verdict, batch, now);
            refusals[index] = refusal;
            if (refusal == null) {
                hasPassed = true;
                writeClass.countPassed(1, batch.bytes());
                order.onPassed(batch, now);
                if (verdict.rate > 0) {
                    ticket = writeClass.throttle.charge(batch.bytes(), verdict.rate, now);
                }
            } else {
                writeClass.countRefused(batch.bytes());
                WriteOrder.Gap gap = order.onRefused(batch, now);
                // A batch that is only out of turn must not keep its own gap from expiring.
                if (gap != null && refusal.cause.compareTo(Cause.ORDER_AGAIN) > 0) {
                    gap.onRefusalPending(now + timeout);
                    gaps.add(gap);
                }
            }
        }
        // One reply serves all buckets, so a refusal must not hold up a batch that passed. Its
        // writer sends the refused ones again, and those are then held.
        HeldReplies.Condition condition = hasPassed
                ? verdict.rate > 0 ? untilPaid(writeClass, ticket) : null
                : untilWorthRetrying(writeClass, batches, refusals, now);
        // The rest of the timeout is for the network and the server's queue.
        long deadline = now + timeout / 4 * 3;
        return new WriteDecision(refusals, gaps, condition, deadline, held, clock);
    }

    /** Takes the host's reply to a report. */
    void configure(Map<?, ?> settings) throws IOException {
        classes = classes.with(settings);
        held.setCapacity(Json.member(settings, "max_held_replies", Number.class).intValue());
    }

    /** Forgets what no longer matters. */
    void removeExpired(long now) {
        order.removeExpired(now);
        backoff.removeExpired(now);
    }

    private BatchRefusal check(WriteClass writeClass, ClassVerdict verdict, Batch batch, long now) {
        if (verdict.refusal != null) {
            return BatchRefusal.lock(verdict.refusal);
        }
        if (!verdict.lockedPeers.isEmpty()) {
            for (String follower : batch.followers()) {
                if (verdict.isLockedOn(follower)) {
                    return BatchRefusal.follower(follower);
                }
            }
        }
        WriteOrder.Position position = order.onArrival(batch, now);
        if (position != WriteOrder.Position.IN_TURN) {
            return BatchRefusal.order(position == WriteOrder.Position.EARLY_AGAIN);
        }
        if (verdict.rate > 0 && writeClass.throttle.isFull(verdict.rate, now)) {
            return BatchRefusal.rate(writeClass, verdict.rate);
        }
        return null;
    }

    private static HeldReplies.Condition untilPaid(WriteClass writeClass, long ticket) {
        return (current, now) -> {
            long rate = current.of(writeClass.name).rate;
            return rate == 0 || writeClass.throttle.isPaid(ticket, rate, now);
        };
    }

    /** For a request that is refused whole: the batch with the shortest wait sets the time. */
    private HeldReplies.Condition untilWorthRetrying(
            WriteClass writeClass, List<Batch> batches, BatchRefusal[] refusals, long refusedAt) {
        BatchRefusal soonest =
                Arrays.stream(refusals).min(Comparator.comparing(it -> it.cause)).orElseThrow();
        switch (soonest.cause) {
            case ORDER:
                // Were it held, the writer's next new batch would overtake it, and so on for ever.
                return null;
            case ORDER_AGAIN:
                return (current, now) -> now - refusedAt >= ORDER_PAUSE;
            case RATE:
                return untilRoom(writeClass, batches.stream().mapToLong(Batch::bytes).sum());
            default:
                Backoff.Wait wait = backoff.join(batches.get(0).bucket(), refusedAt);
                return untilUnlocked(writeClass, refusals, wait);
        }
    }

    private static HeldReplies.Condition untilRoom(WriteClass writeClass, long bytes) {
        return (current, now) -> {
            long rate = current.of(writeClass.name).rate;
            return rate == 0 || writeClass.throttle.offerRoom(bytes, rate, now);
        };
    }

    private static HeldReplies.Condition untilUnlocked(
            WriteClass writeClass, BatchRefusal[] refusals, Backoff.Wait wait) {
        return (current, now) -> {
            ClassVerdict verdict = current.of(writeClass.name);
            for (BatchRefusal refusal : refusals) {
                if (refusal.isUnlocked(verdict)) {
                    wait.cancel();
                }
            }
            return wait.isOver(now);
        };
    }
}

package weir.agent.core;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import weir.agent.core.BatchRefusal.Cause;
import weir.internal.Json;

/**
 * Applies the host's verdicts to clients' writes, batch by batch.
 *
 * <p>For each request an adapter asks {@link #isOpen}. Only if it is not does the adapter describe
 * the batches to {@link #decide}. Neither waits for anything.
 */
public final class WriteGuard {
    public final FollowerLocks followers;

    private final Protocol protocol;
    private final Supplier<Verdicts> verdicts;
    private final HeldReplies held;
    private final Backoff backoff;
    private final LongSupplier clock;
    private final WriteOrder order = new WriteOrder();

    private volatile WriteClasses classes = new WriteClasses();

    WriteGuard(Protocol protocol, Supplier<Verdicts> verdicts, HeldReplies held, Backoff backoff,
            LongSupplier clock, Log log) {
        this.followers = new FollowerLocks(protocol, clock, log);
        this.protocol = protocol;
        this.verdicts = verdicts;
        this.held = held;
        this.backoff = backoff;
        this.clock = clock;
    }

    public WriteClasses classes() {
        return classes;
    }

    /**
     * Whether every write may pass at once. The adapter then counts it in its class. It takes no
     * lock and allocates nothing.
     */
    public boolean isOpen() {
        return verdicts.get().isOpen && order.isEmpty() && followers.isEmpty();
    }

    /** The reason while this server refuses `client` writes, and otherwise null. */
    public String clientRefusal() {
        return verdicts.get().of(Verdicts.CLIENT).refusal;
    }

    /** A request has at least one batch, and at most one for each bucket. */
    public <B extends Batch> WriteDecision decide(
            List<B> batches, Function<B, WriteClass> classOf, long timeoutMillis) {
        long now = clock.getAsLong();
        long timeout = TimeUnit.MILLISECONDS.toNanos(timeoutMillis);
        Verdicts current = verdicts.get();
        BatchRefusal[] refusals = new BatchRefusal[batches.size()];
        List<WriteOrder.Gap> gaps = new ArrayList<>();
        Map<WriteClass, Long> tickets = new HashMap<>();
        boolean hasPassed = false;
        for (int index = 0; index < refusals.length; index++) {
            B batch = batches.get(index);
            WriteClass writeClass = classOf.apply(batch);
            ClassVerdict verdict = writeClass.isExempt()
                    ? ClassVerdict.ALLOW
                    : current.of(writeClass.name).in(batch.folder());
            BatchRefusal refusal = check(writeClass, verdict, batch, now);
            refusals[index] = refusal;
            if (refusal == null) {
                hasPassed = true;
                writeClass.countPassed(1, batch.bytes());
                order.onPassed(batch, now);
                if (verdict.rate > 0) {
                    tickets.put(writeClass, charge(writeClass, verdict.rate, batch, now));
                }
            } else {
                writeClass.countRefused(batch, refusal.isForLock(), now);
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
        HeldReplies.Condition condition = hasPassed || protocol.backsOff
                ? ReplyTiming.untilPaid(tickets)
                : ReplyTiming.untilWorthRetrying(
                        classOf.apply(batches.get(0)), batches, refusals, backoff, now);
        // The rest of the timeout is for the network and the server's queue.
        long deadline = now + timeout / 4 * 3;
        return new WriteDecision(refusals, gaps, condition, deadline, held, clock);
    }

    /** Takes the host's reply to a report. */
    void configure(Map<?, ?> settings) throws IOException {
        classes = classes.with(settings, protocol.tables);
        held.setCapacity(Json.member(settings, "max_held_replies", Number.class).intValue());
    }

    /** Forgets what no longer matters. */
    void removeExpired(long now) {
        order.removeExpired(now);
        backoff.removeExpired(now);
        followers.removeExpired(now);
        endPauses();
    }

    /** Notes which classes no lock holds up any more. */
    void endPauses() {
        classes.byName().forEach((name, writeClass) -> {
            ClassVerdict verdict = verdicts.get().of(name);
            if (verdict.refusal == null && verdict.lockedPeers.isEmpty() && followers.isEmpty()) {
                writeClass.endPause();
            }
        });
    }

    private BatchRefusal check(WriteClass writeClass, ClassVerdict verdict, Batch batch, long now) {
        if (verdict.refusal != null) {
            return BatchRefusal.lock(verdict.refusal);
        }
        String follower = writeClass.isExempt() ? null : lockedFollower(writeClass, verdict, batch);
        if (follower != null) {
            return BatchRefusal.follower(protocol, follower);
        }
        WriteOrder.Position position = order.onArrival(batch, now);
        if (position != WriteOrder.Position.IN_TURN) {
            return BatchRefusal.order(position == WriteOrder.Position.EARLY_AGAIN);
        }
        // A throttle must lose nothing, so a batch that would not be sent again is only delayed.
        if (verdict.rate > 0 && batch.isAcknowledged() && isFull(writeClass, verdict.rate, now)) {
            return BatchRefusal.rate(protocol, writeClass, verdict.rate);
        }
        return null;
    }

    /** What passes a full throttle waits for the backlog but adds none, or others would starve. */
    private long charge(WriteClass writeClass, long rate, Batch batch, long now) {
        boolean isFree = !batch.isAcknowledged() && isFull(writeClass, rate, now);
        return writeClass.throttle.charge(isFree ? 0 : batch.bytes(), rate, now);
    }

    private boolean isFull(WriteClass writeClass, long rate, long now) {
        return writeClass.throttle.isFull(rate, protocol.backlogSeconds, now);
    }

    /** Such a lock comes through the page, or from the follower itself. */
    private String lockedFollower(WriteClass writeClass, ClassVerdict verdict, Batch batch) {
        if (!verdict.lockedPeers.isEmpty()) {
            for (String follower : batch.followers()) {
                if (verdict.isLockedOn(follower)) {
                    return follower;
                }
            }
        }
        return followers.isEmpty() ? null : followers.refusing(writeClass.name, batch);
    }
}

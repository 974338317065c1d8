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
        Map<Throttle, Long> tickets = new HashMap<>();
        boolean hasPassed = false;
        for (int index = 0; index < refusals.length; index++) {
            B batch = batches.get(index);
            WriteClass writeClass = classOf.apply(batch);
            Rules rules = new Rules(current, writeClass, batch);
            BatchRefusal refusal = check(rules, batch, now);
            refusals[index] = refusal;
            if (refusal == null) {
                hasPassed = true;
                writeClass.countPassed(batch.table(), 1, batch.bytes());
                order.onPassed(batch, now);
                for (Throttle throttle : rules.throttles) {
                    tickets.put(throttle, charge(throttle, throttle.rate(current), batch, now));
                }
            } else {
                writeClass.countRefused(batch, refusal.isForLock(), now);
                if (rules.table != null) {
                    rules.table.noteRefusal();
                }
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
                : ReplyTiming.untilWorthRetrying(batches, refusals, backoff, now);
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

    private BatchRefusal check(Rules rules, Batch batch, long now) {
        WriteClass writeClass = rules.writeClass;
        ClassVerdict verdict = rules.verdict;
        if (verdict.refusal != null) {
            return BatchRefusal.lock(writeClass, verdict.refusal);
        }
        String follower = writeClass.isExempt() ? null : lockedFollower(writeClass, verdict, batch);
        if (follower != null) {
            return BatchRefusal.follower(protocol, writeClass, follower);
        }
        if (rules.table != null && rules.all.refuses(rules.table)) {
            return BatchRefusal.table(protocol, rules.table);
        }
        WriteOrder.Position position = order.onArrival(batch, now);
        if (position != WriteOrder.Position.IN_TURN) {
            return BatchRefusal.order(position == WriteOrder.Position.EARLY_AGAIN);
        }
        // A throttle must lose nothing, so a batch that would not be sent again is only delayed.
        for (Throttle throttle : rules.throttles) {
            long rate = throttle.rate(rules.all);
            if (batch.isAcknowledged() && throttle.isFull(rate, protocol.backlogSeconds, now)) {
                return BatchRefusal.rate(protocol, throttle, rate);
            }
        }
        return null;
    }

    /** What passes a full throttle waits for the backlog but adds none, or others would starve. */
    private long charge(Throttle throttle, long rate, Batch batch, long now) {
        boolean isFree =
                !batch.isAcknowledged() && throttle.isFull(rate, protocol.backlogSeconds, now);
        return throttle.charge(isFree ? 0 : batch.bytes(), rate, now);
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

    /** The verdicts that apply to one batch. */
    private static final class Rules {
        final Verdicts all;
        final WriteClass writeClass;
        final ClassVerdict verdict;

        /** Null if its table is not counted by itself. */
        final TableWrites table;

        /** Those that pace it: its class's, its table's, or both. */
        final List<Throttle> throttles = new ArrayList<>();

        Rules(Verdicts all, WriteClass writeClass, Batch batch) {
            this.all = all;
            this.writeClass = writeClass;
            this.verdict = writeClass.isExempt()
                    ? ClassVerdict.ALLOW
                    : all.of(writeClass.name).in(batch.folder());
            this.table = writeClass.table(batch.table());
            if (verdict.rate > 0) {
                throttles.add(writeClass.throttle);
            }
            if (table != null && all.rateOf(table) > 0) {
                throttles.add(table.throttle);
            }
        }
    }
}

package weir.agent.core;

import java.util.LinkedList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;

/**
 * Delayed replies. Stock clients retry a refusal at once, but wait for a reply as long as
 * it takes, so holding one back is what makes them back off.
 *
 * <p>Any thread may add one, and one thread sends them.
 */
final class HeldReplies {
    /** When a reply may go. It is asked on the sending thread, about the oldest replies first. */
    interface Condition {
        boolean isMet(Verdicts verdicts, long now);
    }

    private final Queue<Held> incoming = new ConcurrentLinkedQueue<>();
    private final List<Held> waiting = new LinkedList<>();
    private final AtomicInteger count = new AtomicInteger();
    private final LongAdder overflowed = new LongAdder();
    private final Runnable wakeSender;
    private final Log log;

    /** The host's default, until it has given its setting. */
    private volatile int capacity = 10_000;

    private volatile boolean hasFailed;

    HeldReplies(Runnable wakeSender, Log log) {
        this.wakeSender = wakeSender;
        this.log = log;
    }

    /** The reply is sent exactly once: at the deadline at the latest, and at once if it is full. */
    void hold(Runnable reply, Condition condition, long deadline) {
        Held held = new Held(reply, condition, deadline);
        int before = count.getAndIncrement();
        if (before >= capacity) {
            count.decrementAndGet();
            overflowed.increment();
            send(reply);
            return;
        }
        incoming.add(held);
        if (before == 0) {
            wakeSender.run();
        }
    }

    void sendDue(Verdicts verdicts, long now) {
        for (Held held = incoming.peek(); held != null; held = incoming.peek()) {
            waiting.add(held);
            incoming.remove();
        }
        waiting.removeIf(held -> {
            boolean isDue = now - held.deadline >= 0 || held.condition.isMet(verdicts, now);
            if (isDue) {
                count.decrementAndGet();
                send(held.reply);
            }
            return isDue;
        });
    }

    /** It runs the server's code, and one reply that fails must not take others with it. */
    void send(Runnable reply) {
        try {
            reply.run();
        } catch (Throwable e) {
            if (!hasFailed) {
                hasFailed = true;
                log.warn("The server failed to send the reply to a write request", e);
            }
        }
    }

    void setCapacity(int replies) {
        capacity = replies;
    }

    int size() {
        return count.get();
    }

    long overflowed() {
        return overflowed.sum();
    }

    private static final class Held {
        final Runnable reply;
        final Condition condition;
        final long deadline;

        Held(Runnable reply, Condition condition, long deadline) {
            this.reply = reply;
            this.condition = condition;
            this.deadline = deadline;
        }
    }
}

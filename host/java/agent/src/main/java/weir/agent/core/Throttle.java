package weir.agent.core;

import java.util.concurrent.TimeUnit;
import java.util.function.ToLongFunction;
import weir.internal.Pacer;

/**
 * Holds a class or a table to a rate, though a server cannot put off an append.
 *
 * <p>A batch is written at once, and its acknowledgement waits until the rate has paid for it. That
 * alone would let clients write all that they may have in flight, which can be minutes of the rate.
 * So while some seconds of it are unpaid, batches are refused. Where writers do not back off, those
 * refusals wait in turn for room.
 */
final class Throttle {
    /** How long refused writers get to take up the room that they were offered. */
    private static final long OFFER_PERIOD = TimeUnit.MILLISECONDS.toNanos(100);

    /** Of the class or the table. */
    final String name;

    private final ToLongFunction<Verdicts> rateIn;
    private final Pacer pacer = new Pacer();

    /** Only the thread that sends held replies uses these three. */
    private boolean hasOffer;

    private long offeredAt;
    private long offeredBytes;

    Throttle(String name, ToLongFunction<Verdicts> rateIn) {
        this.name = name;
        this.rateIn = rateIn;
    }

    /** The bytes a second, or 0 if these verdicts do not pace it. */
    long rate(Verdicts verdicts) {
        return rateIn.applyAsLong(verdicts);
    }

    boolean hasBacklog(Verdicts verdicts, long now) {
        long rate = rate(verdicts);
        return rate > 0 && pacer.backlog(rate, now) > 0;
    }

    boolean isFull(long rate, int seconds, long now) {
        return pacer.backlog(rate, now) / seconds >= rate;
    }

    /** Returns a ticket for {@link #isPaid}. */
    long charge(long bytes, long rate, long now) {
        return pacer.request(bytes, rate, now);
    }

    boolean isPaid(long ticket, long rate, long now) {
        return pacer.nanosUntil(ticket, rate, now) == 0;
    }

    /** Whether the writer of this many refused bytes should try again now. */
    boolean offerRoom(long bytes, long rate, long now) {
        if (!hasOffer || now - offeredAt >= OFFER_PERIOD) {
            hasOffer = true;
            offeredAt = now;
            offeredBytes = rate - Math.max(0, pacer.backlog(rate, now));
        }
        if (offeredBytes <= 0) {
            return false;
        }
        offeredBytes -= bytes;
        return true;
    }

    /** Forgets what is unpaid, once the throttle has ended. */
    void resetIfEnded(Verdicts verdicts) {
        if (rate(verdicts) == 0) {
            pacer.reset();
        }
    }
}

package weir;

import java.util.concurrent.TimeUnit;
import weir.internal.Pacer;

/**
 * The verdict on one class of writes. Keep it in a field, and share it among threads.
 *
 * <p>Use one of three calls for each write:
 *
 * <ul>
 *   <li>{@link #acquire} on a thread that may wait;
 *   <li>{@link #reserve} on an event loop;
 *   <li>{@link #check} where writes are never to be paced.
 * </ul>
 *
 * <p>While writes are allowed, each is a read of shared memory: no system call, lock or allocation.
 */
public final class WriteGate {
    /** How soon a waiting writer notices that the verdict has changed. */
    private static final long LONGEST_SLEEP_NANOS = TimeUnit.MILLISECONDS.toNanos(20);

    private final String writeClass;
    private final Pacer pacer = new Pacer();

    private volatile Slot slot = Slot.ALWAYS_ALLOW;

    /** Whether there was a check since the watcher last looked. The next check corrects a race. */
    private boolean asked;

    WriteGate(String writeClass) {
        this.writeClass = writeClass;
    }

    /**
     * Returns the class that this gate is for.
     *
     * @return the name that was given to {@link VerdictPage#gate}
     */
    public String writeClass() {
        return writeClass;
    }

    /**
     * Returns the present verdict. Only the first call after it changes allocates.
     *
     * @return a whole verdict, never parts of two
     */
    public Verdict verdict() {
        return allows() ? Verdict.ALLOW : slot.read();
    }

    /**
     * Passes unless writes are rejected. A throttle passes too.
     *
     * @throws RefusedException if writes are rejected
     */
    public void check() throws RefusedException {
        if (!allows()) {
            rate();
        }
    }

    /**
     * Waits until a write may go ahead. Under a throttle, all callers share its rate. A new verdict
     * applies to those who are waiting too.
     *
     * @param bytes the size of the write
     * @throws RefusedException if writes are rejected, now or during the wait
     * @throws InterruptedException if the thread is interrupted during the wait
     */
    public void acquire(long bytes) throws RefusedException, InterruptedException {
        long rate = allows() ? 0 : rate();
        if (rate == 0) {
            return;
        }
        long ticket = pacer.request(Math.max(bytes, 0), rate, System.nanoTime());
        for (; rate != 0; rate = rate()) {
            long wait = pacer.nanosUntil(ticket, rate, System.nanoTime());
            if (wait == 0) {
                return;
            }
            try {
                TimeUnit.NANOSECONDS.sleep(Math.min(wait, LONGEST_SLEEP_NANOS));
            } catch (InterruptedException e) {
                pacer.withdraw(ticket, bytes);
                throw e;
            }
        }
    }

    /**
     * Counts a write against the throttle, and leaves the waiting to the caller. After a wait, call
     * {@link #check}. The bytes count whether or not they are then written.
     *
     * @param bytes the size of the write
     * @return how many nanoseconds to put the write off: 0 unless there is a throttle
     * @throws RefusedException if writes are rejected
     */
    public long reserve(long bytes) throws RefusedException {
        long rate = allows() ? 0 : rate();
        if (rate == 0) {
            return 0;
        }
        long now = System.nanoTime();
        return pacer.nanosUntil(pacer.request(Math.max(bytes, 0), rate, now), rate, now);
    }

    /** The rate of a throttle, or 0 for allow. */
    private long rate() throws RefusedException {
        Verdict verdict = slot.read();
        if (verdict.kind() == Verdict.Kind.REJECT) {
            throw verdict.refusal();
        }
        return verdict.bytesPerSecond();
    }

    private boolean allows() {
        // Tested first, so that threads do not fight over the cache line.
        if (!asked) {
            asked = true;
        }
        return slot.allows();
    }

    /** For the watcher. Returns whether anybody has asked since the last call. */
    boolean follow(Slot next) {
        boolean wasAsked = asked;
        asked = false;
        slot = next;
        if (next.read().kind() != Verdict.Kind.THROTTLE) {
            pacer.reset();
        }
        return wasAsked;
    }
}

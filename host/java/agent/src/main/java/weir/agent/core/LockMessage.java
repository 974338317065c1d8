package weir.agent.core;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * What a locked server tells the leaders that it follows.
 *
 * <p>It is UTF-8. Each line has a class and the buckets that are refused for it, with spaces
 * between, or {@code *} for all of them. A class with no line follows `client`. An empty message
 * says that the last one still holds. Agents of different releases exchange it during a rolling
 * restart, so the form must not change.
 */
public final class LockMessage {
    static final String ALL = "*";

    /** A longer list of buckets becomes {@link #ALL}. */
    static final int MAX_BYTES = 256 * 1024;

    /** How soon a bucket that is new to a locked folder is named. */
    private static final long LIFETIME = TimeUnit.MILLISECONDS.toNanos(500);

    /** A message above this size is not sent with every fetch, since that would slow them all. */
    private static final int SMALL_BYTES = 1024;

    private static final long RESEND_PERIOD = TimeUnit.MILLISECONDS.toNanos(100);
    private static final byte[] UNCHANGED = {};

    /** A thread fetches from one leader. */
    private final ThreadLocal<Long> sentAt = new ThreadLocal<>();

    private final Supplier<Verdicts> verdicts;
    private final LongSupplier clock;

    private Verdicts madeFrom;
    private long madeAt;
    private byte[] message;

    LockMessage(Supplier<Verdicts> verdicts, LongSupplier clock) {
        this.verdicts = verdicts;
        this.clock = clock;
    }

    /**
     * Null while nothing is refused, which it finds with no lock.
     *
     * @param folders gives the folder of each bucket that this server follows
     */
    public byte[] current(Supplier<Map<String, String>> folders) {
        Verdicts current = verdicts.get();
        if (!current.refusesAny) {
            return null;
        }
        byte[] whole = cached(current, folders);
        long now = clock.getAsLong();
        Long last = sentAt.get();
        if (whole.length > SMALL_BYTES && last != null && now - last < RESEND_PERIOD) {
            return UNCHANGED;
        }
        sentAt.set(now);
        return whole;
    }

    private synchronized byte[] cached(Verdicts current, Supplier<Map<String, String>> folders) {
        long now = clock.getAsLong();
        if (current != madeFrom || now - madeAt >= LIFETIME) {
            boolean isByFolder = current.classes.values().stream().anyMatch(it -> it.hasFolders());
            message = write(current, isByFolder ? folders.get() : null);
            if (message.length > MAX_BYTES) {
                message = write(current, null);
            }
            madeFrom = current;
            madeAt = now;
        }
        return message;
    }

    /** With no folders, a class that is refused anywhere is refused for all buckets. */
    private static byte[] write(Verdicts verdicts, Map<String, String> folders) {
        String forClient = refused(verdicts.of(Verdicts.CLIENT), folders);
        StringBuilder text = new StringBuilder(Verdicts.CLIENT + forClient + "\n");
        verdicts.classes.forEach((name, verdict) -> {
            String buckets = refused(verdict, folders);
            if (!buckets.equals(forClient)) {
                text.append(name).append(buckets).append('\n');
            }
        });
        return text.toString().getBytes(StandardCharsets.UTF_8);
    }

    private static String refused(ClassVerdict verdict, Map<String, String> folders) {
        if (verdict.refusal == null) {
            return "";
        }
        if (folders == null || !verdict.hasFolders()) {
            return " " + ALL;
        }
        StringBuilder buckets = new StringBuilder();
        folders.forEach((bucket, folder) -> {
            if (verdict.in(folder).refusal != null) {
                buckets.append(' ').append(bucket);
            }
        });
        return buckets.toString();
    }
}

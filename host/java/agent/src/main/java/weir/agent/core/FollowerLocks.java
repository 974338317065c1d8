package weir.agent.core;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;

/**
 * The locks that followers have told this leader of, each in its own fetches. {@link LockMessage}
 * makes what they send.
 *
 * <p>A lock ends with the first fetch that has no message, and expires when the fetches stop.
 */
public final class FollowerLocks {
    /** About as long as a cluster takes to give up on a server that has died. */
    private static final long TIMEOUT = TimeUnit.SECONDS.toNanos(8);

    /** A cluster with no access control lets anybody send these, so there must be bounds. */
    private static final int MAX_FOLLOWERS = 64;

    private static final long MAX_FETCH_WAIT_MILLIS = 30_000;

    private final Map<String, Lock> locks = new ConcurrentHashMap<>();
    private final Protocol protocol;
    private final LongSupplier clock;
    private final Log log;

    FollowerLocks(Protocol protocol, LongSupplier clock, Log log) {
        this.protocol = protocol;
        this.clock = clock;
        this.log = log;
    }

    public boolean isEmpty() {
        return locks.isEmpty();
    }

    /**
     * Takes a fetch that the server has authorized.
     *
     * @param message null if it has none
     * @param waitMillis how long the server may keep the fetch, and so put off the next one
     */
    public void onFetch(String follower, byte[] message, long waitMillis) {
        if (message == null) {
            if (locks.remove(follower) != null) {
                log.info(name(follower) + " is no longer locked");
            }
            return;
        }
        Lock known = locks.get(follower);
        boolean isSame =
                known != null && (message.length == 0 || Arrays.equals(known.message, message));
        if (known == null && (message.length == 0 || locks.size() >= MAX_FOLLOWERS)
                || message.length > LockMessage.MAX_BYTES) {
            return;
        }
        long wait = TimeUnit.MILLISECONDS.toNanos(Math.min(waitMillis, MAX_FETCH_WAIT_MILLIS));
        long expiresAt = clock.getAsLong() + Math.max(wait, 0) + TIMEOUT;
        Lock lock = isSame
                ? new Lock(known.message, known.buckets, expiresAt)
                : new Lock(message, Verdicts.lines(new String(message, UTF_8)), expiresAt);
        if (locks.put(follower, lock) == null) {
            log.warn(name(follower) + " has locked its disk, so writes to the " + protocol.bucket
                    + "s that have a replica on that disk are refused");
        }
    }

    /** The first of the batch's followers that refuses it, or null. */
    String refusing(String writeClass, Batch batch) {
        for (String follower : batch.followers()) {
            Lock lock = locks.get(follower);
            if (lock != null && lock.covers(writeClass, batch.bucket())) {
                return follower;
            }
        }
        return null;
    }

    List<String> ids() {
        return List.copyOf(locks.keySet());
    }

    void removeExpired(long now) {
        locks.forEach((follower, lock) -> {
            if (now - lock.expiresAt >= 0 && locks.remove(follower, lock)) {
                log.warn(name(follower) + " has stopped fetching, so its lock has expired");
            }
        });
    }

    private String name(String follower) {
        return "The follower on " + protocol.server + " " + follower;
    }

    private static final class Lock {
        final byte[] message;
        final Map<String, Set<String>> buckets;
        final long expiresAt;

        Lock(byte[] message, Map<String, Set<String>> buckets, long expiresAt) {
            this.message = message;
            this.buckets = buckets;
            this.expiresAt = expiresAt;
        }

        boolean covers(String writeClass, String bucket) {
            Set<String> refused = Verdicts.lineOf(writeClass, buckets);
            return refused.contains(LockMessage.ALL) || refused.contains(bucket);
        }
    }
}

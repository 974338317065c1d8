package weir.agent.core;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What Kafka needs of the core: folders, locks that followers send, and its clients. */
class KafkaWritesTest {
    private static final Map<String, String> FOLDERS = Map.of("a-0", "/full", "b-0", "/open");

    private final Simulation leader = new Simulation(Simulation.KAFKA);
    private final Simulation follower = new Simulation(Simulation.KAFKA);
    private final LockMessage message =
            new LockMessage(() -> follower.verdicts, () -> follower.now);

    @Test
    void aFolderHasItsOwnVerdictAndAnUnknownOneTheStrictest() {
        leader.publish(Map.of("client", lockedButFor("/open", 0)));
        assertEquals(0, leader.send(new Records("a-0")).waitedMillis, "a refusal is not held");
        assertTrue(leader.send(new Records("a-0")).isRefused());
        assertFalse(leader.send(new Records("b-0")).isRefused());
        assertTrue(leader.send(new Records("unknown-0")).isRefused());

        leader.publish(Map.of("client", lockedButFor("/open/../open/", 100)));
        Simulation.Request paced = leader.send(new Records("b-0"));
        leader.advance(1000);
        assertEquals(900, paced.waitedMillis, 5);
        assertEquals("7d242b31", ClassVerdict.idOf("/data/./1/"), "the host has the same id");
    }

    @Test
    void aFollowersLockCoversItsClassesAndFoldersAndExpires() throws IOException {
        assertNull(message.current(() -> FOLDERS));
        follower.publish(Map.of("client", lockedButFor("/open", 0), "vip", ClassVerdict.ALLOW));
        byte[] sent = message.current(() -> FOLDERS);
        assertEquals("client a-0\nvip\n", new String(sent, StandardCharsets.UTF_8));

        leader.guard.configure(Map.of("max_held_replies", 10, "exempt_topics", List.of("log"),
                "classes", List.of(Map.of("name", "vip", "topics", List.of("pay")))));
        leader.guard.followers.onFetch("2", sent, 500);
        assertTrue(leader.send(new Records("a-0")).refusals.get(0).contains("broker 2 stores"));
        assertFalse(leader.send(new Records("b-0")).isRefused());
        for (String topic : List.of("pay", "log")) {
            leader.table = topic;
            assertFalse(leader.send(new Records("a-0")).isRefused());
        }
        leader.table = null;
        leader.advance(8495);
        assertEquals(8495, leader.writeClass().pausedNanos(leader.now) / Simulation.MILLI);
        leader.advance(5);
        assertTrue(leader.guard.isOpen());
        assertEquals(0, leader.writeClass().pausedNanos(leader.now));
    }

    @Test
    void locksAndTheirMessagesAreBounded() {
        Map<String, String> many = new TreeMap<>();
        for (int partition = 0; partition < 50_000; partition++) {
            many.put("topic-" + partition, "/full");
            leader.guard.followers.onFetch("" + partition, new byte[] {-1, ' ', '\n', '\n'}, -1);
        }
        assertEquals(64, leader.guard.followers.ids().size());
        follower.publish(Map.of("client", lockedButFor("/open", 0)));
        assertEquals("client *\n", new String(message.current(() -> many), StandardCharsets.UTF_8));
    }

    @Test
    void aLongMessageIsSentTenTimesASecondAndHoldsInBetween() {
        Map<String, String> many = new TreeMap<>(FOLDERS);
        IntStream.range(0, 1000).forEach(partition -> many.put("topic-" + partition, "/full"));
        follower.publish(Map.of("client", lockedButFor("/open", 0)));
        int whole = 0;
        for (int fetch = 0; fetch < 200; fetch++) {
            byte[] sent = message.current(() -> many);
            whole += sent.length > 0 ? 1 : 0;
            leader.guard.followers.onFetch("2", sent, 500);
            assertTrue(leader.send(new Records("a-0")).isRefused());
            follower.advance(5);
        }
        assertEquals(10, whole);
    }

    @Test
    void aPauseEndsWhenNobodyIsRefusedThoughAnIdleFolderStaysLocked() {
        leader.publish(Map.of("client", lockedButFor("/open", 0)));
        leader.send(new Records("a-0"));
        leader.advance(30_000);
        assertEquals(0, leader.writeClass().pausedNanos(leader.now));
    }

    @Test
    void orderGoesByRecordsWithinOneEpochAlsoWhenBatchesAreCutAnew() {
        leader.publish("full", 0);
        leader.send(new Records("a-0").numbered(1, 0, 10));
        leader.publish(null, 0);
        assertTrue(leader.send(new Records("a-0").numbered(1, 10, 5)).isRefused());
        assertFalse(leader.send(new Records("a-0").numbered(2, 10, 5)).isRefused());
        for (int[] batch : new int[][] {{0, 10}, {0, 4}, {4, 8}, {12, 3}}) {
            Records next = new Records("a-0").numbered(1, batch[0], batch[1]);
            assertFalse(leader.send(next).isRefused());
        }
        assertTrue(leader.send(new Records("a-0").numbered(1, 16, 5)).isRefused());
    }

    @Test
    void aThrottleDropsNothingThatHasNoAcksAndALockCountsWhatItDrops() {
        Records noAcks = new Records("a-0");
        noAcks.isAcknowledged = false;
        leader.publish(null, 10);
        for (int request = 0; request < 10; request++) {
            assertFalse(leader.send(noAcks).isRefused());
        }
        assertTrue(leader.send(new Records("a-0")).isRefused());
        leader.advance(7000);
        assertFalse(leader.send(new Records("a-0")).isRefused(), "only the first was charged");
        leader.publish("full", 0);
        assertTrue(leader.send(noAcks).isRefused());
        assertEquals(1, leader.writeClass().counts().get("dropped_writes"));
    }

    private static ClassVerdict lockedButFor(String folder, long rate) {
        return new ClassVerdict("full", 0, Set.of(), Map.of(ClassVerdict.idOf(folder), rate));
    }

    /** 100 bytes for a partition that broker 2 follows. */
    private static final class Records implements Batch {
        private final String partition;

        private boolean isAcknowledged = true;
        private long writerId = NO_WRITER;
        private long epoch;
        private int sequence;
        private int count;

        Records(String partition) {
            this.partition = partition;
        }

        Records numbered(long inEpoch, int first, int records) {
            writerId = 1;
            epoch = inEpoch;
            sequence = first;
            count = records;
            return this;
        }

        @Override
        public String bucket() {
            return partition;
        }

        @Override
        public int bytes() {
            return 100;
        }

        @Override
        public long writerId() {
            return writerId;
        }

        @Override
        public long epoch() {
            return epoch;
        }

        @Override
        public int sequence() {
            return sequence;
        }

        @Override
        public int sequenceStep() {
            return count;
        }

        @Override
        public Iterable<String> followers() {
            return List.of("2");
        }

        @Override
        public String folder() {
            return FOLDERS.getOrDefault(partition, "/other");
        }

        @Override
        public boolean isAcknowledged() {
            return isAcknowledged;
        }
    }
}

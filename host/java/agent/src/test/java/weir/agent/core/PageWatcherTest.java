package weir.agent.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.zip.CRC32;
import org.junit.jupiter.api.Test;

/** The offsets are those of docs/formats.md. */
class PageWatcherTest {
    private static final long SECOND = 1_000_000_000L;
    private static final long WALL = 1_800_000_000_000L;

    private final RecordingLog log = new RecordingLog();
    private final PageWatcher watcher = new PageWatcher(300 * SECOND, log);

    /** Each slot is a name, and then a rejection's message or null. */
    private static ByteBuffer page(long heartbeat, String... slots) {
        ByteBuffer page = ByteBuffer.allocate(69_696).order(ByteOrder.LITTLE_ENDIAN);
        page.put("WEIRPAGE".getBytes(UTF_8)).putInt(1).putLong(16, heartbeat);
        for (int index = 0; index < slots.length / 2; index++) {
            int slot = 64 + 2176 * index;
            page.position(slot + 8).put(slots[2 * index].getBytes(UTF_8));
            if (slots[2 * index + 1] != null) {
                byte[] message = slots[2 * index + 1].getBytes(UTF_8);
                page.put(slot, (byte) 2).put(slot + 44, (byte) 2);
                page.putShort(slot + 46, (short) message.length).position(slot + 56).put(message);
                CRC32 checksum = new CRC32();
                checksum.update(page.array(), slot + 44, 12 + message.length);
                page.putInt(slot + 40, (int) checksum.getValue());
            }
        }
        return page.clear();
    }

    private String refusal() {
        return watcher.verdicts().of("client").refusal;
    }

    @Test
    void theLastVerdictsHoldThroughSilenceAndDamageUntilTheyExpire() throws IOException {
        watcher.onUnreadable("no file", 0);
        watcher.onUnreadable("no file", SECOND);
        assertEquals(List.of("absent", "no file"), List.of(watcher.stateName(), watcher.problem()));

        ByteBuffer locked = page(WALL, "client", "full", ".admission", "");
        watcher.onPage(locked, 10 * SECOND, WALL);
        watcher.onPage(locked, 15 * SECOND, WALL - 99_000);
        watcher.onUnreadable("it is damaged", 309 * SECOND);
        assertEquals(List.of("stale", "full"), List.of(watcher.stateName(), refusal()));
        assertTrue(watcher.verdicts().requiresAdmission);

        watcher.onUnreadable("it is damaged", 310 * SECOND);
        assertNull(refusal());
        assertFalse(watcher.verdicts().requiresAdmission);

        watcher.onPage(page(WALL - 1, "client", "still full"), 400 * SECOND, WALL);
        assertEquals(List.of("live", "still full"), List.of(watcher.stateName(), refusal()));
        assertEquals(5, log.lines.size(), log.lines.toString());
    }

    @Test
    void aPageThatWasLeftLongAgoIsNotFollowed() throws IOException {
        watcher.onPage(page(WALL - 300_000, "client", "full"), 0, WALL);
        assertEquals("expired", watcher.stateName());
        assertNull(refusal());
    }

    @Test
    void aClassWithNoSlotOrNoLineFollowsClient() throws IOException {
        Verdicts verdicts = Verdicts.parse(page(0, "client", "full", "bulk", null, "vip", null,
                ".followers", "client 2 5\nvip\n", ".later", "x"));
        assertEquals(Set.of("client", "bulk", "vip"), verdicts.classes.keySet());
        assertEquals("full", verdicts.of("new").refusal);
        assertEquals(Set.of("2", "5"), verdicts.of("bulk").lockedPeers);
        assertTrue(verdicts.of("vip").isOpen);
    }

    @Test
    void damageNeverMakesUpARefusal() {
        Random random = new Random(1);
        for (int trial = 0; trial < 2000; trial++) {
            ByteBuffer page = page(0, "client", null, ".followers", null);
            byte[] noise = new byte[1 + random.nextInt(100)];
            random.nextBytes(noise);
            page.position(random.nextInt(2400)).put(noise).clear();
            try {
                assertTrue(Verdicts.parse(page).of("client").isOpen);
            } catch (IOException e) {
                assertTrue(e.getMessage().startsWith("it "), e.getMessage());
            }
        }
        ByteBuffer wrongState = page(0, "client", null).put(64, (byte) 2);
        assertThrows(IOException.class, () -> Verdicts.parse(wrongState));
    }
}

package weir.internal;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class PacerTest {
    private static final long SECOND = 1_000_000_000L;

    private final Pacer pacer = new Pacer();

    @Test
    void writersShareTheRateAfterASmallBurst() {
        assertEquals(0, wait(100, 1000, 0));
        assertEquals(SECOND / 2, wait(500, 1000, 0));
        assertEquals(SECOND, wait(500, 1000, 0));
        assertEquals(750, pacer.backlog(1000, SECOND / 4));
        pacer.reset();
        assertEquals(0, wait(100, 1000, 0));
    }

    @Test
    void idleTimeIsNotSavedUp() {
        wait(100, 1000, -5 * SECOND);
        assertEquals(SECOND, wait(1100, 1000, 3600 * SECOND));
    }

    @Test
    void aNewRateAppliesToThoseWhoWait() {
        long ticket = pacer.request(1_000_001, 10, 0);
        assertEquals(100_000 * SECOND, pacer.nanosUntil(ticket, 10, 0));
        assertEquals(SECOND, pacer.nanosUntil(ticket, 1_000_000, 0));
    }

    @Test
    void nobodyWaitsForAWriterWhoHasLeft() {
        pacer.withdraw(pacer.request(8000, 1000, 0), 8000);
        assertEquals(SECOND, wait(1000, 1000, 0));
    }

    @Test
    void aSlowRateStillAddsUp() {
        long ticket = pacer.request(3, 1, 0);
        long millis = 0;
        while (millis < 10_000 && pacer.nanosUntil(ticket, 1, millis * 1_000_000) > 0) {
            millis += 7;
        }
        assertEquals(2905, millis);
    }

    @Test
    void hugeSizesAndRatesDoNotOverflow() {
        for (int write = 0; write < 10; write++) {
            assertEquals(Long.MAX_VALUE, wait(Long.MAX_VALUE, 1, 0));
        }
        for (int second = 1; second < 20; second++) {
            assertEquals(0, wait(Long.MAX_VALUE, Long.MAX_VALUE, second * SECOND) / SECOND);
        }
    }

    private long wait(long bytes, long rate, long now) {
        return pacer.nanosUntil(pacer.request(bytes, rate, now), rate, now);
    }
}

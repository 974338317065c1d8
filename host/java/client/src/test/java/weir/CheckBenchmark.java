package weir;

import java.nio.file.Path;
import java.util.Arrays;

/**
 * Times the write check against a volatile read, in the same loop. Prints the median nanoseconds of
 * each, as {@code VOLATILE CHECK}.
 */
public final class CheckBenchmark {
    private static final int CALLS = 2_000_000;
    private static final int WARM_UP_ROUNDS = 300;
    private static final int ROUNDS = 301;

    private CheckBenchmark() {}

    /** What a server would write in place of Weir: a flag that a thread of its own keeps. */
    private static final class Flag {
        private volatile boolean locked;

        void check() throws RefusedException {
            if (locked) {
                throw Verdict.ALLOW.refusal();
            }
        }
    }

    public static void main(String[] args) throws RefusedException {
        try (VerdictPage page = VerdictPage.open(Path.of(args[0]))) {
            WriteGate gate = page.gate("client");
            Flag flag = new Flag();
            long[] flagNanos = new long[ROUNDS];
            long[] gateNanos = new long[ROUNDS];
            for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
                long start = System.nanoTime();
                checkMany(flag);
                long between = System.nanoTime();
                checkMany(gate);
                flagNanos[Math.max(round, 0)] = between - start;
                gateNanos[Math.max(round, 0)] = System.nanoTime() - between;
            }
            if (page.state() != VerdictPage.State.LIVE) {
                throw new IllegalStateException("the page is " + page.state());
            }
            System.out.println(perCall(flagNanos) + " " + perCall(gateNanos));
        }
    }

    private static void checkMany(Flag flag) throws RefusedException {
        for (int call = 0; call < CALLS; call++) {
            flag.check();
        }
    }

    private static void checkMany(WriteGate gate) throws RefusedException {
        for (int call = 0; call < CALLS; call++) {
            gate.check();
        }
    }

    private static double perCall(long[] nanos) {
        Arrays.sort(nanos);
        return (double) nanos[nanos.length / 2] / CALLS;
    }
}

package weir;

import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import weir.internal.PageLayout;
import weir.internal.PageRecord;

/**
 * One class's part of the page: a state byte, a name, and two records that the host writes in turn.
 * docs/formats.md has the layout.
 */
final class Slot {
    /** Used while there is no verdict to follow. */
    static final Slot ALWAYS_ALLOW = new Slot(ByteBuffer.allocateDirect(PageLayout.SLOT_BYTES));

    /** A retry needs the host to publish twice during one copy, so this many mean damage. */
    private static final int ATTEMPTS = 1000;

    private static final Verdict UNREADABLE =
            new Verdict(Verdict.Kind.REJECT, 0, "Weir refuses writes; its reason is unreadable");

    private final ByteBuffer memory;

    /** The last record decoded, so that a verdict is allocated once and not for each check. */
    private volatile Decoded last;

    Slot(ByteBuffer memory) {
        this.memory = memory.asReadOnlyBuffer().order(ByteOrder.LITTLE_ENDIAN);
    }

    boolean allows() {
        return memory.get(0) == 0;
    }

    boolean isNamed(String name) {
        return PageLayout.name(memory).equals(name);
    }

    /** Never waits for the host, which may have died in the middle of a write. */
    Verdict read() {
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            int state = state();
            if (state == 0) {
                return Verdict.ALLOW;
            }
            int offset = PageRecord.offsetOf(state);
            Decoded seen = last;
            if (seen == null || seen.record.head != memory.getLong(offset)) {
                PageRecord record = PageRecord.copy(memory, offset);
                seen = record == null ? null : new Decoded(record);
            }
            if (seen != null && seen.record.kind == PageRecord.kindOf(state) && state() == state) {
                if (seen != last) {
                    last = seen;
                }
                return seen.verdict;
            }
            Thread.onSpinWait();
        }
        // The state byte cannot be torn, so it alone decides between refusing and not.
        return PageRecord.kindOf(state()) > PageRecord.THROTTLE ? UNREADABLE : Verdict.ALLOW;
    }

    private int state() {
        VarHandle.acquireFence();
        int state = memory.get(0);
        VarHandle.acquireFence();
        return state;
    }

    private static final class Decoded {
        final PageRecord record;
        final Verdict verdict;

        Decoded(PageRecord record) {
            this.record = record;
            this.verdict = record.kind == PageRecord.THROTTLE
                    ? new Verdict(Verdict.Kind.THROTTLE, record.bytesPerSecond, "")
                    : new Verdict(Verdict.Kind.REJECT, 0, record.message);
        }
    }
}

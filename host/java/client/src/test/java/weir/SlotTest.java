package weir;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.ByteBuffer;
import org.junit.jupiter.api.Test;
import weir.internal.PageLayout;

class SlotTest {
    @Test
    void aDamagedRejectionStillRejects() {
        ByteBuffer memory = ByteBuffer.allocateDirect(PageLayout.SLOT_BYTES).put(0, (byte) 2);
        assertEquals(Verdict.Kind.REJECT, new Slot(memory.putShort(46, (short) -1)).read().kind());
    }
}

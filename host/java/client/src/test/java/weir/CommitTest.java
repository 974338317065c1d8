package weir;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import org.junit.jupiter.api.Test;

class CommitTest {
    @Test
    void framedIsSentOnlyIfItWasAskedFor() {
        assertNull(Commit.atomic("kraft").toJson().get("framed"));
        assertEquals(true, Commit.atomic("kraft").framed().toJson().get("framed"));
    }
}

package weir.internal;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** Where everything is in the verdict page. docs/formats.md has the layout. */
public final class PageLayout {
    public static final int SLOTS = 32;
    public static final int SLOT_BYTES = 2176;

    private static final int HEADER_BYTES = 64;

    public static final int BYTES = HEADER_BYTES + SLOTS * SLOT_BYTES;

    private static final long MAGIC = 0x4547415052494557L;
    private static final int FORMAT = 1;
    private static final int FORMAT_AT = 8;
    private static final int HEARTBEAT_AT = 16;
    private static final int ID_AT = 24;
    private static final int NAME_AT = 8;
    private static final int NAME_BYTES = 32;

    private PageLayout() {}

    /** Here and below, a buffer must be little-endian. */
    public static void checkHeader(ByteBuffer page) throws IOException {
        if (page.getLong(0) != MAGIC) {
            throw new IOException("it is not a verdict page");
        }
        if (page.getInt(FORMAT_AT) != FORMAT) {
            throw new IOException(
                    "it has format " + page.getInt(FORMAT_AT) + ": upgrade this jar");
        }
    }

    /** The host's wall clock at its last beat, in milliseconds. */
    public static long heartbeat(ByteBuffer page) {
        return page.getLong(HEARTBEAT_AT);
    }

    public static long id(ByteBuffer page) {
        return page.getLong(ID_AT);
    }

    public static ByteBuffer slot(ByteBuffer page, int index) {
        ByteBuffer from = page.duplicate().position(HEADER_BYTES + index * SLOT_BYTES);
        return from.slice().limit(SLOT_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** Empty for a free slot. */
    public static String name(ByteBuffer slot) {
        byte[] name = new byte[NAME_BYTES];
        slot.duplicate().position(NAME_AT).get(name);
        int length = 0;
        while (length < NAME_BYTES && name[length] != 0) {
            length++;
        }
        return new String(name, 0, length, StandardCharsets.UTF_8);
    }
}

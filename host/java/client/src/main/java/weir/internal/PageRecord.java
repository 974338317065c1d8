package weir.internal;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.zip.CRC32;

/** A throttle or a rejection, copied from one of the two records of a slot. */
public final class PageRecord {
    public static final int THROTTLE = 1;

    private static final int KIND_MASK = 3;
    private static final int SECOND_RECORD = 4;
    private static final int FIRST_RECORD_AT = 40;
    private static final int BYTES = 1040;

    private static final int KIND_AT = 4;
    private static final int MESSAGE_LENGTH_AT = 6;
    private static final int RATE_AT = 8;
    private static final int MESSAGE_AT = 16;

    /** The first eight bytes: the checksum, kind and length. */
    public final long head;

    public final int kind;
    public final long bytesPerSecond;
    public final String message;

    private PageRecord(ByteBuffer copy, int messageLength) {
        long rate = copy.getLong(RATE_AT);
        this.head = copy.getLong(0);
        this.kind = copy.get(KIND_AT);
        this.bytesPerSecond = rate < 0 ? Long.MAX_VALUE : rate;
        this.message = new String(copy.array(), MESSAGE_AT, messageLength, StandardCharsets.UTF_8);
    }

    /** The kind of verdict that a slot's state byte gives. */
    public static int kindOf(int state) {
        return state & KIND_MASK;
    }

    /** Where in its slot the record is that a state byte points at. */
    public static int offsetOf(int state) {
        return FIRST_RECORD_AT + ((state & SECOND_RECORD) == 0 ? 0 : BYTES);
    }

    /** Returns null unless the checksum shows that the copy is of one whole record. */
    public static PageRecord copy(ByteBuffer slot, int offset) {
        byte[] bytes = new byte[BYTES];
        slot.duplicate().position(offset).get(bytes);
        ByteBuffer copy = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        int length = Short.toUnsignedInt(copy.getShort(MESSAGE_LENGTH_AT));
        if (MESSAGE_AT + length > BYTES) {
            return null;
        }
        CRC32 checksum = new CRC32();
        checksum.update(bytes, KIND_AT, MESSAGE_AT + length - KIND_AT);
        return (int) checksum.getValue() == copy.getInt(0) ? new PageRecord(copy, length) : null;
    }
}

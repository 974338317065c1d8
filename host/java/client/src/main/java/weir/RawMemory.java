package weir;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.nio.Buffer;
import java.nio.ByteBuffer;

/**
 * Reads one byte by its address, with {@code sun.misc.Unsafe}. A ByteBuffer loads five fields of
 * its own first, which is most of the cost of a write check.
 *
 * <p>From Java 24 that class prints a warning, so there the buffer is used. So it is with {@code
 * -Dweir.unsafe=false}, and where the class is missing.
 */
final class RawMemory {
    private static final int FIRST_JAVA_THAT_WARNS = 24;

    private static final MethodHandle GET_BYTE;
    private static final MethodHandle ADDRESS_OF;

    static {
        MethodHandle getByte = null;
        MethodHandle addressOf = null;
        if (Runtime.version().feature() < FIRST_JAVA_THAT_WARNS
                && !"false".equals(System.getProperty("weir.unsafe"))) {
            try {
                Class<?> type = Class.forName("sun.misc.Unsafe");
                Field instance = type.getDeclaredField("theUnsafe");
                instance.setAccessible(true);
                Object unsafe = instance.get(null);
                Object offset = type.getMethod("objectFieldOffset", Field.class)
                        .invoke(unsafe, Buffer.class.getDeclaredField("address"));
                MethodHandles.Lookup lookup = MethodHandles.publicLookup();
                MethodHandle getLong = lookup.bind(unsafe, "getLong",
                        MethodType.methodType(long.class, Object.class, long.class));
                addressOf = MethodHandles.insertArguments(getLong, 1, offset);
                getByte = lookup.bind(
                        unsafe, "getByte", MethodType.methodType(byte.class, long.class));
            } catch (ReflectiveOperationException | RuntimeException e) {
                getByte = null;
            }
        }
        GET_BYTE = getByte;
        ADDRESS_OF = addressOf;
    }

    private RawMemory() {}

    static boolean isAvailable() {
        return GET_BYTE != null;
    }

    /** Where a direct buffer starts, or 0 if addresses are not available. */
    static long addressOf(ByteBuffer direct) {
        try {
            return isAvailable() ? (long) ADDRESS_OF.invokeExact((Object) direct) : 0;
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** The caller must keep the buffer reachable, or the memory may be gone. */
    static byte get(long address) {
        try {
            return (byte) GET_BYTE.invokeExact(address);
        } catch (RuntimeException | Error e) {
            throw e;
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}

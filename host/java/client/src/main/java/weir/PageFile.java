package weir;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import weir.internal.PageLayout;

/** One mapping of the page, read-only. docs/formats.md has the layout. */
final class PageFile {
    /**
     * Each file is mapped once. A damaged page is opened again at every poll, and only a garbage
     * collection unmaps, so a new mapping each time could use up the process's limit of mappings.
     * Each file that has stood at the path costs 68 KiB, and a restart of Weir reuses the file.
     */
    private static final Map<Object, ByteBuffer> MAPPINGS = new HashMap<>();

    private final Object identity;
    private final FileChannel channel;
    private final ByteBuffer memory;
    private final Slot[] slots = new Slot[PageLayout.SLOTS];
    private FileLock presence;

    private PageFile(Object identity, FileChannel channel) throws IOException {
        this.identity = identity;
        this.channel = channel;
        if (channel.size() < PageLayout.BYTES) {
            throw new IOException("it is too short for a verdict page");
        }
        synchronized (MAPPINGS) {
            // A mapped file's inode is not reused, so its identity stays its own.
            if (!MAPPINGS.containsKey(identity)) {
                MAPPINGS.put(
                        identity, channel.map(FileChannel.MapMode.READ_ONLY, 0, PageLayout.BYTES));
            }
            memory = MAPPINGS.get(identity).duplicate().order(ByteOrder.LITTLE_ENDIAN);
        }
        PageLayout.checkHeader(memory);
        for (int index = 0; index < slots.length; index++) {
            slots[index] = new Slot(PageLayout.slot(memory, index));
        }
    }

    static PageFile open(Path path) throws IOException {
        BasicFileAttributes attributes = Files.readAttributes(path, BasicFileAttributes.class);
        if (!attributes.isRegularFile()) {
            throw new IOException("it is not a regular file");
        }
        FileChannel channel = new RandomAccessFile(path.toFile(), "r").getChannel();
        try {
            if (!Objects.equals(attributes.fileKey(), identityOf(path))) {
                throw new IOException("it was replaced while it was opened");
            }
            return new PageFile(attributes.fileKey(), channel);
        } catch (IOException | RuntimeException e) {
            channel.close();
            throw e;
        }
    }

    boolean isAt(Path path) throws IOException {
        return Objects.equals(identity, identityOf(path));
    }

    private static Object identityOf(Path path) throws IOException {
        return Files.readAttributes(path, BasicFileAttributes.class).fileKey();
    }

    /** Fails if somebody has cut the file short, after which the mapping must not be touched. */
    void checkWhole() throws IOException {
        if (channel.size() < PageLayout.BYTES) {
            throw new IOException("it was truncated");
        }
        PageLayout.checkHeader(memory);
    }

    /** The host's wall clock at its last beat, in milliseconds. */
    long heartbeat() {
        return PageLayout.heartbeat(memory);
    }

    /** Returns null if the host has no such class. */
    Slot find(String writeClass) {
        for (Slot slot : slots) {
            if (slot.isNamed(writeClass)) {
                return slot;
            }
        }
        return null;
    }

    /**
     * A shared lock tells the host that a server is asking. It needs no write access, and it ends
     * with this process.
     */
    void showPresence(boolean asking) {
        try {
            // Taken anew each time, since closing any descriptor of the file in this JVM drops it.
            if (presence != null) {
                presence.release();
            }
            presence = asking ? channel.tryLock(0, 1, true) : null;
        } catch (IOException | OverlappingFileLockException e) {
            // The host may then call its lock advisory, but verdicts are followed all the same.
            presence = null;
        }
    }

    void close() {
        try {
            channel.close();
        } catch (IOException e) {
            // Nothing was written, so nothing is lost.
        }
    }
}

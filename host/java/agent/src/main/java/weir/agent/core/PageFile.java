package weir.agent.core;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import weir.internal.PageLayout;

/**
 * Copies the page from whichever file is at its path.
 *
 * <p>The agent never maps it. Once somebody truncates a mapped file, the JVM answers a read with an
 * InternalError, and throws that some time later, past any catch: perhaps halfway through the
 * server's append.
 */
final class PageFile {
    private final Path path;
    private final ByteBuffer copy =
            ByteBuffer.allocateDirect(PageLayout.BYTES).order(ByteOrder.LITTLE_ENDIAN);

    private FileChannel channel;
    private Object identity;
    private FileLock presence;

    PageFile(Path path) {
        this.path = path;
    }

    /** The buffer is good until the next call. */
    ByteBuffer read() throws IOException {
        open();
        if (channel.read(copy.clear(), 0) < PageLayout.BYTES) {
            throw new IOException("it is too short for a verdict page");
        }
        return copy.flip();
    }

    /** A shared lock tells the host that its verdicts are enforced, also while HTTP is away. */
    void showPresence() {
        try {
            // Taken anew each time, since closing any descriptor of the file in this JVM drops it.
            if (presence != null) {
                presence.close();
            }
            presence = channel.tryLock(0, 1, true);
        } catch (IOException | OverlappingFileLockException e) {
            // The host may then call its lock advisory, but verdicts are followed all the same.
            presence = null;
        }
    }

    private void open() throws IOException {
        BasicFileAttributes file;
        try {
            file = Files.readAttributes(path, BasicFileAttributes.class);
        } catch (NoSuchFileException e) {
            throw new IOException("it does not exist", e);
        }
        if (channel != null && channel.isOpen() && file.fileKey().equals(identity)) {
            return;
        }
        if (!file.isRegularFile()) {
            throw new IOException("it is not a regular file");
        }
        if (!Files.isReadable(path)) {
            throw new IOException("the server's user may not read it");
        }
        if (channel != null) {
            channel.close();
        }
        presence = null;
        channel = FileChannel.open(path);
        identity = file.fileKey();
    }
}

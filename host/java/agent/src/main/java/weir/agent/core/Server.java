package weir.agent.core;

import java.nio.file.Path;
import java.util.List;

/** The server that the agent is in. It reads its settings after the agent has started. */
public final class Server {
    final String name;
    final String version;
    final boolean isVersionKnown;
    final Protocol protocol;

    volatile String role = "server";

    /** Whether clients write to it, so that its disk and memory count. */
    volatile boolean storesData;

    public volatile String id;
    public volatile List<String> dataDirs = List.of();
    public volatile String metadataDir;

    public Server(String name, String version, boolean isVersionKnown, Protocol protocol) {
        this.name = name;
        this.version = version;
        this.isVersionKnown = isVersionKnown;
        this.protocol = protocol;
    }

    public void setRole(String role, boolean storesData) {
        this.role = role;
        this.storesData = storesData;
    }

    /** A folder as the host must be told it, since the host has another working folder. */
    public static String absolute(String folder) {
        return Path.of(folder).toAbsolutePath().normalize().toString();
    }
}

package weir.agent.core;

/** The server that the agent is in. */
public final class Server {
    final String name;
    final String role;
    final String version;
    final boolean isVersionKnown;

    /** Whether clients write to it, so that its disk and memory count. */
    final boolean storesData;

    private volatile String id;

    public Server(
            String name, String role, String version, boolean isVersionKnown, boolean storesData) {
        this.name = name;
        this.role = role;
        this.version = version;
        this.isVersionKnown = isVersionKnown;
        this.storesData = storesData;
    }

    /** A server reads its id from its settings, after the agent has started. */
    public void setId(String id) {
        this.id = id;
    }

    String id() {
        return id;
    }
}

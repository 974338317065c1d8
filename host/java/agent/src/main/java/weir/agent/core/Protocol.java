package weir.agent.core;

/** How a server's writers behave, and the words that they know. */
public final class Protocol {
    /** Such as {@code broker}. */
    final String server;

    /** Such as {@code partition}. */
    final String bucket;

    /** Such as {@code topics}, which is also the name of the host's patterns for them. */
    final String tables;

    /** Whether writers wait by themselves after a refusal. Otherwise refusals are held back. */
    final boolean backsOff;

    /** The seconds of a throttle's rate that may be written and not yet acknowledged. */
    final int backlogSeconds;

    public Protocol(
            String server, String bucket, String tables, boolean backsOff, int backlogSeconds) {
        this.server = server;
        this.bucket = bucket;
        this.tables = tables;
        this.backsOff = backsOff;
        this.backlogSeconds = backlogSeconds;
    }
}

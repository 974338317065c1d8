package weir.agent.fluss;

import java.lang.instrument.Instrumentation;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import weir.agent.core.Agent;
import weir.agent.core.Hook;
import weir.agent.core.Protocol;
import weir.agent.core.Server;

/**
 * Where the agent hooks into Fluss 0.9 and 1.0.
 *
 * <p>This class names Fluss's classes only in strings, since none may load before it is changed.
 */
public final class FlussAdapter {
    private static final String SERVER = "org.apache.fluss.server.";

    public static final String TABLET_SERVER = SERVER + "tablet.TabletServer";
    public static final String COORDINATOR = SERVER + "coordinator.CoordinatorServer";

    private static final Protocol PROTOCOL = new Protocol("server", "bucket", "tables", false, 1);

    /** Set before any hook is bound. */
    static Agent agent;

    private FlussAdapter() {}

    public static void guardTabletServer(Instrumentation instrumentation)
            throws ClassNotFoundException {
        String replicas = SERVER + "replica.ReplicaManager";
        List<Hook> writes = List.of(
                new Hook("log-write")
                        .at(replicas, "appendRecordsToLog", TabletAdvice.LogWrite.class),
                new Hook("kv-write")
                        .at(replicas, "putRecordsToKv", TabletAdvice.KvWrite.class));
        List<Hook> hooks = new ArrayList<>(writes);
        hooks.add(new Hook("followers").needs(() -> Replicas.bindFollowers()));
        hooks.add(new Hook("late-reply").at("org.apache.fluss.rpc.netty.server.NettyServerHandler",
                "sendResponse", TabletAdvice.LateReply.class));
        hooks.add(new Hook("server-start")
                .at(SERVER + "tablet.TabletService", "<init>", TabletAdvice.Start.class)
                .at(replicas, "startup", TabletAdvice.Folders.class));
        if (hasOwnGuards()) {
            hooks.add(new Hook("own-disk-lock").at(SERVER + "storage.LocalDiskManager",
                    "ensureWritable", TabletAdvice.OwnDiskLock.class));
        }
        agent = new Agent(server(TABLET_SERVER, "tablet-server", true));
        agent.start(hooks, writes, instrumentation);
    }

    public static void guardCoordinator(Instrumentation instrumentation)
            throws ClassNotFoundException {
        String service = SERVER + "coordinator.CoordinatorService";
        String buckets = SERVER + "coordinator.statemachine.TableBucketStateMachine";
        String elections = SERVER + "coordinator.statemachine.ReplicaLeaderElection$";
        Class<?> election = CoordinatorAdvice.Election.class;
        Class<?> first = CoordinatorAdvice.FirstLeader.class;
        Class<?> next = CoordinatorAdvice.NextLeader.class;
        List<Hook> hooks = List.of(
                new Hook("create-table")
                        .at(service, "createTable", CoordinatorAdvice.CreateTable.class)
                        .at(service, "applySystemDefaults", CoordinatorAdvice.AdmitTable.class),
                new Hook("create-partition").at(SERVER + "coordinator.MetadataManager",
                        "createPartition", CoordinatorAdvice.CreatePartition.class),
                new Hook("elect-leader")
                        .at(buckets, "doInitElectionForBucket", election)
                        .at(buckets, "electLeader", election)
                        .at(buckets, "initReplicaLeaderElection", first)
                        .at(elections + "DefaultLeaderElection", "leaderElection", next)
                        .at(elections + "ControlledShutdownLeaderElection", "leaderElection", next),
                new Hook("lake-commit").at(SERVER + "zk.ZooKeeperClient", "upsertLakeTable",
                        CoordinatorAdvice.LakeCommit.class));
        agent = new Agent(server(COORDINATOR, "coordinator", false));
        agent.start(hooks, List.of(), instrumentation);
    }

    /** Whether this Fluss has a disk lock and a capacity check of its own, as 1.0 has. */
    static boolean hasOwnGuards() {
        String exception = "org/apache/fluss/exception/DiskWriteLockedException.class";
        return FlussAdapter.class.getClassLoader().getResource(exception) != null;
    }

    private static Server server(String mainClass, String role, boolean storesData)
            throws ClassNotFoundException {
        Class<?> main = Class.forName(mainClass, false, FlussAdapter.class.getClassLoader());
        String version =
                Objects.requireNonNullElse(main.getPackage().getImplementationVersion(), "unknown");
        boolean isKnown = version.matches("(0\\.9|1\\.0)([.-].*)?");
        Server server = new Server("fluss", version, isKnown, PROTOCOL);
        server.setRole(role, storesData);
        return server;
    }
}

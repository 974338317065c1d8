import java.util.Map;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.metadata.MetadataUpdater;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metrics.registry.MetricRegistry;
import org.apache.fluss.rpc.GatewayClientProxy;
import org.apache.fluss.rpc.RpcClient;
import org.apache.fluss.rpc.gateway.CoordinatorGateway;
import org.apache.fluss.rpc.messages.CommitLakeTableSnapshotRequest;
import org.apache.fluss.rpc.messages.PbCommitLakeTableSnapshotRespForTable;
import org.apache.fluss.rpc.messages.PbTableOffsets;
import org.apache.fluss.rpc.messages.PrepareLakeTableSnapshotRequest;
import org.apache.fluss.rpc.metrics.ClientMetricGroup;

/**
 * Makes the two calls of a tiering job whose readable snapshot has stalled, so that the table's
 * list of snapshots grows with each commit. It needs the 0.9 client.
 */
final class LakeCommitter {
    private static final long KEEP_ALL = -1;

    private LakeCommitter() {}

    /** Commits the snapshots {@code from} to {@code to}. Says `ok`, or which failed and how. */
    static String commit(Configuration settings, Admin admin, Map<String, String> options)
            throws Exception {
        String table = options.get("table");
        long tableId = admin.getTableInfo(FlussDriver.path(table)).get().getTableId();
        ClientMetricGroup metrics =
                new ClientMetricGroup(MetricRegistry.create(settings, null), "tiering");
        RpcClient rpc = RpcClient.create(settings, metrics, false);
        try {
            CoordinatorGateway coordinator = GatewayClientProxy.createGatewayProxy(
                    new MetadataUpdater(settings, rpc)::getCoordinatorServer,
                    rpc,
                    CoordinatorGateway.class);
            long last = Long.parseLong(options.get("to"));
            for (long id = Long.parseLong(options.get("from")); id <= last; id++) {
                String offsets = prepare(coordinator, table, tableId, id);
                CommitLakeTableSnapshotRequest request = new CommitLakeTableSnapshotRequest();
                request.addLakeTableSnapshotMetadata()
                        .setTableId(tableId)
                        .setSnapshotId(id)
                        .setTieredBucketOffsetsFilePath(offsets)
                        .setEarliestSnapshotIdToKeep(KEEP_ALL);
                PbCommitLakeTableSnapshotRespForTable reply =
                        coordinator.commitLakeTableSnapshot(request).get().getTableRespAt(0);
                if (reply.hasErrorCode()) {
                    return id + " error " + reply.getErrorCode() + " "
                            + reply.getErrorMessage().replace('\n', ' ');
                }
            }
            return "ok";
        } finally {
            rpc.close();
        }
    }

    private static String prepare(
            CoordinatorGateway coordinator, String table, long tableId, long offset)
            throws Exception {
        PrepareLakeTableSnapshotRequest request = new PrepareLakeTableSnapshotRequest();
        PbTableOffsets offsets = request.addBucketOffset().setTableId(tableId);
        offsets.setTablePath().setDatabaseName("fluss").setTableName(table);
        offsets.addBucketOffset().setBucketId(0).setLogEndOffset(offset);
        return coordinator.prepareLakeTableSnapshot(request).get()
                .getPrepareLakeTableRespAt(0)
                .getLakeTableOffsetsPath();
    }
}

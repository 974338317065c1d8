package weir.agent.fluss;

import org.apache.fluss.rpc.protocol.Errors;
import org.apache.fluss.server.zk.data.ZkData.LakeTableZNode;
import org.apache.fluss.server.zk.data.lake.LakeTable;

/** Refuses a table's list of lake snapshots if it is too large for ZooKeeper. */
public final class LakeCommits {
    private LakeCommits() {}

    /** Returns the exception for the tiering job, or null if the list may be written. */
    public static Throwable check(long tableId, LakeTable list) {
        String reason = FlussAdapter.agent.znodes.check(
                LakeTableZNode.path(tableId), LakeTableZNode.encode(list).length);
        return reason == null ? null : Errors.RECORD_TOO_LARGE_EXCEPTION.exception(reason);
    }
}

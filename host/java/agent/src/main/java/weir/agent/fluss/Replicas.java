package weir.agent.fluss;

import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.server.replica.Replica;
import org.apache.fluss.server.replica.ReplicaManager;

/** Finds a bucket on this server. */
final class Replicas {
    private Replicas() {}

    /** Null if the server does not have it. The server then refuses the write by itself. */
    static Replica online(ReplicaManager replicas, TableBucket bucket) {
        ReplicaManager.HostedReplica hosted = replicas.getReplica(bucket);
        return hosted instanceof ReplicaManager.OnlineReplica
                ? ((ReplicaManager.OnlineReplica) hosted).getReplica()
                : null;
    }
}

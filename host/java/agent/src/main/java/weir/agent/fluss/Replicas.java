package weir.agent.fluss;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.server.replica.Replica;
import org.apache.fluss.server.replica.ReplicaManager;

/** Finds a bucket on this server, and the servers that follow it. */
final class Replicas {
    private static volatile VarHandle followersField;

    private Replicas() {}

    /** Fails if this Fluss has no such field. Every bucket then seems to have no followers. */
    static Void bindFollowers() throws ReflectiveOperationException {
        followersField = MethodHandles.privateLookupIn(Replica.class, MethodHandles.lookup())
                .findVarHandle(Replica.class, "followerReplicasMap", Map.class);
        return null;
    }

    /** Null if the server does not have it. The server then refuses the write by itself. */
    static Replica online(ReplicaManager replicas, TableBucket bucket) {
        ReplicaManager.HostedReplica hosted = replicas.getReplica(bucket);
        return hosted instanceof ReplicaManager.OnlineReplica
                ? ((ReplicaManager.OnlineReplica) hosted).getReplica()
                : null;
    }

    /** Fluss shows only those in sync, but one that lags fetches too, so this reads a field. */
    static List<String> followers(ReplicaManager replicas, TableBucket bucket) {
        Replica replica = online(replicas, bucket);
        List<String> ids = new ArrayList<>();
        if (replica != null && followersField != null) {
            Map<?, ?> followers = (Map<?, ?>) followersField.get(replica);
            followers.keySet().forEach(id -> ids.add(id.toString()));
        }
        return ids;
    }
}

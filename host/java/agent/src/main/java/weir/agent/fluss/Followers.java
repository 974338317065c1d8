package weir.agent.fluss;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.fluss.server.replica.Replica;

/**
 * The servers that follow a bucket that this one leads. Fluss shows only those that are in sync,
 * but one that has fallen behind is fetching too, so this reads a private field.
 */
final class Followers {
    private static volatile VarHandle field;

    private Followers() {}

    /** Fails if this Fluss has no such field. Every bucket then seems to have no followers. */
    static Void check() throws ReflectiveOperationException {
        field = MethodHandles.privateLookupIn(Replica.class, MethodHandles.lookup())
                .findVarHandle(Replica.class, "followerReplicasMap", Map.class);
        return null;
    }

    static List<String> of(Replica replica) {
        List<String> ids = new ArrayList<>();
        if (replica != null && field != null) {
            ((Map<?, ?>) field.get(replica)).keySet().forEach(id -> ids.add(id.toString()));
        }
        return ids;
    }
}

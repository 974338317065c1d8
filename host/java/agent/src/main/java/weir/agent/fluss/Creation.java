package weir.agent.fluss;

import java.util.Arrays;
import java.util.function.BooleanSupplier;
import org.apache.fluss.exception.TableNotExistException;
import org.apache.fluss.metadata.ResolvedPartitionSpec;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.rpc.messages.CreateTableRequest;
import org.apache.fluss.rpc.protocol.Errors;
import org.apache.fluss.server.coordinator.MetadataManager;
import org.apache.fluss.server.zk.data.PartitionAssignment;
import weir.agent.core.Admission;

/** One table or partition, from its admission to the end of its create. */
public final class Creation {
    /** Fluss 1.0's code for a cluster with no room. 0.9 has none, and 49 is its nearest. */
    private static final Errors NO_ROOM =
            FlussAdapter.hasOwnGuards() ? Errors.forCode(71) : Errors.BUCKET_MAX_NUM_EXCEPTION;

    private static final Errors TRY_AGAIN = Errors.STORAGE_EXCEPTION;

    /** Fluss 1.0 makes that partition after its table, when a refusal would leave the table. */
    private static final String HAS_HISTORICAL_PARTITION =
            "table.datalake.historical-partition.enabled";

    /** The table that this thread is creating. */
    private static final ThreadLocal<Creation> TABLE = new ThreadLocal<>();

    private final MetadataManager metadata;

    private CreateTableRequest request;
    private Admission.Ticket ticket;

    public Creation(MetadataManager metadata) {
        this.metadata = metadata;
    }

    public static Creation beginTable(MetadataManager metadata, CreateTableRequest request) {
        Creation creation = new Creation(metadata);
        creation.request = request;
        TABLE.set(creation);
        return creation;
    }

    /** Returns the exception for the client, or null if the create may go ahead. */
    public static Throwable admitTable(TableDescriptor table) {
        Creation creation = TABLE.get();
        if (creation == null) {
            return null;
        }
        TablePath path = TablePath.of(
                creation.request.getTablePath().getDatabaseName(),
                creation.request.getTablePath().getTableName());
        int buckets = table.getTableDistribution().orElseThrow().getBucketCount().orElseThrow();
        BooleanSupplier exists = () -> creation.metadata.tableExists(path);
        if (Boolean.parseBoolean(table.getProperties().get(HAS_HISTORICAL_PARTITION))) {
            return creation.admit(path + ".__historical__", table.hasPrimaryKey(), buckets, exists);
        }
        // The buckets of a partitioned table come with its partitions.
        int own = table.isPartitioned() ? 0 : buckets;
        return creation.admit(path.toString(), table.hasPrimaryKey(), own, exists);
    }

    /** The same. It goes by the arguments' types, since Fluss 1.0 has put one more among them. */
    public Throwable admitPartition(Object[] arguments) {
        TablePath path = find(TablePath.class, arguments);
        String name = find(ResolvedPartitionSpec.class, arguments).getPartitionName();
        int buckets = find(PartitionAssignment.class, arguments).getBucketAssignments().size();
        boolean isKv;
        try {
            isKv = metadata.getTable(path).hasPrimaryKey();
        } catch (TableNotExistException e) {
            // It has just been dropped, which is for Fluss to deal with.
            return null;
        }
        return admit(path + "." + name, isKv, buckets,
                () -> metadata.getPartitions(path).contains(name));
    }

    public void end() {
        if (TABLE.get() == this) {
            TABLE.remove();
        }
        if (ticket != null) {
            ticket.close();
        }
    }

    private Throwable admit(String name, boolean isKv, int buckets, BooleanSupplier exists) {
        ticket = FlussAdapter.agent.admission.ask(name, isKv, buckets);
        Admission.Refusal refusal = ticket.refusal;
        // What exists needs no room, and Fluss has its own answer to that.
        if (refusal == null || exists.getAsBoolean()) {
            return null;
        }
        return (refusal.isRetriable ? TRY_AGAIN : NO_ROOM).exception(refusal.message);
    }

    private static <T> T find(Class<T> type, Object[] arguments) {
        return type.cast(Arrays.stream(arguments).filter(type::isInstance).findAny().orElseThrow());
    }
}

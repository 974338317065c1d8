package weir.agent.fluss;

import java.util.List;
import net.bytebuddy.asm.Advice;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.rpc.messages.CreateTableRequest;
import org.apache.fluss.server.coordinator.CoordinatorContext;
import org.apache.fluss.server.coordinator.MetadataManager;
import org.apache.fluss.server.zk.data.LeaderAndIsr;
import org.apache.fluss.server.zk.data.lake.LakeTable;

/**
 * The code that is copied into a coordinator's methods.
 *
 * <p>Whatever advice throws is suppressed, so a refusal is not thrown. It skips the method, and is
 * then set as what the method threw.
 */
final class CoordinatorAdvice {
    private CoordinatorAdvice() {}

    /** Spans the request, within which {@link AdmitTable} asks. */
    static final class CreateTable {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static Creation enter(
                @Advice.FieldValue("metadataManager") MetadataManager metadata,
                @Advice.Argument(0) CreateTableRequest request) {
            return Creation.beginTable(metadata, request);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(@Advice.Enter Creation creation) {
            if (creation != null) {
                creation.end();
            }
        }
    }

    /**
     * By here the request is authorized and has its number of buckets, and nothing has been made
     * yet, neither in ZooKeeper nor in the lake.
     */
    static final class AdmitTable {
        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(
                @Advice.Return TableDescriptor table,
                @Advice.Thrown(readOnly = false) Throwable thrown) {
            if (thrown == null) {
                thrown = Creation.admitTable(table);
            }
        }
    }

    /** Every partition is made here: by an admin, by a writer, or on Fluss's own schedule. */
    static final class CreatePartition {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static Throwable enter(
                @Advice.This MetadataManager metadata,
                @Advice.AllArguments Object[] arguments,
                @Advice.Local("creation") Creation creation) {
            creation = new Creation(metadata);
            return creation.admitPartition(arguments);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(
                @Advice.Enter Throwable refusal,
                @Advice.Local("creation") Creation creation,
                @Advice.Thrown(readOnly = false) Throwable thrown) {
            if (refusal != null) {
                thrown = refusal;
            }
            if (creation != null) {
                creation.end();
            }
        }
    }

    /** Spans the election for one bucket, since the two below are not told which that is. */
    static final class Election {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter(
                @Advice.FieldValue("coordinatorContext") CoordinatorContext context,
                @Advice.Argument(0) TableBucket bucket) {
            Elections.begin(context, bucket);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit() {
            Elections.end();
        }
    }

    static final class FirstLeader {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter(
                @Advice.Argument(value = 0, readOnly = false) List<Integer> replicas,
                @Advice.Argument(1) List<Integer> live) {
            replicas = Elections.forFirstLeader(replicas, live);
        }
    }

    static final class NextLeader {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter(
                @Advice.Argument(value = 0, readOnly = false) List<Integer> replicas,
                @Advice.Argument(1) List<Integer> live,
                @Advice.Argument(2) LeaderAndIsr last) {
            replicas = Elections.forNextLeader(replicas, live, last);
        }
    }

    static final class LakeCommit {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static Throwable enter(
                @Advice.Argument(0) long tableId, @Advice.Argument(1) LakeTable list) {
            return LakeCommits.check(tableId, list);
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(
                @Advice.Enter Throwable refusal,
                @Advice.Thrown(readOnly = false) Throwable thrown) {
            if (refusal != null) {
                thrown = refusal;
            }
        }
    }
}

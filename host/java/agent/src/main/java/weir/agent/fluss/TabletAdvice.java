package weir.agent.fluss;

import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import net.bytebuddy.asm.Advice;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.record.KvRecordBatch;
import org.apache.fluss.record.MemoryLogRecords;
import org.apache.fluss.rpc.RpcGatewayService;
import org.apache.fluss.rpc.entity.ProduceLogResultForBucket;
import org.apache.fluss.rpc.entity.PutKvResultForBucket;
import org.apache.fluss.rpc.netty.server.FlussRequest;
import org.apache.fluss.server.replica.ReplicaManager;
import org.apache.fluss.shaded.netty4.io.netty.channel.ChannelHandlerContext;

/** The code that is copied into a tablet server's methods. */
final class TabletAdvice {
    private TabletAdvice() {}

    static final class Start {
        @Advice.OnMethodExit(suppress = Throwable.class)
        static void exit(@Advice.This RpcGatewayService service, @Advice.Argument(0) int serverId) {
            Writes.onStart(service, serverId);
        }
    }

    static final class Folders {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter(@Advice.FieldValue("conf") Configuration conf) {
            DataFolders.report(conf);
        }
    }

    /** Takes the refused batches out of the request, and skips it if none is left. */
    static final class LogWrite {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static boolean enter(
                @Advice.This ReplicaManager replicas,
                @Advice.Argument(0) int timeoutMillis,
                @Advice.Argument(value = 2, readOnly = false)
                        Map<TableBucket, MemoryLogRecords> batches,
                @Advice.Argument(value = 4, readOnly = false)
                        Consumer<List<ProduceLogResultForBucket>> reply) {
            Writes.Rest<MemoryLogRecords, ProduceLogResultForBucket> rest =
                    Writes.check(WriteKind.LOG, replicas, timeoutMillis, batches, reply);
            if (rest == null) {
                return false;
            }
            batches = rest.batches;
            reply = rest.reply;
            return batches.isEmpty();
        }
    }

    /** The same. A lookup that inserts comes here with the keys that it did not find. */
    static final class KvWrite {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static boolean enter(
                @Advice.This ReplicaManager replicas,
                @Advice.Argument(0) int timeoutMillis,
                @Advice.Argument(value = 2, readOnly = false)
                        Map<TableBucket, KvRecordBatch> batches,
                @Advice.Argument(value = 6, readOnly = false)
                        Consumer<List<PutKvResultForBucket>> reply) {
            Writes.Rest<KvRecordBatch, PutKvResultForBucket> rest =
                    Writes.check(WriteKind.KV, replicas, timeoutMillis, batches, reply);
            if (rest == null) {
                return false;
            }
            batches = rest.batches;
            reply = rest.reply;
            return batches.isEmpty();
        }
    }

    /**
     * Drops a reply whose connection has closed. Fluss would free the request's buffer a second
     * time, and after a hold its pool may have given that buffer to another request.
     */
    static final class LateReply {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static boolean enter(
                @Advice.Argument(0) ChannelHandlerContext connection,
                @Advice.Argument(1) FlussRequest request) {
            // A request that has this time was handled by a worker, which frees it.
            return !connection.channel().isActive() && request.getRequestCompletedTimeMs() != 0;
        }
    }

    static final class OwnDiskLock {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static boolean enter(@Advice.Local("refusal") Throwable refusal) {
            boolean isReplaced = OwnLock.isReplaced();
            refusal = isReplaced ? OwnLock.refusal() : null;
            OwnLock.endCall();
            return isReplaced;
        }

        @Advice.OnMethodExit(onThrowable = Throwable.class, suppress = Throwable.class)
        static void exit(
                @Advice.Local("refusal") Throwable refusal,
                @Advice.Thrown(readOnly = false) Throwable thrown) {
            if (refusal != null) {
                thrown = refusal;
            }
        }
    }
}

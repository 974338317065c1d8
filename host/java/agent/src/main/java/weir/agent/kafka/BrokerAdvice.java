package weir.agent.kafka;

import kafka.cluster.Partition;
import kafka.server.KafkaApis;
import kafka.server.ReplicaManager;
import net.bytebuddy.asm.Advice;
import org.apache.kafka.common.requests.FetchRequest;
import scala.Function1;
import scala.collection.Map;

/** The code that is copied into a broker's methods. */
final class BrokerAdvice {
    private BrokerAdvice() {}

    static final class Start {
        @Advice.OnMethodExit(suppress = Throwable.class)
        static void exit(@Advice.This KafkaApis apis) throws ReflectiveOperationException {
            Roles.onBroker(apis);
        }
    }

    static final class ProduceRequestStart {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter(@Advice.Argument(0) Object request) throws Throwable {
            Produce.onRequest(request);
        }
    }

    /**
     * Takes the refused batches out of the request, and skips it if none is left. Only producers
     * come here, once Kafka has authorized them. Coordinators and followers append by other paths.
     */
    static final class ProduceAppend {
        @Advice.OnMethodEnter(skipOn = Advice.OnNonDefaultValue.class, suppress = Throwable.class)
        static boolean enter(
                @Advice.This ReplicaManager replicas,
                @Advice.Argument(0) long timeoutMillis,
                @Advice.Argument(1) short acks,
                @Advice.Argument(value = 4, readOnly = false)
                        Map<Object, Object> batches,
                @Advice.Argument(value = 5, readOnly = false)
                        Function1<Map<Object, Object>, Object> reply) throws Throwable {
            Produce.Rest rest = Produce.check(replicas, timeoutMillis, acks, batches, reply);
            if (rest == null) {
                return false;
            }
            batches = rest.batches;
            reply = rest.reply;
            return batches.isEmpty();
        }
    }

    static final class Resign {
        @Advice.OnMethodExit(suppress = Throwable.class)
        static void exit(@Advice.This Partition partition) {
            Terms.onResign(partition);
        }
    }

    static final class BuildFetch {
        @Advice.OnMethodExit(suppress = Throwable.class)
        static void exit(@Advice.Return FetchRequest fetch) {
            Fetches.addLock(fetch);
        }
    }

    static final class FetchRequestStart {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter(@Advice.Argument(0) Object request) throws Throwable {
            Fetches.onRequest(request);
        }
    }

    static final class AuthorizedFetch {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void enter() {
            Fetches.onAuthorized();
        }
    }
}

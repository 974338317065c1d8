package weir.agent.kafka;

import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.util.List;
import java.util.Properties;
import weir.agent.core.Agent;
import weir.agent.core.Hook;
import weir.agent.core.Protocol;
import weir.agent.core.Server;

/**
 * Where the agent hooks into Kafka 3.9 to 4.4. A JVM's roles are in its settings, which it has not
 * read yet, so every hook is bound in every server.
 *
 * <p>This class names Kafka's classes only in strings, since none may load before it is changed.
 */
public final class KafkaAdapter {
    public static final String SERVER = "kafka.Kafka";

    /** A backlog of 3 s is paid off within the time for which {@link Produce} may hold a reply. */
    private static final Protocol PROTOCOL = new Protocol("broker", "partition", "topics", true, 3);

    /** Set before any hook is bound. */
    static Agent agent;

    private KafkaAdapter() {}

    public static void guard(Instrumentation instrumentation) throws IOException {
        String apis = "kafka.server.KafkaApis";
        String replicas = "kafka.server.ReplicaManager";
        String controller = "org.apache.kafka.controller.QuorumController";
        Hook produce = new Hook("produce")
                .at(apis, "handleProduceRequest", BrokerAdvice.ProduceRequestStart.class)
                .at(replicas, "handleProduceAppend", BrokerAdvice.ProduceAppend.class)
                .needs(() -> Accessors.check());
        List<Hook> hooks = List.of(
                produce,
                new Hook("leader-change")
                        .at("kafka.cluster.Partition", "makeFollower", BrokerAdvice.Resign.class),
                new Hook("send-lock")
                        .at("org.apache.kafka.common.requests.FetchRequest$Builder", "build",
                                BrokerAdvice.BuildFetch.class)
                        .needs(() -> Accessors.check()),
                new Hook("receive-lock")
                        .at(apis, "handleFetchRequest", BrokerAdvice.FetchRequestStart.class)
                        .at(replicas, "fetchMessages", BrokerAdvice.AuthorizedFetch.class)
                        .needs(() -> Accessors.check()),
                new Hook("commit")
                        .at(controller + "$ControllerWriteEvent", "run",
                                ControllerAdvice.Operation.class)
                        .at(controller, "appendRecords", ControllerAdvice.Commit.class)
                        .needs(() -> Commits.check()),
                new Hook("server-start")
                        .at(apis, "<init>", BrokerAdvice.Start.class)
                        .at("kafka.server.ControllerApis", "<init>", ControllerAdvice.Start.class));
        String version = version();
        boolean isKnown = version.matches("(3\\.9|4\\.[0-4])([.-].*)?");
        agent = new Agent(new Server("kafka", version, isKnown, PROTOCOL));
        agent.start(hooks, List.of(produce), instrumentation);
    }

    private static String version() throws IOException {
        Properties properties = new Properties();
        ClassLoader loader = KafkaAdapter.class.getClassLoader();
        try (InputStream file = loader.getResourceAsStream("kafka/kafka-version.properties")) {
            if (file != null) {
                properties.load(file);
            }
        }
        return properties.getProperty("version", "unknown").strip();
    }
}

package weir.agent.kafka;

import java.util.ArrayList;
import java.util.List;
import kafka.server.ControllerApis;
import kafka.server.KafkaApis;
import kafka.server.KafkaConfig;
import weir.agent.core.Server;

/** Learns what the server is as its parts start. A controller starts before its broker. */
public final class Roles {
    private static final Server SERVER = KafkaAdapter.agent.server;

    private static volatile boolean isController;

    private Roles() {}

    public static void onController(ControllerApis apis) {
        isController = true;
        SERVER.setRole("controller", false);
        SERVER.id = String.valueOf(apis.config().nodeId());
        SERVER.metadataDir = Server.absolute(apis.config().metadataLogDir());
    }

    public static void onBroker(KafkaApis apis) throws ReflectiveOperationException {
        Fetches.onStart(apis.replicaManager());
        SERVER.setRole(isController ? "broker+controller" : "broker", true);
        SERVER.id = String.valueOf(apis.brokerId());
        SERVER.dataDirs = logDirs(apis.config());
        SERVER.metadataDir = Server.absolute(apis.config().metadataLogDir());
    }

    /** The list is Scala's or Java's, by the version. */
    private static List<String> logDirs(KafkaConfig config) throws ReflectiveOperationException {
        Object dirs = KafkaConfig.class.getMethod("logDirs").invoke(config);
        Iterable<?> names = dirs instanceof List
                ? (List<?>) dirs
                : scala.jdk.javaapi.CollectionConverters.asJava((scala.collection.Seq<?>) dirs);
        List<String> paths = new ArrayList<>();
        for (Object name : names) {
            paths.add(Server.absolute(name.toString()));
        }
        return paths;
    }
}

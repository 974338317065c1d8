import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.TopicPartitionReplica;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** The driver's commands that use the admin client. */
final class Administrator {
    private static final int LONGEST_VALUE = 30_000;

    private final Admin admin;

    Administrator(Properties settings) {
        admin = Admin.create(settings);
    }

    String answer(String command, Map<String, String> options) throws Exception {
        String topic = options.get("topic");
        return switch (command) {
            case "create" -> done(admin.createTopics(List.of(newTopic(topic, options))).all());
            case "delete" -> done(admin.deleteTopics(List.of(topic)).all());
            case "configure" -> alter(new ConfigResource(ConfigResource.Type.TOPIC, topic),
                    List.of(set(options.get("key"), options.get("value"))));
            case "alter-much" -> alterMuch(Integer.parseInt(options.get("bytes")));
            case "lead" -> lead(new TopicPartition(topic, 0), ids(options.get("on")));
            case "move" -> done(admin.alterReplicaLogDirs(
                    Map.of(new TopicPartitionReplica(topic, 0, 0), options.get("to"))).all());
            case "in-sync" -> String.valueOf(firstPartition(topic).isr().size());
            case "leader" -> firstPartition(topic).leader().idString();
            case "controller-epoch" ->
                "" + admin.describeMetadataQuorum().quorumInfo().get().leaderEpoch();
            case "quota" -> quota(options.get("client"), Double.parseDouble(options.get("rate")));
            case "allow-alice" -> done(admin.createAcls(List.of(new AclBinding(
                    new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
                    new AccessControlEntry(
                            "User:alice", "*", AclOperation.ALL, AclPermissionType.ALLOW))))
                    .all());
            default -> throw new IllegalArgumentException("no command " + command);
        };
    }

    /** One partition {@code on} these brokers, or so many {@code partitions} on any. */
    private static NewTopic newTopic(String topic, Map<String, String> options) {
        int partitions = Integer.parseInt(options.getOrDefault("partitions", "1"));
        return options.containsKey("on")
                ? new NewTopic(topic, Map.of(0, ids(options.get("on"))))
                : new NewTopic(topic, partitions, (short) 1);
    }

    /** One request that sets values of so many bytes in all. */
    private String alterMuch(int bytes) throws Exception {
        List<AlterConfigOp> changes = new ArrayList<>();
        for (int left = bytes; left > 0; left -= LONGEST_VALUE) {
            changes.add(set("x." + changes.size(), "v".repeat(Math.min(left, LONGEST_VALUE))));
        }
        return alter(new ConfigResource(ConfigResource.Type.BROKER, ""), changes);
    }

    private String alter(ConfigResource resource, List<AlterConfigOp> changes) throws Exception {
        return done(admin.incrementalAlterConfigs(Map.of(resource, changes)).all());
    }

    private String lead(TopicPartition partition, List<Integer> replicas) throws Exception {
        var order = Optional.of(new NewPartitionReassignment(replicas));
        admin.alterPartitionReassignments(Map.of(partition, order)).all().get();
        return done(admin.electLeaders(ElectionType.PREFERRED, Set.of(partition)).all());
    }

    private String quota(String client, double rate) throws Exception {
        return done(admin.alterClientQuotas(List.of(new ClientQuotaAlteration(
                new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, client)),
                List.of(new ClientQuotaAlteration.Op("producer_byte_rate", rate))))).all());
    }

    private TopicPartitionInfo firstPartition(String topic) throws Exception {
        return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic)
                .partitions().get(0);
    }

    private static AlterConfigOp set(String key, String value) {
        return new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET);
    }

    private static List<Integer> ids(String list) {
        return Arrays.stream(list.split(",")).map(Integer::valueOf).toList();
    }

    private static String done(KafkaFuture<?> future) throws Exception {
        future.get();
        return "ok";
    }
}

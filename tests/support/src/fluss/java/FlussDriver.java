import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.lookup.Lookup;
import org.apache.fluss.cluster.ServerType;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.PartitionInfo;
import org.apache.fluss.metadata.PartitionSpec;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.rpc.protocol.Errors;
import org.apache.fluss.types.DataTypes;

/**
 * A stock Fluss client that is told what to do, line by line, and answers each line with one.
 *
 * <p>A line has a command and then options, as {@code key=value}, all between tabs. Options that
 * start with {@code client.} or {@code table.} are Fluss's own.
 */
public final class FlussDriver {
    private final String bootstrap;
    private final Connection connection;
    private final Admin admin;
    private final Map<String, Writer> writers = new HashMap<>();
    private final Map<String, CompletableFuture<?>> lookups = new HashMap<>();

    private FlussDriver(String bootstrap) {
        this.bootstrap = bootstrap;
        this.connection = ConnectionFactory.createConnection(configuration(Map.of()));
        this.admin = connection.getAdmin();
    }

    public static void main(String[] args) throws Exception {
        FlussDriver driver = new FlussDriver(args[0]);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            List<String> words = List.of(line.split("\t"));
            Map<String, String> options = new HashMap<>();
            for (String word : words.subList(1, words.size())) {
                options.put(word.split("=", 2)[0], word.split("=", 2)[1]);
            }
            try {
                System.out.println(driver.run(words.get(0), options));
            } catch (Exception e) {
                e.printStackTrace();
                System.out.println(describe(e));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    /** As {@code error CODE MESSAGE}. */
    static String describe(Throwable error) {
        Throwable cause = error instanceof ExecutionException ? error.getCause() : error;
        String message = String.valueOf(cause.getMessage()).replace('\n', ' ');
        return "error " + Errors.forException(cause).code() + " " + message;
    }

    static TablePath path(String table) {
        return TablePath.of("fluss", table);
    }

    private Object run(String command, Map<String, String> options) throws Exception {
        String table = options.get("table");
        return switch (command) {
            case "servers" -> admin.getServerNodes().get().stream()
                    .filter(node -> node.serverType() == ServerType.TABLET_SERVER)
                    .count();
            case "create" -> done(create(admin, table, options));
            case "race" -> race(options);
            case "drop" -> done(admin.dropTable(path(table), false));
            case "create-partition" ->
                done(admin.createPartition(path(table), partition(options), false));
            case "drop-partition" ->
                done(admin.dropPartition(path(table), partition(options), false));
            case "partitions" -> admin.listPartitionInfos(path(table)).get().stream()
                    .map(PartitionInfo::getPartitionName)
                    .sorted()
                    .collect(Collectors.joining(" "));
            case "write" -> {
                Connection own = ConnectionFactory.createConnection(configuration(options));
                writers.put(options.get("name"), new Writer(own, options));
                yield "ok";
            }
            case "progress" -> writers.get(options.get("name")).progress();
            case "time" -> writers.remove(options.get("name")).time();
            case "stop" -> writers.remove(options.get("name")).stop();
            case "read" ->
                Reader.check(connection, path(table), Long.parseLong(options.get("rows")));
            case "lookup" -> lookup(options);
            case "commit" -> LakeCommitter.commit(configuration(options), admin, options);
            case "snapshot" -> admin.getLatestLakeSnapshot(path(table)).get().getSnapshotId();
            default -> throw new IllegalArgumentException("no command " + command);
        };
    }

    /** Each create has a connection of its own, so that the coordinator takes them side by side. */
    private Map<String, Integer> race(Map<String, String> options) throws Exception {
        List<Connection> connections = new ArrayList<>();
        for (int index = 0; index < Integer.parseInt(options.get("count")); index++) {
            connections.add(ConnectionFactory.createConnection(configuration(options)));
            connections.get(index).getAdmin().listDatabases().get();
        }
        List<CompletableFuture<Void>> creates = new ArrayList<>();
        for (Connection own : connections) {
            creates.add(create(own.getAdmin(), options.get("table") + creates.size(), options));
        }
        Map<String, Integer> outcomes = new TreeMap<>();
        for (CompletableFuture<Void> create : creates) {
            try {
                outcomes.merge(done(create), 1, Integer::sum);
            } catch (ExecutionException e) {
                int code = Errors.forException(e.getCause()).code();
                outcomes.merge("error " + code, 1, Integer::sum);
            }
        }
        return outcomes;
    }

    /** The first call starts it, and each says whether it is `waiting`, or how it ended. */
    private String lookup(Map<String, String> options) throws Exception {
        CompletableFuture<?> found = lookups.computeIfAbsent(options.toString(), key -> {
            Lookup lookup = connection.getTable(path(options.get("table"))).newLookup();
            return (options.containsKey("insert") ? lookup.enableInsertIfNotExists() : lookup)
                    .createLookuper()
                    .lookup(GenericRow.of(Long.parseLong(options.get("id"))))
                    .thenApply(result -> result.getSingletonRow() == null ? "absent" : "found");
        });
        return found.isDone() ? found.get().toString() : "waiting";
    }

    private static CompletableFuture<Void> create(
            Admin admin, String table, Map<String, String> options) {
        boolean isPartitioned = options.containsKey("partitioned");
        Schema.Builder schema = Schema.newBuilder()
                .column("id", DataTypes.BIGINT())
                .column("payload", DataTypes.BYTES());
        TableDescriptor.Builder descriptor = TableDescriptor.builder();
        if (isPartitioned) {
            schema.column("day", DataTypes.STRING());
            descriptor.partitionedBy("day");
        }
        if ("kv".equals(options.get("kind"))) {
            schema.primaryKey(isPartitioned ? List.of("id", "day") : List.of("id"));
        }
        descriptor.schema(schema.build())
                .distributedBy(Integer.parseInt(options.getOrDefault("buckets", "1")), "id")
                .property("table.log.arrow.compression.type", "NONE")
                .properties(withPrefix("table.", options));
        return admin.createTable(path(table), descriptor.build(), options.containsKey("if-absent"));
    }

    private static PartitionSpec partition(Map<String, String> options) {
        return new PartitionSpec(Map.of("day", options.get("day")));
    }

    private static String done(CompletableFuture<?> call) throws Exception {
        call.get();
        return "ok";
    }

    private Configuration configuration(Map<String, String> options) {
        Map<String, String> settings = withPrefix("client.", options);
        settings.put("bootstrap.servers", options.getOrDefault("bootstrap", bootstrap));
        settings.put("netty.client.num-network-threads", "1");
        return Configuration.fromMap(settings);
    }

    private static Map<String, String> withPrefix(String prefix, Map<String, String> options) {
        Map<String, String> chosen = new HashMap<>(options);
        chosen.keySet().removeIf(key -> !key.startsWith(prefix));
        return chosen;
    }
}

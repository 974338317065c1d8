import java.io.IOException;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.OperatorStateStore;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.util.ratelimit.RateLimiterStrategy;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/**
 * A job whose state has a chosen size, and that writes down what state it starts with.
 *
 * <p>Its arguments are KEY=VALUE:
 *
 * <ul>
 *   <li>{@code n}, {@code type}: the elements of each subtask's {@code offsets}, union or split
 *   <li>{@code keep}: whether a subtask keeps all the union state that it receives, or its own
 *   <li>{@code ops}: how many chained operators have that state
 *   <li>{@code more}: whether there is split, union, broadcast and keyed state besides
 *   <li>{@code slow}: whether records queue up, so that an unaligned checkpoint holds some
 *   <li>{@code report}, {@code seed}: the folder to write to, and what new state is made from
 * </ul>
 */
public final class Job {
    private static final long KEYS = 40;

    private Job() {}

    public static void main(String[] arguments) throws Exception {
        HashMap<String, String> options = new HashMap<>(Map.of(
                "n", "100", "type", "union", "keep", "all", "ops", "1",
                "more", "no", "slow", "no"));
        for (String argument : arguments) {
            options.put(argument.split("=")[0], argument.split("=")[1]);
        }
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
        flink.enableCheckpointing(1000);
        int rate = options.get("slow").equals("yes") ? 2000 : 200;
        DataGeneratorSource<Long> numbers = new DataGeneratorSource<>(
                number -> number, 1L << 40, RateLimiterStrategy.perSecond(rate), Types.LONG);
        DataStream<Long> stream = flink
                .fromSource(numbers, WatermarkStrategy.noWatermarks(), "numbers").uid("numbers");
        for (int index = 0; index < Integer.parseInt(options.get("ops")); index++) {
            String uid = "holder" + index;
            stream = stream.map(new Holder(uid, options)).name(uid).uid(uid);
        }
        if (options.get("more").equals("yes")) {
            stream = stream.keyBy(number -> number % KEYS, Types.LONG)
                    .map(new Keyed(options)).name("keyed").uid("keyed");
        }
        stream.sinkTo(new DiscardingSink<>()).uid("sink");
        flink.execute("job");
    }

    static synchronized void report(Map<String, String> options, String name, Iterable<?> values)
            throws IOException {
        List<String> lines = new ArrayList<>();
        values.forEach(value -> lines.add(value.toString()));
        Path file = Path.of(options.get("report"), name);
        Files.write(file, lines, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    static final class Holder extends RichMapFunction<Long, Long> implements CheckpointedFunction {
        private static final long serialVersionUID = 1;

        private final String uid;
        private final HashMap<String, String> options;

        Holder(String uid, HashMap<String, String> options) {
            this.uid = uid;
            this.options = options;
        }

        @Override
        public void initializeState(FunctionInitializationContext context) throws Exception {
            OperatorStateStore store = context.getOperatorStateStore();
            long count = Long.parseLong(options.get("n"));
            list(context, "offsets", options.get("type").equals("union"), count);
            if (options.get("more").equals("no")) {
                return;
            }
            // Flink writes states in the order of their names' hashes, and these lie on both sides.
            list(context, "a", false, 7);
            list(context, "pending", false, 5);
            list(context, "marks", true, 3);
            store.getListState(new ListStateDescriptor<>("empty", Types.LONG));
            BroadcastState<Long, Long> rules = store.getBroadcastState(
                    new MapStateDescriptor<>("rules", Types.LONG, Types.LONG));
            if (!context.isRestored()) {
                rules.put(1L, Long.parseLong(options.get("seed")));
            }
            report(options, uid + ".rules", rules.entries());
        }

        private void list(
                FunctionInitializationContext context, String name, boolean union, long count)
                throws Exception {
            OperatorStateStore store = context.getOperatorStateStore();
            ListStateDescriptor<Long> descriptor = new ListStateDescriptor<>(name, Types.LONG);
            ListState<Long> state =
                    union ? store.getUnionListState(descriptor) : store.getListState(descriptor);
            int subtask = getRuntimeContext().getTaskInfo().getIndexOfThisSubtask();
            int subtasks = getRuntimeContext().getTaskInfo().getNumberOfParallelSubtasks();
            List<Long> elements = new ArrayList<>();
            state.get().forEach(elements::add);
            long first = (Long.parseLong(options.get("seed")) << 32) + (long) name.hashCode() * 64;
            for (long index = 0; index < count && !context.isRestored(); index++) {
                elements.add(first + index * subtasks + subtask);
            }
            if (union && (options.get("keep").equals("own") || name.equals("marks"))) {
                elements.removeIf(element -> Math.floorMod(element, subtasks) != subtask
                        && context.isRestored());
            }
            state.update(elements);
            if (options.get("more").equals("yes")) {
                report(options, uid + "." + name, elements);
            }
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) {}

        @Override
        public Long map(Long number) {
            return number;
        }
    }

    /** Gives each key a value once, and reports it when this run first sees the key. */
    static final class Keyed extends RichMapFunction<Long, Long> {
        private static final long serialVersionUID = 1;

        private final HashMap<String, String> options;
        private transient ValueState<String> value;
        private transient Set<Long> seen;

        Keyed(HashMap<String, String> options) {
            this.options = options;
        }

        @Override
        public void open(OpenContext context) {
            value = getRuntimeContext().getState(new ValueStateDescriptor<>("value", Types.STRING));
            seen = new HashSet<>();
        }

        @Override
        public Long map(Long number) throws IOException, InterruptedException {
            if (value.value() == null) {
                // Long enough that keyed state goes to files.
                long seed = Long.parseLong(options.get("seed"));
                Random random = new Random(seed * KEYS + number % KEYS);
                value.update(number % KEYS + " " + new BigInteger(20_000, random).toString(36));
            }
            if (seen.add(number % KEYS)) {
                report(options, "keyed.value", List.of(value.value()));
            }
            if (options.get("slow").equals("yes")) {
                Thread.sleep(20);
            }
            return number;
        }
    }
}

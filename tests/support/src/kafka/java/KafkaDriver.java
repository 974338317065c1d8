import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * A stock Kafka client that takes one command a line, with tabs between its {@code KEY=VALUE}
 * options, and answers each with a line. An option with a dot is a setting of the client, and so is
 * {@code acks}. {@link Administrator} has the commands that are not here.
 */
public final class KafkaDriver {
    private final Map<String, Load> loads = new HashMap<>();
    private final String bootstrap;

    private Administrator administrator;
    private Producer<byte[], byte[]> transaction;

    private KafkaDriver(String bootstrap) {
        this.bootstrap = bootstrap;
    }

    public static void main(String[] args) throws IOException {
        KafkaDriver driver = new KafkaDriver(args[0]);
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split("\t");
            Map<String, String> options = new HashMap<>();
            for (int index = 1; index < words.length; index++) {
                String[] pair = words[index].split("=", 2);
                options.put(pair[0], pair[1]);
            }
            try {
                System.out.println(driver.answer(words[0], options));
            } catch (Exception e) {
                System.out.println(describe(e));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    static String describe(Throwable error) {
        Throwable cause = error;
        while (cause.getCause() != null) {
            cause = cause.getCause();
        }
        String text = cause.getClass().getSimpleName() + ": " + cause.getMessage();
        return text.replace('\n', ' ');
    }

    private String answer(String command, Map<String, String> options) throws Exception {
        Properties settings = settings(options);
        String topic = options.get("topic");
        Load load = loads.get(options.get("name"));
        return switch (command) {
            case "write" -> {
                loads.put(options.get("name"), new Load(settings, options));
                yield "ok";
            }
            case "progress" -> load.progress();
            case "mark" -> load.mark();
            case "idle" -> load.idleSinceMark();
            case "time" -> load.time();
            case "stop" -> load.stop();
            case "read" -> TopicReader.read(settings, topic, Long.parseLong(options.get("rows")));
            case "commit-offset" ->
                TopicReader.commit(settings, topic, Long.parseLong(options.get("offset")));
            case "begin" -> {
                settings.put("transactional.id", "open");
                transaction = Load.producer(settings);
                transaction.initTransactions();
                transaction.beginTransaction();
                transaction.send(new ProducerRecord<>(topic, new byte[Load.ROW_ID_BYTES])).get();
                yield "ok";
            }
            case "end" -> {
                transaction.commitTransaction();
                yield "ok";
            }
            case "pose" -> FalseFollower.fetch(settings, options);
            default -> {
                if (administrator == null) {
                    administrator = new Administrator(settings(Map.of()));
                }
                yield administrator.answer(command, options);
            }
        };
    }

    private Properties settings(Map<String, String> options) {
        Properties settings = new Properties();
        settings.put("bootstrap.servers", bootstrap);
        settings.put("enable.metrics.push", "false");
        options.forEach((key, value) -> {
            if (key.contains(".") || key.equals("acks")) {
                settings.put(key, value);
            }
        });
        String user = options.get("user");
        if (user != null) {
            settings.put("security.protocol", "SASL_PLAINTEXT");
            settings.put("sasl.mechanism", "PLAIN");
            settings.put("sasl.jaas.config",
                    "org.apache.kafka.common.security.plain.PlainLoginModule required username=\""
                            + user + "\" password=\"" + user + "\";");
        }
        return settings;
    }
}

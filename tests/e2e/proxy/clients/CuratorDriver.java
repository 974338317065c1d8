import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.leader.LeaderLatchListener;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryNTimes;
import org.apache.zookeeper.KeeperException;
import org.apache.zookeeper.Op;
import org.apache.zookeeper.OpResult;
import org.apache.zookeeper.ZooKeeper;

/**
 * Lets a test work a Curator client. Its arguments are the connect string and whether to track the
 * ensemble. Each line of input is a command, and gets one line in answer.
 */
public final class CuratorDriver implements LeaderLatchListener {
    private static final int TIMEOUT_MS = 60_000;

    private final CuratorFramework client;
    private final LeaderLatch latch;
    private final List<ConnectionState> states = new CopyOnWriteArrayList<>();
    private final AtomicInteger losses = new AtomicInteger();

    private CuratorDriver(String connect, boolean tracker) {
        client = CuratorFrameworkFactory.builder()
                .connectString(connect)
                .ensembleTracker(tracker)
                .sessionTimeoutMs(2 * TIMEOUT_MS)
                .connectionTimeoutMs(TIMEOUT_MS)
                .retryPolicy(new RetryNTimes(1, 10))
                .build();
        client.getConnectionStateListenable().addListener((source, state) -> states.add(state));
        latch = new LeaderLatch(client, "/fluss-cluster-01/coordinators/election");
    }

    /** Serves commands until its input ends. */
    public static void main(String[] args) throws Exception {
        CuratorDriver driver = new CuratorDriver(args[0], Boolean.parseBoolean(args[1]));
        driver.client.start();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            try {
                System.out.println(driver.run(line.split(" ")));
            } catch (KeeperException refusal) {
                System.out.println(refusal.getClass().getSimpleName());
            }
        }
        System.exit(0);
    }

    @Override
    public void isLeader() {
        // Only losses are counted.
    }

    @Override
    public void notLeader() {
        losses.incrementAndGet();
    }

    private Object run(String[] words) throws Exception {
        return switch (words[0]) {
            case "lead" -> lead();
            case "create" ->
                client.create().creatingParentsIfNeeded().forPath(words[1], data(words[2]));
            case "set" -> client.setData().forPath(words[1], data(words[2])).getDataLength();
            case "get" -> client.getData().forPath(words[1]).length;
            case "children" -> client.getChildren().forPath(words[1]).size();
            case "pipeline" -> pipeline(words[1], Arrays.copyOfRange(words, 2, words.length));
            case "checked-set" -> checkedSet(words[1], data(words[2]));
            case "whoami" -> zookeeper().whoAmI().stream().map(who -> who.getUser()).toList();
            case "leader" -> latch.hasLeadership();
            case "losses" -> losses;
            case "states" -> states;
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        };
    }

    private boolean lead() throws Exception {
        latch.addListener(this);
        latch.start();
        return latch.await(TIMEOUT_MS, TimeUnit.MILLISECONDS);
    }

    /** Sends every write before it waits for any, and gives their codes. */
    private List<Integer> pipeline(String path, String[] sizes) throws Exception {
        List<CompletableFuture<Integer>> codes = new ArrayList<>();
        for (String size : sizes) {
            CompletableFuture<Integer> code = new CompletableFuture<>();
            zookeeper().setData(path, data(size), -1, (rc, p, c, stat) -> code.complete(rc), null);
            codes.add(code);
        }
        return codes.stream().map(CompletableFuture::join).toList();
    }

    /** Wraps a write as Kafka's controller does, and gives the code of each operation. */
    private List<Integer> checkedSet(String path, byte[] data) throws Exception {
        List<OpResult> results;
        try {
            results = zookeeper().multi(List.of(Op.check("/", -1), Op.setData(path, data, -1)));
        } catch (KeeperException failure) {
            results = failure.getResults();
        }
        return results.stream()
                .map(result -> result instanceof OpResult.ErrorResult error ? error.getErr() : 0)
                .toList();
    }

    private ZooKeeper zookeeper() throws Exception {
        client.blockUntilConnected();
        return client.getZookeeperClient().getZooKeeper();
    }

    private static byte[] data(String size) {
        return new byte[Integer.parseInt(size)];
    }
}

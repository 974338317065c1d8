package weir;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * A metadata commit that is about to be made, as a list of items. An item is never cut.
 *
 * <pre>{@code
 * Commit commit = Commit.splittable("kraft").add(2, 90, partitions.size());
 * }</pre>
 */
public final class Commit {
    private final String target;
    private final boolean atomic;
    private final List<Map<String, Long>> runs = new ArrayList<>();
    private String name = "";
    private boolean isFramed;
    private long items;

    private Commit(String target, boolean atomic) {
        this.target = Objects.requireNonNull(target);
        this.atomic = atomic;
    }

    /**
     * Starts a commit that must be made whole or not at all.
     *
     * @param target where it goes, such as {@code kraft}
     * @return a commit with no items yet
     */
    public static Commit atomic(String target) {
        return new Commit(target, true);
    }

    /**
     * Starts a commit that may be made in several batches.
     *
     * @param target where it goes, such as {@code kraft}
     * @return a commit with no items yet
     */
    public static Commit splittable(String target) {
        return new Commit(target, false);
    }

    /**
     * Names what is committed, for messages and for following its growth.
     *
     * @param subject a topic, table or path
     * @return this commit
     */
    public Commit named(String subject) {
        name = Objects.requireNonNull(subject);
        return this;
    }

    /**
     * Says that the items' bytes include Kafka's framing, which Weir otherwise adds for the target
     * {@code kraft}.
     *
     * @return this commit
     */
    public Commit framed() {
        isFramed = true;
        return this;
    }

    /**
     * Appends items of one size.
     *
     * @param records the records in each item
     * @param bytes the bytes of each item
     * @param count how many such items there are
     * @return this commit
     */
    public Commit add(long records, long bytes, long count) {
        if ((records | bytes | count) < 0) {
            throw new IllegalArgumentException("records, bytes and count cannot be negative");
        }
        items = Math.addExact(items, count);
        runs.add(Map.of("records", records, "bytes", bytes, "count", count));
        return this;
    }

    long items() {
        return items;
    }

    Map<String, Object> toJson() {
        Map<String, Object> json = new HashMap<>(
                Map.of("target", target, "name", name, "atomic", atomic, "items", runs));
        // A host of release 1.0 refuses the field.
        if (isFramed) {
            json.put("framed", true);
        }
        return json;
    }
}

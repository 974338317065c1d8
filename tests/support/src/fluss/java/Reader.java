import java.time.Duration;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.ScanRecord;
import org.apache.fluss.client.table.scanner.log.LogScanner;
import org.apache.fluss.client.table.scanner.log.ScanRecords;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TablePath;

/** Reads back what a {@link Writer} wrote. A KV table's log has one record for each new key. */
final class Reader {
    private Reader() {}

    /** As {@code MISSING DOUBLED REORDERED}, for a table that should have the rows 0 to N - 1. */
    @SuppressWarnings("try") // Fluss's scanner declares that closing it can throw anything.
    static String check(Connection connection, TablePath path, long rows) throws Exception {
        Table table = connection.getTable(path);
        int bucketCount = table.getTableInfo().getNumBuckets();
        List<Integer> buckets = IntStream.range(0, bucketCount).boxed().toList();
        Map<Integer, Long> ends = connection.getAdmin()
                .listOffsets(path, buckets, new OffsetSpec.LatestSpec()).all().get();
        long unread = ends.values().stream().mapToLong(Long::longValue).sum();

        BitSet seen = new BitSet();
        Map<TableBucket, Integer> highest = new HashMap<>();
        long doubled = 0;
        long reordered = 0;
        try (LogScanner scanner = table.newScan().createLogScanner()) {
            buckets.forEach(scanner::subscribeFromBeginning);
            while (unread > 0) {
                ScanRecords records = scanner.poll(Duration.ofSeconds(1));
                for (TableBucket bucket : records.buckets()) {
                    for (ScanRecord record : records.records(bucket)) {
                        int id = Math.toIntExact(record.getRow().getLong(0));
                        unread--;
                        doubled += seen.get(id) ? 1 : 0;
                        reordered += highest.merge(bucket, id, Math::max) > id ? 1 : 0;
                        seen.set(id);
                    }
                }
            }
        } catch (RuntimeException e) {
            throw new IllegalStateException("cannot read " + path + ": " + e, e);
        }
        long missing = rows - seen.get(0, Math.toIntExact(rows)).cardinality();
        return missing + " " + doubled + " " + reordered;
    }
}

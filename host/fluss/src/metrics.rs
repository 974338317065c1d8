//! Metrics from the `retention` section of the status report, which bounds the `table` label.

use weir_base::metrics::Metrics;

use crate::status::{RetentionStatus, Role, TableStatus};

weir_base::metrics! {
    /// 1 while the keeper follows the tables.
    WATCHING: Gauge = "weir_retention_watching" [];
    /// 1 while this host is set to trim.
    ENFORCING: Gauge = "weir_retention_enforcing" [];
    /// 1 while it is the one that trims.
    LEADER: Gauge = "weir_retention_leader" [];
    /// Tables with a `laketable` znode.
    TABLES: Gauge = "weir_retention_tables" [];
    /// Those that are stalled.
    STALLED_TABLES: Gauge = "weir_retention_stalled_tables" [];
    /// This host's trims: `written`, `conflict` or `failed`.
    TRIMS: Counter = "weir_retention_trims_total" ["outcome"];
    /// Trims that a commit overwrote.
    UNDONE: Counter = "weir_retention_undone_trims_total" [];
    /// Entries that trims dropped.
    DROPPED: Counter = "weir_retention_dropped_entries_total" [];
    /// Those of them that the lake was known to retain.
    DROPPED_RETAINED: Counter = "weir_retention_dropped_retained_entries_total" [];
    /// The znode's size. Only the host that reads the lists has the series of a `table`.
    SIZE: Gauge = "weir_laketable_size_bytes" ["table"];
    /// What can be both written and read back.
    BUDGET: Gauge = "weir_laketable_budget_bytes" ["table"];
    /// The budget less the size.
    HEADROOM: Gauge = "weir_laketable_headroom_bytes" ["table"];
    /// Its snapshots.
    ENTRIES: Gauge = "weir_laketable_entries" ["table"];
    /// Those that the policy would drop.
    DROPPABLE: Gauge = "weir_laketable_droppable_entries" ["table"];
    /// Its growth by commits, over the last 30 to 60 minutes.
    GROWTH: Gauge = "weir_laketable_growth_bytes_per_second" ["table"];
    /// When it would meet its budget, if nothing is trimmed.
    TIME_TO_LIMIT: Gauge = "weir_laketable_time_to_limit_seconds" ["table"];
    /// 1 once the readable snapshot has stopped advancing.
    STALLED: Gauge = "weir_laketable_stalled" ["table"];
    /// The commits since that snapshot, trimmed ones included.
    COMMITS_BEHIND: Gauge = "weir_laketable_commits_since_readable" ["table"];
    /// Trims in a row that a commit prevented or overwrote.
    LOST_TRIMS: Gauge = "weir_laketable_lost_trims" ["table"];
    /// 1 while it cannot be read, understood or trimmed.
    FAILING: Gauge = "weir_laketable_failing" ["table"];
}

/// Adds the samples.
pub fn collect(keeper: &RetentionStatus, metrics: &mut Metrics) {
    metrics.add(&WATCHING, [], keeper.watching);
    metrics.add(&ENFORCING, [], keeper.enforcing);
    metrics.add(&LEADER, [], keeper.role == Role::Leader);
    metrics.add(&TABLES, [], keeper.table_count);
    metrics.add(&STALLED_TABLES, [], keeper.stalled_count);
    metrics.add(&TRIMS, ["written"], keeper.totals.trims);
    metrics.add(&TRIMS, ["conflict"], keeper.totals.conflicts);
    metrics.add(&TRIMS, ["failed"], keeper.totals.failures);
    metrics.add(&UNDONE, [], keeper.totals.undone);
    metrics.add(&DROPPED, [], keeper.totals.dropped_entries);
    metrics.add(&DROPPED_RETAINED, [], keeper.totals.dropped_retained_entries);
    keeper.tables.iter().for_each(|status| table(status, metrics));
}

fn table(table: &TableStatus, metrics: &mut Metrics) {
    let id = &table.id.to_string();
    metrics.add(&SIZE, [id], table.bytes);
    metrics.add(&BUDGET, [id], table.bytes.map(|_| table.budget_bytes));
    metrics.add(&HEADROOM, [id], table.headroom_bytes);
    metrics.add(&ENTRIES, [id], table.entries);
    metrics.add(&DROPPABLE, [id], table.would_drop);
    metrics.add(&GROWTH, [id], table.growth_bytes_per_second);
    metrics.add(&TIME_TO_LIMIT, [id], table.seconds_to_limit);
    metrics.add(&STALLED, [id], table.stalled);
    metrics.add(&COMMITS_BEHIND, [id], table.commits_since_readable);
    metrics.add(&LOST_TRIMS, [id], table.lost_trims);
    metrics.add(&FAILING, [id], table.error.is_some());
}

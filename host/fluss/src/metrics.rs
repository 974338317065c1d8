//! Metrics from the `retention` section of the status report, which bounds the `table` label.

use weir_base::metrics::{Metrics, Sample};

use crate::status::{RetentionStatus, Role, TableStatus};

/// Adds the samples.
pub fn collect(keeper: &RetentionStatus, metrics: &mut Metrics) {
    let help = "Whether the keeper is watching the tables.";
    metrics.gauge("weir_retention_watching", help, &[], keeper.watching);
    let is_leader = keeper.role == Role::Leader;
    metrics.gauge("weir_retention_leader", "Whether this host trims.", &[], is_leader);
    let help = "Tables that have a laketable znode.";
    metrics.gauge("weir_retention_tables", help, &[], keeper.table_count);
    let help = "Tables that are stalled.";
    metrics.gauge("weir_retention_stalled_tables", help, &[], keeper.stalled_count);

    let totals = keeper.totals;
    let attempts =
        [("written", totals.trims), ("conflict", totals.conflicts), ("failed", totals.failures)];
    for (outcome, count) in attempts {
        let help = "Trims that this host tried.";
        metrics.counter("weir_retention_trims_total", help, &[("outcome", outcome)], count);
    }
    let help = "Written trims that a commit overwrote.";
    metrics.counter("weir_retention_undone_trims_total", help, &[], totals.undone);
    let help = "Entries that written trims dropped.";
    metrics.counter("weir_retention_dropped_entries_total", help, &[], totals.dropped_entries);
    let help = "Dropped entries that the lake was known to retain.";
    let retained = totals.dropped_retained_entries;
    metrics.counter("weir_retention_dropped_retained_entries_total", help, &[], retained);

    keeper.tables.iter().for_each(|table| collect_table(table, metrics));
}

fn collect_table(table: &TableStatus, metrics: &mut Metrics) {
    let id = table.id.to_string();
    let mut gauge = |name, help, value| metrics.gauge(name, help, &[("table", &id)], value);
    let budget = table.bytes.map(|_| table.budget_bytes);
    gauge("weir_laketable_size_bytes", "The znode's size.", table.bytes.number());
    gauge("weir_laketable_budget_bytes", "The largest usable size.", budget.number());
    let help = "The budget minus the size.";
    gauge("weir_laketable_headroom_bytes", help, table.headroom_bytes.number());
    gauge("weir_laketable_entries", "The snapshots in the znode.", table.entries.number());
    let help = "How fast commits make the znode grow.";
    gauge("weir_laketable_growth_bytes_per_second", help, table.growth_bytes_per_second);
    let help = "Time until the znode reaches its budget, if nothing is trimmed.";
    gauge("weir_laketable_time_to_limit_seconds", help, table.seconds_to_limit);
    let help = "Commits since the last readable snapshot, trimmed ones included.";
    gauge("weir_laketable_commits_since_readable", help, table.commits_since_readable.number());
    let help = "Whether the readable snapshot has stopped advancing.";
    gauge("weir_laketable_stalled", help, table.stalled.number());
    let help = "Entries that the policy would drop.";
    gauge("weir_laketable_droppable_entries", help, table.would_drop.number());
    let help = "Trims in a row that a commit prevented or overwrote.";
    gauge("weir_laketable_lost_trims", help, table.lost_trims.number());
    let help = "Whether the znode cannot be read, understood or trimmed.";
    gauge("weir_laketable_failing", help, table.error.is_some().number());
}

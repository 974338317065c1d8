//! Metrics from the `retention` section of the status report, which bounds the `table` label.

use weir_base::metrics::{Metrics, Sample};

use crate::status::{RetentionStatus, Role, TableStatus};

/// Adds the samples.
pub fn collect(keeper: &RetentionStatus, metrics: &mut Metrics) {
    let gauges = [
        (
            "weir_retention_watching",
            "Whether the keeper follows the tables.",
            keeper.watching.into(),
        ),
        ("weir_retention_leader", "Whether this host trims.", (keeper.role == Role::Leader).into()),
        ("weir_retention_tables", "Tables that have a laketable znode.", keeper.table_count),
        ("weir_retention_stalled_tables", "Tables that are stalled.", keeper.stalled_count),
    ];
    for (name, help, value) in gauges {
        metrics.gauge(name, help, &[], value);
    }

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

    keeper.tables.iter().for_each(|table| collect_table(table, metrics));
}

fn collect_table(table: &TableStatus, metrics: &mut Metrics) {
    let id = table.id.to_string();
    let mut gauge = |name, help, value| metrics.gauge(name, help, &[("table", &id)], value);
    let budget = table.bytes.map(|_| table.budget_bytes);
    gauge("weir_laketable_size_bytes", "The znode's size.", table.bytes.number());
    gauge("weir_laketable_budget_bytes", "What can be written and read back.", budget.number());
    gauge(
        "weir_laketable_headroom_bytes",
        "The budget less the size.",
        table.headroom_bytes.number(),
    );
    gauge("weir_laketable_entries", "The snapshots in the znode.", table.entries.number());
    gauge(
        "weir_laketable_growth_bytes_per_second",
        "How fast commits make the znode grow.",
        table.growth_bytes_per_second,
    );
    gauge(
        "weir_laketable_time_to_limit_seconds",
        "When the znode would meet its budget if nothing were trimmed.",
        table.seconds_to_limit,
    );
    gauge(
        "weir_laketable_commits_since_readable",
        "Commits since the last readable snapshot, trimmed ones included.",
        table.commits_since_readable.number(),
    );
    gauge(
        "weir_laketable_stalled",
        "Whether the readable snapshot has stopped advancing.",
        table.stalled.number(),
    );
    gauge(
        "weir_laketable_droppable_entries",
        "What the policy would drop.",
        table.would_drop.number(),
    );
    gauge(
        "weir_laketable_lost_trims",
        "Trims lost in a row to commits.",
        table.lost_trims.number(),
    );
    gauge(
        "weir_laketable_failing",
        "Whether the znode cannot be read, understood or trimmed.",
        table.error.is_some().number(),
    );
}

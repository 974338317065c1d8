//! Metrics from the `commits` section of the status report.

use weir_base::metrics::Metrics;

use super::status::CommitsStatus;

weir_base::metrics! {
    /// `allow`, `warn`, `split` or `reject`.
    COMMITS: Counter = "weir_commits_total" ["target", "verdict"];
    /// Batches that splits made.
    BATCHES: Counter = "weir_commit_batches_total" ["target"];
    /// The hard limit on a batch's records.
    MAX_RECORDS: Gauge = "weir_commit_limit_records" ["target"];
    /// The hard limit on its bytes.
    MAX_BYTES: Gauge = "weir_commit_limit_bytes" ["target"];
    /// The records of the worst recent commit.
    WORST_RECORDS: Gauge = "weir_commit_worst_records" ["target"];
    /// Its bytes.
    WORST_BYTES: Gauge = "weir_commit_worst_bytes" ["target"];
}

/// Adds the samples.
pub fn collect(commits: &CommitsStatus, metrics: &mut Metrics) {
    for (name, target) in &commits.targets {
        metrics.add(&COMMITS, [name, "allow"], target.allowed);
        metrics.add(&COMMITS, [name, "warn"], target.warned);
        metrics.add(&COMMITS, [name, "split"], target.split);
        metrics.add(&COMMITS, [name, "reject"], target.rejected);
        metrics.add(&BATCHES, [name], target.batches);
        metrics.add(&MAX_RECORDS, [name], target.max_records);
        metrics.add(&MAX_BYTES, [name], target.max_bytes);
        if let Some(worst) = &target.worst {
            metrics.add(&WORST_RECORDS, [name], worst.records);
            metrics.add(&WORST_BYTES, [name], worst.bytes);
        }
    }
}

//! Metrics from the `commits` section of the status report.

use weir_base::metrics::Metrics;

use super::status::CommitsStatus;

/// Adds the samples.
pub fn collect(commits: &CommitsStatus, metrics: &mut Metrics) {
    for (name, target) in &commits.targets {
        let label = ("target", name.as_str());
        for (verdict, count) in [
            ("allow", target.allowed),
            ("warn", target.warned),
            ("split", target.split),
            ("reject", target.rejected),
        ] {
            let help = "Commits, by verdict.";
            metrics.counter("weir_commits_total", help, &[label, ("verdict", verdict)], count);
        }
        let help = "Batches that commits were split into.";
        metrics.counter("weir_commit_batches_total", help, &[label], target.batches);

        let worst = target.worst.as_ref();
        let help = "The hard limit on a batch's records.";
        metrics.gauge("weir_commit_limit_records", help, &[label], target.max_records);
        let help = "The hard limit on a batch's bytes.";
        metrics.gauge("weir_commit_limit_bytes", help, &[label], target.max_bytes);
        let help = "The records of the worst recent commit.";
        metrics.gauge("weir_commit_worst_records", help, &[label], worst.map(|c| c.records));
        let help = "The bytes of the worst recent commit.";
        metrics.gauge("weir_commit_worst_bytes", help, &[label], worst.map(|c| c.bytes));
    }
}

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
            metrics.counter(
                "weir_commits_total",
                "Commits, by verdict.",
                &[label, ("verdict", verdict)],
                count,
            );
        }
        metrics.counter(
            "weir_commit_batches_total",
            "Batches that split commits made.",
            &[label],
            target.batches,
        );

        let worst = target.worst.as_ref();
        for (name, help, value) in [
            (
                "weir_commit_limit_records",
                "The hard limit on a batch's records.",
                target.max_records,
            ),
            ("weir_commit_limit_bytes", "The hard limit on a batch's bytes.", target.max_bytes),
            (
                "weir_commit_worst_records",
                "The records of the worst recent commit.",
                worst.map(|c| c.records),
            ),
            (
                "weir_commit_worst_bytes",
                "The bytes of the worst recent commit.",
                worst.map(|c| c.bytes),
            ),
        ] {
            metrics.gauge(name, help, &[label], value);
        }
    }
}

//! Metrics from the `flink` section of the status report. The watcher bounds their label sets.

use weir_base::headroom::Health;
use weir_base::metrics::Metrics;

use super::status::{FlinkStatus, SnapshotStatus};

/// Adds the samples.
pub fn collect(flink: &FlinkStatus, metrics: &mut Metrics) {
    metrics.gauge(
        "weir_flink_frame_size_bytes",
        "The most that a subtask can receive at restore.",
        &[],
        flink.frame_size_bytes,
    );
    metrics.gauge(
        "weir_flink_jobs_passed_over",
        "Older jobs that are not followed.",
        &[],
        flink.jobs_passed_over,
    );
    let verdicts = flink.verdicts;
    for (verdict, count) in
        [("allow", verdicts.allowed), ("warn", verdicts.warned), ("reject", verdicts.rejected)]
    {
        metrics.counter(
            "weir_flink_snapshots_total",
            "Checkpoints and savepoints read, by verdict.",
            &[("verdict", verdict)],
            count,
        );
    }
    for dir in &flink.dirs {
        metrics.gauge(
            "weir_flink_dir_unknown",
            "Whether the folder is empty or cannot be read.",
            &[("dir", &dir.path)],
            dir.health == Health::Unknown,
        );
    }
    for job in &flink.jobs {
        // Prometheus gives `job` its own meaning.
        let labels = [("job_id", job.id.as_str()), ("folder", job.folder.as_str())];
        metrics.gauge(
            "weir_flink_job_unknown",
            "Whether the job's newest file cannot be read.",
            &labels,
            job.problem.is_some(),
        );
        metrics.gauge(
            "weir_flink_job_superseded",
            "Whether a later job has carried on from it.",
            &labels,
            job.superseded,
        );
        if let Some(latest) = &job.latest {
            snapshot(latest, &labels, metrics);
        }
    }
}

fn snapshot(latest: &SnapshotStatus, job: &[(&'static str, &str)], metrics: &mut Metrics) {
    let whole = |number: u64| Some(number as f64);
    let change = latest.previous_bytes.map(|previous| latest.bytes as f64 - previous as f64);
    for (name, help, value) in [
        ("weir_flink_metadata_bytes", "The size of the latest _metadata.", whole(latest.bytes)),
        (
            "weir_flink_metadata_age_seconds",
            "The time since it was written.",
            Some(latest.age_seconds),
        ),
        ("weir_flink_metadata_change_bytes", "Its size less that of the one before.", change),
        (
            "weir_flink_metadata_growth_bytes_per_second",
            "The steady trend of its size.",
            latest.bytes_per_second,
        ),
        (
            "weir_flink_restore_bytes",
            "What its largest subtask receives at restore.",
            whole(latest.restore_bytes),
        ),
        (
            "weir_flink_union_elements",
            "The elements of all its union states.",
            whole(latest.union_elements),
        ),
    ] {
        metrics.gauge(name, help, job, value);
    }
    for verdict in ["allow", "warn", "reject"] {
        let labels = [job, &[("verdict", verdict)]].concat();
        metrics.gauge(
            "weir_flink_verdict",
            "1 for the verdict on the latest _metadata.",
            &labels,
            latest.verdict == verdict,
        );
    }
    for operator in &latest.operators {
        let labels = [job, &[("operator_id", &operator.id), ("operator", &operator.name)]].concat();
        metrics.gauge(
            "weir_flink_operator_bytes",
            "What one of the largest operators takes in the file.",
            &labels,
            operator.bytes,
        );
    }
    for state in &latest.union_states {
        let labels = [job, &[("operator_id", &state.operator_id), ("state", &state.name)]].concat();
        metrics.gauge(
            "weir_flink_union_state_elements",
            "The elements of one of the largest union states.",
            &labels,
            state.elements,
        );
    }
}

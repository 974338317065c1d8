//! Metrics from the `flink` section of the status report. The watcher bounds their label sets.

use weir_base::headroom::Health;
use weir_base::metrics::Metrics;

use super::status::{FlinkStatus, SnapshotStatus};

/// Adds the samples.
pub fn collect(flink: &FlinkStatus, metrics: &mut Metrics) {
    let help = "The frame size of the jobs that have none of their own.";
    metrics.gauge("weir_flink_frame_size_bytes", help, &[], flink.frame_size_bytes);
    let help = "Older jobs that are not watched, because there are too many.";
    metrics.gauge("weir_flink_jobs_passed_over", help, &[], flink.jobs_skipped);
    let verdicts = flink.verdicts;
    for (verdict, count) in
        [("allow", verdicts.allowed), ("warn", verdicts.warned), ("reject", verdicts.rejected)]
    {
        let help = "Checkpoints and savepoints read, by verdict.";
        metrics.counter("weir_flink_snapshots_total", help, &[("verdict", verdict)], count);
    }
    for dir in &flink.dirs {
        let help = "Whether the folder cannot be read, or is empty and may be the wrong one.";
        let is_unknown = dir.health == Health::Unknown;
        metrics.gauge("weir_flink_dir_unknown", help, &[("dir", &dir.path)], is_unknown);
    }
    for job in &flink.jobs {
        // Prometheus gives `job` its own meaning.
        let labels = [("job_id", job.id.as_str()), ("folder", job.folder.as_str())];
        let help = "Whether the job's newest file cannot be read.";
        metrics.gauge("weir_flink_job_unknown", help, &labels, job.problem.is_some());
        let help = "Whether a later job continues from this one.";
        metrics.gauge("weir_flink_job_superseded", help, &labels, job.superseded);
        let help = "Whether the job's checkpoints have stopped coming.";
        metrics.gauge("weir_flink_job_stopped", help, &labels, job.stopped);
        let help = "The frame size of the job's cluster.";
        metrics.gauge("weir_flink_job_frame_size_bytes", help, &labels, job.frame_size_bytes);
        if let Some(latest) = &job.latest {
            snapshot(latest, &labels, metrics);
        }
    }
}

fn snapshot(latest: &SnapshotStatus, job: &[(&'static str, &str)], metrics: &mut Metrics) {
    let change = latest.previous_bytes.map(|previous| latest.bytes as f64 - previous as f64);
    let help = "The size of the latest _metadata.";
    metrics.gauge("weir_flink_metadata_bytes", help, job, latest.bytes);
    let help = "The age of the latest _metadata.";
    metrics.gauge("weir_flink_metadata_age_seconds", help, job, latest.age_seconds);
    let help = "The size of the latest _metadata minus that of the one before.";
    metrics.gauge("weir_flink_metadata_change_bytes", help, job, change);
    let help = "How fast the job's _metadata grows.";
    let growth = latest.bytes_per_second;
    metrics.gauge("weir_flink_metadata_growth_bytes_per_second", help, job, growth);
    let help = "The bytes that the job's largest subtask receives at restore.";
    metrics.gauge("weir_flink_restore_bytes", help, job, latest.restore_bytes);
    for (bound, bytes) in [("lower", latest.rpc_bytes), ("upper", latest.rpc_upper_bytes)] {
        let labels = [job, &[("bound", bound)]].concat();
        let help = "The size of the largest message that the frame size limits.";
        metrics.gauge("weir_flink_rpc_bytes", help, &labels, bytes);
    }
    let help = "The elements of all the job's union states.";
    metrics.gauge("weir_flink_union_elements", help, job, latest.union_elements);
    for verdict in ["allow", "warn", "reject"] {
        let labels = [job, &[("verdict", verdict)]].concat();
        let help = "1 for the verdict on the latest _metadata.";
        metrics.gauge("weir_flink_verdict", help, &labels, latest.verdict == verdict);
    }
    for operator in &latest.operators {
        let labels = [job, &[("operator_id", &operator.id), ("operator", &operator.name)]].concat();
        let help = "The size in _metadata of one of the largest operators.";
        metrics.gauge("weir_flink_operator_bytes", help, &labels, operator.bytes);
    }
    for state in &latest.union_states {
        let labels = [job, &[("operator_id", &state.operator_id), ("state", &state.name)]].concat();
        let help = "The elements of one of the largest union states.";
        metrics.gauge("weir_flink_union_state_elements", help, &labels, state.elements);
    }
}

//! Metrics from the `flink` section of the status report. The watcher bounds their label sets.

use weir_base::headroom::Health;
use weir_base::metrics::Metrics;

use super::status::{FlinkStatus, JobStatus, SnapshotStatus};

weir_base::metrics! {
    /// The size of the latest `_metadata`. A savepoint's folder gives only six digits of the job's
    /// id, so savepoints are series of their own.
    BYTES: Gauge = "weir_flink_metadata_bytes" ["job_id", "folder"];
    /// Its age.
    AGE: Gauge = "weir_flink_metadata_age_seconds" ["job_id", "folder"];
    /// Its size less that of the one before.
    CHANGE: Gauge = "weir_flink_metadata_change_bytes" ["job_id", "folder"];
    /// The trend of that size.
    GROWTH: Gauge = "weir_flink_metadata_growth_bytes_per_second" ["job_id", "folder"];
    /// What the largest subtask receives at a restore.
    RESTORE_BYTES: Gauge = "weir_flink_restore_bytes" ["job_id", "folder"];
    /// The `lower` and `upper` bound of the largest message that the frame size limits.
    RPC_BYTES: Gauge = "weir_flink_rpc_bytes" ["job_id", "folder", "bound"];
    /// The frame size of the job's cluster.
    JOB_FRAME_SIZE: Gauge = "weir_flink_job_frame_size_bytes" ["job_id", "folder"];
    /// That of the jobs that have none of their own.
    FRAME_SIZE: Gauge = "weir_flink_frame_size_bytes" [];
    /// 1 for the verdict on the latest file.
    VERDICT: Gauge = "weir_flink_verdict" ["job_id", "folder", "verdict"];
    /// The size of each of the five largest operators.
    OPERATOR_BYTES: Gauge =
        "weir_flink_operator_bytes" ["job_id", "folder", "operator_id", "operator"];
    /// The elements of all union states.
    UNION_ELEMENTS: Gauge = "weir_flink_union_elements" ["job_id", "folder"];
    /// Those of each of the five largest.
    STATE_ELEMENTS: Gauge =
        "weir_flink_union_state_elements" ["job_id", "folder", "operator_id", "state"];
    /// 1 when the job's newest file cannot be read.
    UNKNOWN: Gauge = "weir_flink_job_unknown" ["job_id", "folder"];
    /// 1 when a later job carries on from it.
    SUPERSEDED: Gauge = "weir_flink_job_superseded" ["job_id", "folder"];
    /// 1 when its checkpoints have stopped coming.
    STOPPED: Gauge = "weir_flink_job_stopped" ["job_id", "folder"];
    /// 1 when the folder cannot be read, or is empty and may be the wrong one.
    DIR_UNKNOWN: Gauge = "weir_flink_dir_unknown" ["dir"];
    /// Checkpoints and savepoints that were read.
    SNAPSHOTS: Counter = "weir_flink_snapshots_total" ["verdict"];
    /// Older jobs that are not watched, because there are too many.
    SKIPPED: Gauge = "weir_flink_jobs_passed_over" [];
}

/// Adds the samples.
pub fn collect(flink: &FlinkStatus, metrics: &mut Metrics) {
    metrics.add(&FRAME_SIZE, [], flink.frame_size_bytes);
    metrics.add(&SKIPPED, [], flink.jobs_skipped);
    metrics.add(&SNAPSHOTS, ["allow"], flink.verdicts.allowed);
    metrics.add(&SNAPSHOTS, ["warn"], flink.verdicts.warned);
    metrics.add(&SNAPSHOTS, ["reject"], flink.verdicts.rejected);
    for dir in &flink.dirs {
        metrics.add(&DIR_UNKNOWN, [&dir.path], dir.health == Health::Unknown);
    }
    for job in &flink.jobs {
        let labels = [job.id.as_str(), &job.folder];
        metrics.add(&UNKNOWN, labels, job.problem.is_some());
        metrics.add(&SUPERSEDED, labels, job.superseded);
        metrics.add(&STOPPED, labels, job.stopped);
        metrics.add(&JOB_FRAME_SIZE, labels, job.frame_size_bytes);
        job.latest.iter().for_each(|latest| snapshot(job, latest, metrics));
    }
}

fn snapshot(
    JobStatus { id, folder, .. }: &JobStatus,
    latest: &SnapshotStatus,
    metrics: &mut Metrics,
) {
    let change = latest.previous_bytes.map(|previous| latest.bytes as f64 - previous as f64);
    metrics.add(&BYTES, [id, folder], latest.bytes);
    metrics.add(&AGE, [id, folder], latest.age_seconds);
    metrics.add(&CHANGE, [id, folder], change);
    metrics.add(&GROWTH, [id, folder], latest.bytes_per_second);
    metrics.add(&RESTORE_BYTES, [id, folder], latest.restore_bytes);
    metrics.add(&RPC_BYTES, [id, folder, "lower"], latest.rpc_bytes);
    metrics.add(&RPC_BYTES, [id, folder, "upper"], latest.rpc_upper_bytes);
    metrics.add(&UNION_ELEMENTS, [id, folder], latest.union_elements);
    for verdict in ["allow", "warn", "reject"] {
        metrics.add(&VERDICT, [id, folder, verdict], latest.verdict == verdict);
    }
    for operator in &latest.operators {
        metrics.add(&OPERATOR_BYTES, [id, folder, &operator.id, &operator.name], operator.bytes);
    }
    for state in &latest.union_states {
        metrics.add(&STATE_ELEMENTS, [id, folder, &state.operator_id, &state.name], state.elements);
    }
}

//! The `flink` section of a status report.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use weir_base::headroom::{Headroom, Health, Unit};
use weir_base::status_builder::StatusBuilder;
use weir_engine::decision::metadata::Verdict;

use crate::alerts;
use crate::fit::Fit;
use crate::format::Kind;

/// Jobs on the page's list of headroom, and in its alerts. The section has them all.
const RANKED: usize = 10;

/// What the watcher of Flink's folders knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FlinkStatus {
    /// The frame size of the jobs that have none of their own.
    pub frame_size_bytes: u64,
    /// The hard limit on a file, if one is set.
    pub max_bytes: Option<u64>,
    /// Each watched folder.
    pub dirs: Vec<DirStatus>,
    /// Each job that has files in them. A job's savepoints are listed apart from its checkpoints.
    pub jobs: Vec<JobStatus>,
    /// Older jobs that are not followed, because there are too many.
    #[serde(rename = "jobs_passed_over")]
    pub jobs_skipped: usize,
    /// The verdicts on files since the watcher started.
    pub verdicts: Verdicts,
    /// Why a configuration of Flink's cannot be read, or running jobs are not followed.
    #[serde(default)]
    pub problems: Vec<String>,
}

/// One watched folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DirStatus {
    /// Its path or URL.
    pub path: String,
    /// `ok`, or `unknown` if it cannot be read whole, or is empty and may be the wrong one.
    pub health: Health,
    /// Why it is unknown, unless it only awaits its first scan.
    pub problem: Option<String>,
    /// The jobs in it that have a snapshot.
    pub jobs: usize,
}

/// One job in one folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct JobStatus {
    /// The job's id. Savepoints give only its first six digits, and other folders give their name.
    pub id: String,
    /// Where its snapshots are.
    pub folder: String,
    /// By the verdict, and never `ok` if there is a problem.
    pub health: Health,
    /// Why its newest file cannot be read.
    pub problem: Option<String>,
    /// Whether a later job has carried on from this one, and raises the alerts in its place.
    pub superseded: bool,
    /// Whether its checkpoints have stopped coming, as those of a cancelled job have.
    #[serde(default)]
    pub stopped: bool,
    /// The frame size of its cluster.
    #[serde(default)]
    pub frame_size_bytes: u64,
    /// The version of its cluster, such as `1.20`, if that is known.
    #[serde(default)]
    pub flink_version: Option<String>,
    /// The latest that could be read.
    pub latest: Option<SnapshotStatus>,
}

/// A checkpoint or savepoint, and the verdict on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SnapshotStatus {
    /// Its `_metadata` file.
    pub path: String,
    /// What it is, if the file says.
    pub kind: Option<Kind>,
    /// Flink's number for it.
    pub checkpoint_id: u64,
    /// When the file was written.
    pub written_unix_ms: u64,
    /// How long ago that is.
    pub age_seconds: f64,
    /// The file's size.
    pub bytes: u64,
    /// The size of the snapshot before, which may be another job's.
    pub previous_bytes: Option<u64>,
    /// The trend of the size, once three have differed.
    pub bytes_per_second: Option<f64>,
    /// What its largest subtask receives at restore, at least.
    pub restore_bytes: u64,
    /// The least size of the largest message that the frame size limits: a task's deployment, or
    /// from Flink 2.2 on its acknowledgement of a checkpoint.
    #[serde(default)]
    pub rpc_bytes: u64,
    /// Its greatest size, if each subtask keeps only its own union state.
    #[serde(default)]
    pub rpc_upper_bytes: u64,
    /// Whether a restore fits the frame size, even if each subtask keeps all that it receives.
    #[serde(default)]
    pub fit: Fit,
    /// The elements of all its union states.
    pub union_elements: u64,
    /// Its five largest operators.
    pub operators: Vec<OperatorStatus>,
    /// The five union states with the most elements.
    pub union_states: Vec<UnionStatus>,
    /// `allow`, `warn` or `reject`. It is only reported.
    pub verdict: String,
    /// The policy's reason.
    pub message: Option<String>,
    /// The policy's forecast.
    pub seconds_to_limit: Option<f64>,
}

/// One of a snapshot's largest operators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct OperatorStatus {
    /// As Flink prints it.
    pub id: String,
    /// Its name, or else its uid or id.
    pub name: String,
    /// What it takes in the file.
    pub bytes: u64,
}

/// One union state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UnionStatus {
    /// Its operator's id.
    pub operator_id: String,
    /// Its operator's name, or else uid or id.
    pub operator: String,
    /// Its own name.
    pub name: String,
    /// Its elements over all subtasks.
    pub elements: u64,
    /// The same in the snapshot before.
    pub previous_elements: Option<u64>,
}

/// How many files got each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "SnapshotVerdicts"))]
#[non_exhaustive]
#[expect(missing_docs, reason = "one counter for each verdict")]
pub struct Verdicts {
    pub allowed: u64,
    pub warned: u64,
    pub rejected: u64,
}

impl Verdicts {
    pub(super) fn count(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Allow => self.allowed += 1,
            Verdict::Warn(_) => self.warned += 1,
            Verdict::Split(_) | Verdict::Reject(_) => self.rejected += 1,
        }
    }
}

impl FlinkStatus {
    /// Adds what the watcher of another storage knows.
    pub(super) fn merge(&mut self, other: Self) {
        self.dirs.extend(other.dirs);
        self.jobs.extend(other.jobs);
        self.jobs_skipped += other.jobs_skipped;
        self.verdicts.allowed += other.verdicts.allowed;
        self.verdicts.warned += other.verdicts.warned;
        self.verdicts.rejected += other.verdicts.rejected;
        self.problems.extend(other.problems);
    }

    pub(super) fn report(&self, builder: &mut StatusBuilder) {
        builder.raise(alerts::CHECKPOINT_UNSEEN, &self.problems);
        for dir in self.dirs.iter().filter(|dir| dir.health != Health::Ok) {
            builder.headroom.push(headroom(&dir.path, dir.health));
            builder.raise(alerts::CHECKPOINT_UNSEEN, &dir.problem);
        }
        let mut jobs: Vec<_> = self.jobs.iter().filter(|job| !job.superseded).collect();
        let has_running = jobs.iter().any(|job| !job.stopped);
        jobs.sort_by_key(|job| Reverse((job.health, !job.stopped, self.fullness(job))));
        for job in jobs.into_iter().take(RANKED) {
            let latest = job.latest.as_ref();
            builder.raise(alerts::CHECKPOINT_UNSEEN, &job.problem);
            builder.raise(alerts::CHECKPOINT_LARGE, latest.and_then(|it| it.message.as_ref()));
            // A job that cannot restore has stopped too, so that one stays in sight.
            let is_settled = matches!(job.health, Health::Ok | Health::Warning);
            if job.stopped && has_running && is_settled {
                continue;
            }
            let (used, limit) = self.nearest_limit(job).unzip();
            let seconds_to_limit =
                latest.filter(|_| !job.stopped).and_then(|it| it.seconds_to_limit);
            let row = headroom(&job.name(), job.health);
            builder.headroom.push(row.measured(used, limit, seconds_to_limit));
        }
        // With no row at all the host would count as seeing nothing.
        if self.jobs.is_empty() {
            let empty = self.dirs.iter().filter(|dir| dir.health == Health::Ok);
            let is_alone = builder.headroom.is_empty();
            builder
                .headroom
                .extend(empty.filter(|_| is_alone).map(|it| headroom(&it.path, it.health)));
        }
    }

    /// In millionths of its nearest limit.
    fn fullness(&self, job: &JobStatus) -> Option<u64> {
        self.nearest_limit(job).map(|measure| (share(measure) * 1e6) as u64)
    }

    /// The largest message against the frame size, or the file against its limit.
    fn nearest_limit(&self, job: &JobStatus) -> Option<(u64, u64)> {
        let latest = job.latest.as_ref()?;
        let message = (latest.rpc_bytes, job.frame_size_bytes);
        let file = self.max_bytes.map(|limit| (latest.bytes, limit));
        Some(file.filter(|&file| share(file) > share(message)).unwrap_or(message))
    }
}

fn share((used, limit): (u64, u64)) -> f64 {
    used as f64 / limit as f64
}

impl JobStatus {
    /// Unique, since jobs can share an id and savepoints a folder.
    fn name(&self) -> String {
        match self.folder.ends_with(&self.id) {
            true => self.folder.clone(),
            false => format!("{}/savepoint-{}", self.folder, self.id),
        }
    }
}

fn headroom(name: &str, health: Health) -> Headroom {
    let action = match health {
        Health::Ok => "watching",
        Health::Unknown => "cannot read the latest snapshot",
        Health::Warning => "warning",
        Health::Critical => "a restore may fail",
    };
    Headroom::new("checkpoint", name, Unit::Bytes, health, action)
}

//! The `flink` section of a status report.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use weir_base::headroom::{Headroom, Health, Unit};
use weir_base::status_builder::{Alert, StatusBuilder};
use weir_engine::decision::metadata::Verdict;

use crate::format::Kind;

/// Jobs on the page's list of headroom, and in its alerts. The section has them all.
const RANKED: usize = 10;

/// What the watcher of Flink's folders knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlinkStatus {
    /// The most that a subtask can receive at restore.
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
}

/// One watched folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DirStatus {
    /// The path, as given in the settings.
    pub path: String,
    /// `ok`, or `unknown` if it is empty or cannot be read whole.
    pub health: Health,
    /// Why it is unknown, unless it only awaits its first scan.
    pub problem: Option<String>,
    /// The jobs in it that have a snapshot.
    pub jobs: usize,
}

/// One job in one folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// The latest that could be read.
    pub latest: Option<SnapshotStatus>,
}

/// A checkpoint or savepoint, and the verdict on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub(super) fn report(&self, builder: &mut StatusBuilder) {
        for dir in self.dirs.iter().filter(|dir| dir.health != Health::Ok) {
            builder.headroom.push(headroom(&dir.path, dir.health));
            builder.alerts.extend(dir.problem.iter().map(|problem| Alert::new("flink", problem)));
        }
        let mut jobs: Vec<_> = self.jobs.iter().filter(|job| !job.superseded).collect();
        jobs.sort_by_key(|job| Reverse((job.health, job.latest.as_ref().map(|l| l.restore_bytes))));
        for job in jobs.into_iter().take(RANKED) {
            let latest = job.latest.as_ref();
            let (used, limit) = latest.map(|latest| self.nearest_limit(latest)).unzip();
            let seconds_to_limit = latest.and_then(|latest| latest.seconds_to_limit);
            let row = headroom(&job.name(), job.health);
            builder.headroom.push(row.measured(used, limit, seconds_to_limit));
            let messages =
                job.problem.iter().chain(latest.and_then(|latest| latest.message.as_ref()));
            builder.alerts.extend(messages.map(|message| Alert::new("flink", message)));
        }
    }

    /// The restore against the frame size, or the file against its limit.
    fn nearest_limit(&self, snapshot: &SnapshotStatus) -> (u64, u64) {
        let share = |(used, limit): (u64, u64)| used as f64 / limit as f64;
        let restore = (snapshot.restore_bytes, self.frame_size_bytes);
        let file = self.max_bytes.map(|limit| (snapshot.bytes, limit));
        file.filter(|&file| share(file) > share(restore)).unwrap_or(restore)
    }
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

//! One job's files, and its latest snapshot.

use std::cmp::Reverse;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};
use weir_base::headroom::Health;
use weir_base::text::printable;
use weir_engine::decision::metadata::Verdict;
use weir_storage::{Entry, Location};

use super::snapshot::Snapshot;
use super::status::JobStatus;
use crate::cluster::Clusters;
use crate::format::locate::{self, JobKey};
use crate::format::{self, ReadError};

/// Older files of a job are never read. They would add nothing to its history.
const FILES_KEPT: usize = 16;
/// A truncated file is assumed to be still being written, until it has not changed for this long.
const SETTLE_MS: u64 = 60_000;
const GONE: [ErrorKind; 2] = [ErrorKind::NotFound, ErrorKind::StaleNetworkFileHandle];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) key: JobKey,
    /// The newest first.
    files: Vec<File>,
    pub(super) latest: Option<Snapshot>,
    /// Another job has carried on from `latest`.
    pub(super) superseded: bool,
    /// Scans in a row that found none of its files.
    pub(super) missed: u32,
    /// The device that its watched folder was on when it was last found.
    #[serde(default)]
    pub(super) device: Option<u64>,
    #[serde(skip)]
    pub(super) verdict: Option<Verdict>,
    /// The name of the verdict that was last logged.
    #[serde(skip)]
    logged: &'static str,
    /// Scans in a row that found older files, but not `latest`.
    #[serde(skip)]
    latest_missed: u32,
    /// Its folder could not be listed, so what is known of it may be out of date.
    #[serde(skip)]
    pub(super) is_unlisted: bool,
}

/// A file that has been read, with the size and time that it had then.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct File {
    path: String,
    bytes: u64,
    modified_ms: u64,
    problem: Option<Problem>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Problem {
    message: String,
    shown_from_ms: u64,
    /// The fault lay with the filesystem, so the same bytes may yet be read.
    retry: bool,
}

impl File {
    fn needs_retry(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.retry)
    }
}

impl Problem {
    fn new(path: &str, error: &ReadError, now_ms: u64) -> Self {
        Self {
            message: format!("`{path}`: {error}"),
            shown_from_ms: if error.is_truncated() { now_ms.saturating_add(SETTLE_MS) } else { 0 },
            retry: error.io_kind().is_some(),
        }
    }
}

impl Job {
    pub(super) fn new(key: JobKey) -> Self {
        Self { key, ..Self::default() }
    }

    /// Where its snapshots are.
    pub(super) fn folder(&self) -> Option<Location> {
        self.key.folder.parse().ok()
    }

    pub(super) fn is_in(&self, dir: &Location) -> bool {
        self.folder().is_some_and(|folder| folder.starts_with(dir))
    }

    /// Whether its verdict is an alert.
    pub(super) fn is_alerting(&self) -> bool {
        !self.superseded && self.verdict.as_ref().is_some_and(|it| it.health() != Health::Ok)
    }

    /// How many of its files the next scan will try to read again.
    pub(super) fn retries(&self) -> usize {
        self.files.iter().filter(|file| file.needs_retry()).count()
    }

    pub(super) fn set_verdict(&mut self, verdict: Verdict) {
        let has_changed = std::mem::replace(&mut self.logged, verdict.name()) != verdict.name();
        if let Some(message) = verdict.message().filter(|_| has_changed) {
            tracing::warn!(verdict = verdict.name(), "{message}");
        }
        self.verdict = Some(verdict);
    }

    /// Flink deletes one checkpoint as it writes the next, and a single scan can miss both.
    pub(super) fn is_present(&self) -> bool {
        self.missed < 2
    }

    /// Takes the job's files as a scan found them, and reads those that are new.
    pub(super) fn read_new(&mut self, mut found: Vec<Entry>, now_ms: u64) -> Vec<Snapshot> {
        (self.missed, self.is_unlisted) = (0, false);
        found.sort_by_key(|file| Reverse((file.modified_ms, locate::order(file))));
        found.truncate(FILES_KEPT);
        self.forget_deleted_latest(&found);
        self.complete_latest(&found);
        let mut known = std::mem::take(&mut self.files);
        // Files older than all known ones are not read when deletions bring them into the list.
        let horizon_ms = known.get(FILES_KEPT - 1).map_or(0, |oldest| oldest.modified_ms);

        let mut snapshots = Vec::new();
        for Entry { location, bytes, modified_ms } in found {
            let path = location.to_string();
            let is_done = |file: &File| {
                (&file.path, file.bytes, file.modified_ms) == (&path, bytes, modified_ms)
                    && !file.needs_retry()
            };
            if let Some(position) = known.iter().position(is_done) {
                self.files.push(known.swap_remove(position));
                continue;
            }
            let mut file = File { path, bytes, modified_ms, problem: None };
            if modified_ms >= horizon_ms {
                match format::read(&location) {
                    // It may have been finished since the scan saw it.
                    Ok(report) if report.bytes != bytes => continue,
                    Ok(report) => {
                        snapshots.push(Snapshot::new(file.path.clone(), modified_ms, &report, None))
                    }
                    Err(error) if error.io_kind().is_some_and(|kind| GONE.contains(&kind)) => {
                        continue;
                    }
                    Err(error) => file.problem = Some(Problem::new(&file.path, &error, now_ms)),
                }
            }
            self.files.push(file);
        }
        snapshots
    }

    /// Release 1.0 stored no bounds, and a savepoint is never followed by a file that brings them.
    fn complete_latest(&mut self, found: &[Entry]) {
        if let Some(latest) = self.latest.as_mut().filter(|latest| !latest.has_bounds())
            && let Some(file) = found.iter().find(|file| file.location.to_string() == latest.path)
            && let Ok(report) = format::read(&file.location)
        {
            latest.set_bounds(&report, None);
            self.verdict = None;
        }
    }

    /// An operator who deletes a bad savepoint leaves an older one as the latest, to be read again.
    fn forget_deleted_latest(&mut self, found: &[Entry]) {
        let is_deleted = self.latest.as_ref().is_some_and(|latest| {
            let is_older = |file: &Entry| {
                file.modified_ms <= latest.size.at_ms && file.location.to_string() != latest.path
            };
            found.iter().all(is_older)
        });
        self.latest_missed = if is_deleted { self.latest_missed + 1 } else { 0 };
        if self.latest_missed >= 2 && !self.superseded {
            (self.latest, self.verdict, self.files) = Default::default();
        }
    }

    /// `None` for a job that is gone, or whose first file is still being written.
    pub(super) fn status(&self, clusters: &Clusters, now_ms: u64) -> Option<JobStatus> {
        let mut problems = self.files.iter().map_while(|file| file.problem.as_ref());
        let problem = problems.find(|problem| now_ms >= problem.shown_from_ms);
        let judged = self.latest.as_ref().zip(self.verdict.as_ref());
        if !self.is_present() || (judged.is_none() && problem.is_none()) {
            return None;
        }
        let health = judged.map_or(Health::Unknown, |(_, verdict)| verdict.health());
        let is_unknown = problem.is_some() || self.is_unlisted;
        let cluster =
            self.latest.as_ref().map_or(clusters.default_cluster(), |it| it.cluster(clusters));
        Some(JobStatus {
            id: printable(&self.key.id, 128),
            folder: printable(&self.key.folder, 512),
            health: if is_unknown { health.max(Health::Unknown) } else { health },
            problem: problem.map(|problem| problem.message.clone()),
            superseded: self.superseded,
            stopped: self.latest.as_ref().is_some_and(|latest| latest.is_overdue(now_ms)),
            frame_size_bytes: cluster.frame_size,
            flink_version: cluster.version.map(|version| version.to_string()),
            latest: judged.map(|(snapshot, verdict)| snapshot.status(cluster, verdict)),
        })
    }
}

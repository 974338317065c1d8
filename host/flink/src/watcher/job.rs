//! One job's files, and its latest snapshot.

use std::cmp::Reverse;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};
use weir_base::headroom::Health;
use weir_base::text::{self, printable};
use weir_engine::decision::metadata::Verdict;

use super::snapshot::Snapshot;
use super::status::JobStatus;
use crate::format::locate::{Found, JobKey};
use crate::format::{self, ReadError};

/// Older files of a job are never read. They would add nothing to its history.
const FILES_KEPT: usize = 16;
/// A truncated file is assumed to be still being written, until it has not changed for this long.
const SETTLE_MS: u64 = 60_000;
const GONE: [ErrorKind; 2] = [ErrorKind::NotFound, ErrorKind::StaleNetworkFileHandle];

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) key: JobKey,
    /// The newest first.
    files: Vec<File>,
    pub(super) latest: Option<Snapshot>,
    /// Another job has carried on from `latest`.
    pub(super) superseded: bool,
    /// Scans in a row that found none of its files.
    pub(super) missed: u32,
    #[serde(skip)]
    pub(super) verdict: Option<Verdict>,
    /// The name of the verdict that was last logged.
    #[serde(skip)]
    logged: &'static str,
    /// Scans in a row that found older files, but not `latest`.
    #[serde(skip)]
    latest_missed: u32,
}

/// A file that has been read, with the size and time that it had then.
#[derive(Debug, Serialize, Deserialize)]
struct File {
    path: String,
    bytes: u64,
    modified_ms: u64,
    problem: Option<Problem>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Problem {
    message: String,
    shown_from_ms: u64,
    /// The fault lay with the filesystem, so the same bytes may yet be read.
    retry: bool,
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
    pub(super) fn read_new(&mut self, mut found: Vec<Found>, now_ms: u64) -> Vec<Snapshot> {
        self.missed = 0;
        found.sort_by_key(|file| Reverse((file.modified_ms, file.order())));
        found.truncate(FILES_KEPT);
        self.forget_deleted_latest(&found);
        let mut known = std::mem::take(&mut self.files);
        // Files older than all known ones are not read when deletions bring them into the list.
        let horizon_ms = known.get(FILES_KEPT - 1).map_or(0, |oldest| oldest.modified_ms);

        let mut snapshots = Vec::new();
        for Found { path: real_path, bytes, modified_ms } in found {
            let path = text::path(&real_path);
            let is_done = |file: &File| {
                (&file.path, file.bytes, file.modified_ms) == (&path, bytes, modified_ms)
                    && !file.problem.as_ref().is_some_and(|problem| problem.retry)
            };
            if let Some(position) = known.iter().position(is_done) {
                self.files.push(known.swap_remove(position));
                continue;
            }
            let mut file = File { path, bytes, modified_ms, problem: None };
            if modified_ms >= horizon_ms {
                match format::read(&real_path) {
                    // It may have been finished since the scan saw it.
                    Ok(report) if report.bytes != bytes => continue,
                    Ok(report) => {
                        snapshots.push(Snapshot::new(file.path.clone(), modified_ms, &report))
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

    /// An operator who deletes a bad savepoint leaves an older one as the latest, to be read again.
    fn forget_deleted_latest(&mut self, found: &[Found]) {
        let is_deleted = self.latest.as_ref().is_some_and(|latest| {
            let is_older = |file: &Found| {
                file.modified_ms <= latest.size.at_ms && text::path(&file.path) != latest.path
            };
            found.iter().all(is_older)
        });
        self.latest_missed = if is_deleted { self.latest_missed + 1 } else { 0 };
        if self.latest_missed >= 2 && !self.superseded {
            (self.latest, self.verdict, self.files) = Default::default();
        }
    }

    /// `None` for a job that is gone, or whose first file is still being written.
    pub(super) fn status(&self, now_ms: u64) -> Option<JobStatus> {
        let mut problems = self.files.iter().map_while(|file| file.problem.as_ref());
        let problem = problems.find(|problem| now_ms >= problem.shown_from_ms);
        let judged = self.latest.as_ref().zip(self.verdict.as_ref());
        if !self.is_present() || (judged.is_none() && problem.is_none()) {
            return None;
        }
        let health = judged.map_or(Health::Unknown, |(_, verdict)| verdict.health());
        Some(JobStatus {
            id: printable(&self.key.id, 128),
            folder: printable(&self.key.folder, 512),
            health: if problem.is_some() { health.max(Health::Unknown) } else { health },
            problem: problem.map(|problem| problem.message.clone()),
            superseded: self.superseded,
            latest: judged.map(|(snapshot, verdict)| snapshot.status(verdict)),
        })
    }
}

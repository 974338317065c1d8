//! Reads the policy folder within a time limit, so that a mount that hangs stops no rollback.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use weir_base::folder_watch::FolderWatch;
use weir_base::text;
use weir_base::time_limit::TimeLimit;
use weir_base::worker::Signal;

use super::file::{FileCache, FileState};
use crate::decision::DecisionKind;

/// What follows a decision's name in the names of its two files.
pub(super) const POLICY_FILE: &str = ".wasm";
pub(super) const SHADOW_FILE: &str = ".shadow.wasm";

/// With no path, it is a folder that is always empty.
pub(super) struct PolicyFolder {
    dir: Option<PathBuf>,
    reads: TimeLimit,
    watch: Arc<Mutex<Option<FolderWatch>>>,
    cache: Arc<Mutex<FileCache>>,
    /// Why the latest scan failed.
    problem: Mutex<Option<String>>,
    /// Modules that no decision reads.
    misnamed: Mutex<Vec<String>>,
}

/// The files of one decision.
#[derive(Default)]
pub(super) struct Files {
    pub(super) policy: FileState,
    pub(super) shadow: FileState,
}

#[derive(Default)]
struct Scan {
    /// In the order of [`DecisionKind::ALL`].
    files: Vec<Files>,
    misnamed: Vec<String>,
}

impl PolicyFolder {
    pub(super) fn new(dir: Option<PathBuf>) -> Self {
        Self {
            dir,
            reads: TimeLimit::new(TimeLimit::FOR_READS),
            watch: Arc::default(),
            cache: Arc::default(),
            problem: Mutex::default(),
            misnamed: Mutex::default(),
        }
    }

    /// From the next scan on, a change in the folder notifies `signal`.
    pub(super) fn watch(&self, signal: Arc<Signal>) {
        let watch = self.dir.as_ref().map(|dir| FolderWatch::new(dir, move || signal.notify()));
        // A scan that hangs holds the lock. Polling finds every change all the same.
        if let Some(mut current) = self.watch.try_lock() {
            *current = watch;
        }
    }

    pub(super) fn path(&self, kind: DecisionKind, suffix: &str) -> Option<PathBuf> {
        Some(file_in(self.dir.as_ref()?, kind, suffix))
    }

    pub(super) fn read(&self, kind: DecisionKind, suffix: &str) -> FileState {
        let Some(path) = self.path(kind, suffix) else { return FileState::Absent };
        let found = self.reads.run(move || FileCache::default().state_of(&path));
        found.unwrap_or_else(|error| FileState::Unreadable(error.to_string()))
    }

    /// Gives `follow` the files of each decision, in the order of [`DecisionKind::ALL`]. A folder
    /// that is not mounted yet has not had its files removed, so then the list is empty. A folder
    /// that has come back counts as available only once `follow` has returned.
    pub(super) fn scan(&self, may_have_changed: bool, follow: impl FnOnce(Vec<Files>)) {
        let Some(dir) = self.dir.clone() else {
            return follow(DecisionKind::ALL.iter().map(|_| Files::default()).collect());
        };
        let shown = text::path(&dir);
        // An idle poll does not list the folder: that only finds misnamed files.
        let lists = may_have_changed || !self.misnamed.lock().is_empty();
        let (watch, cache) = (Arc::clone(&self.watch), Arc::clone(&self.cache));
        let scan = self.reads.run(move || {
            watch.lock().iter_mut().for_each(FolderWatch::renew);
            dir.exists().then(|| Scan::of(&dir, &mut cache.lock(), lists))
        });
        let (problem, Scan { files, misnamed }) = match scan {
            Ok(Some(scan)) => (None, scan),
            Ok(None) => (Some("is missing".to_owned()), Scan::default()),
            Err(error) => (Some(format!("cannot be read ({error})")), Scan::default()),
        };
        follow(files);
        *self.misnamed.lock() = misnamed;
        *self.problem.lock() = problem.map(|problem| {
            format!("the policy folder `{shown}` {problem}, so the policies stay as they were")
        });
    }

    /// Whether it was missing, or hung, at the latest scan.
    pub(super) fn is_unavailable(&self) -> bool {
        self.problem.lock().is_some()
    }

    pub(super) fn alerts(&self) -> Vec<String> {
        let misnamed = self.misnamed.lock().clone().into_iter().map(|name| {
            format!(
                "`{name}` in the policy folder is not read: name it for its decision, as in \
                 `write.wasm` or `write.shadow.wasm`"
            )
        });
        self.problem.lock().clone().into_iter().chain(misnamed).collect()
    }
}

impl Scan {
    fn of(dir: &Path, cache: &mut FileCache, lists: bool) -> Self {
        let files = DecisionKind::ALL.iter().map(|&kind| Files {
            policy: cache.state_of(&file_in(dir, kind, POLICY_FILE)),
            shadow: cache.state_of(&file_in(dir, kind, SHADOW_FILE)),
        });
        Self { files: files.collect(), misnamed: if lists { misnamed(dir) } else { Vec::new() } }
    }
}

fn file_in(dir: &Path, kind: DecisionKind, suffix: &str) -> PathBuf {
    dir.join(format!("{kind}{suffix}"))
}

/// The first few modules in a folder whose names no decision has, and that no link leads to.
fn misnamed(dir: &Path) -> Vec<String> {
    let is_misnamed = |name: &String| {
        let stem = name.strip_suffix(SHADOW_FILE).or_else(|| name.strip_suffix(POLICY_FILE));
        !name.starts_with('.') && stem.is_some_and(|stem| stem.parse::<DecisionKind>().is_err())
    };
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().take(1000);
    let paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    let linked: Vec<_> = paths.iter().filter_map(|path| path.read_link().ok()).collect();
    let names = paths.iter().filter_map(|path| path.file_name());
    let unlinked = names.filter(|name| linked.iter().all(|target| !target.ends_with(name)));
    unlinked.map(|name| name.to_string_lossy().into_owned()).filter(is_misnamed).take(3).collect()
}

#[test]
fn a_module_that_no_decision_would_read_is_misnamed() {
    let dir = tempfile::tempdir().unwrap();
    for name in ["write.wasm", "write.shadow.wasm", "write-shadow.wasm", ".x.wasm", "a.txt"] {
        fs::write(dir.path().join(name), "").unwrap();
    }
    assert_eq!(misnamed(dir.path()), ["write-shadow.wasm"]);
    std::os::unix::fs::symlink("write-shadow.wasm", dir.path().join("backoff.wasm")).unwrap();
    assert_eq!(misnamed(dir.path()), [""; 0]);
}

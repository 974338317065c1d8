//! Finds finished `_metadata` files in Flink's folders.
//!
//! ```text
//! <checkpoint dir>/<job id>/chk-<N>/_metadata
//! <savepoint dir>/savepoint-<first 6 of job id>-<random>/_metadata
//! ```

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use weir_base::{clock, text};

const FILE_NAME: &str = "_metadata";
/// Levels below the given folder, which leaves room for a folder per team and per application.
const MAX_DEPTH: usize = 5;
/// Folder entries that one search reads.
const MAX_ENTRIES: usize = 200_000;

/// A file as it was when it was found. A rewritten file counts as a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    pub(crate) bytes: u64,
    pub(crate) modified_ms: u64,
}

/// The snapshots that one job left in one place. Jobs in different places can share an id.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct JobKey {
    /// The job's id, as far as the folder's name gives it, or else that name.
    pub(crate) id: String,
    pub(crate) folder: String,
}

#[derive(Debug, Default)]
pub(crate) struct Search {
    pub(crate) found: Vec<Found>,
    /// The first place that could not be read, and why.
    pub(crate) first_error: Option<String>,
}

/// A path that leads to no `_metadata` file.
#[derive(Debug, thiserror::Error)]
#[error("`{}` {reason}", text::path(path))]
pub struct LocateError {
    path: PathBuf,
    reason: String,
}

/// The file itself, the one in a checkpoint or savepoint folder, or the latest in a job's folder.
pub fn latest(path: &Path) -> Result<PathBuf, LocateError> {
    let error = |reason: String| LocateError { path: path.to_owned(), reason };
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_dir() => return Ok(path.to_owned()),
        Ok(_) => {}
        Err(_) if path.to_string_lossy().contains("://") => {
            return Err(error("is a URL: copy its `_metadata` file here, or mount it".into()));
        }
        Err(cause) => return Err(error(format!("cannot be read: {cause}"))),
    }
    let Search { found, first_error } = search(path);
    // The checkpoint with the highest number is compared with the savepoints by time.
    let checkpoint = found.iter().max_by_key(|file| file.order());
    let savepoints = found.iter().filter(|file| checkpoint_number(file.folder()).is_none());
    let Some(latest) = savepoints.chain(checkpoint).max_by_key(|file| file.modified_ms) else {
        return Err(error(match first_error {
            Some(first_error) => format!("cannot be searched: {first_error}"),
            None => {
                "holds no finished `_metadata`: give a checkpoint, savepoint or job folder".into()
            }
        }));
    };
    let job = latest.job();
    match found.iter().find(|file| !file.job().is_same_job(&job)) {
        None => Ok(latest.path.clone()),
        Some(_) if path.join(FILE_NAME).is_file() => Ok(path.join(FILE_NAME)),
        Some(other) => Err(error(format!(
            "holds snapshots of several jobs: choose one, such as `{}` or `{}`",
            text::path(latest.folder()),
            text::path(other.folder()),
        ))),
    }
}

/// Whether the folders of two `_metadata` files show them to be of one job.
pub fn are_of_one_job(one: &Path, other: &Path) -> bool {
    let job = |path: &Path| Found { path: path.to_owned(), bytes: 0, modified_ms: 0 }.job();
    job(one).is_same_job(&job(other))
}

/// Searches under `root`, but never in a snapshot's folder or a job's state, which can hold
/// millions of files. Anything deleted during the search is skipped.
pub(crate) fn search(root: &Path) -> Search {
    let mut search = Search::default();
    let mut entries_left = MAX_ENTRIES;
    let mut folders = VecDeque::from([(root.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop_front() {
        let listed = Found::at(folder.join(FILE_NAME)).and_then(|file| {
            // A stray copy in any other folder must not hide the jobs below it.
            let is_leaf = is_snapshot(&folder) && (depth > 0 || file.is_some());
            search.found.extend(file);
            if is_leaf || depth == MAX_DEPTH {
                return Ok(Vec::new());
            }
            subfolders(&folder, &mut entries_left)
        });
        match listed {
            Ok(subfolders) => folders.extend(subfolders.into_iter().map(|sub| (sub, depth + 1))),
            Err(error) if error.kind() == io::ErrorKind::NotFound && depth > 0 => {}
            Err(_) if search.first_error.is_some() => {}
            Err(error) => search.first_error = Some(format!("`{}`: {error}", text::path(&folder))),
        }
    }
    search
}

fn subfolders(folder: &Path, entries_left: &mut usize) -> io::Result<Vec<PathBuf>> {
    let mut subfolders = Vec::new();
    for entry in fs::read_dir(folder)? {
        *entries_left = entries_left.checked_sub(1).ok_or_else(|| {
            io::Error::other(format!(
                "the search exceeded {MAX_ENTRIES} entries, so choose a subfolder"
            ))
        })?;
        let entry = entry?;
        let name = entry.file_name();
        let name = name.to_string_lossy();
        let is_state = matches!(&*name, "shared" | "taskowned") && holds_a_job(folder);
        if is_state || name.starts_with('.') || name == "lost+found" {
            continue;
        }
        let Ok(kind) = entry.file_type() else { continue };
        if kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) {
            subfolders.push(entry.path());
        }
    }
    Ok(subfolders)
}

/// Distinguishes Flink's own `shared` from a team's folder of that name.
fn holds_a_job(folder: &Path) -> bool {
    is_named_as_job(folder) || ["shared", "taskowned"].iter().all(|sub| folder.join(sub).is_dir())
}

pub(crate) fn is_named_as_job(folder: &Path) -> bool {
    is_hex(name_of(folder), 32)
}

fn is_snapshot(folder: &Path) -> bool {
    checkpoint_number(folder).is_some() || savepoint_job(folder).is_some()
}

impl JobKey {
    /// Whether they are the same, or the checkpoints and the savepoints of one job in one folder.
    fn is_same_job(&self, other: &Self) -> bool {
        self.folder == other.folder && self.id.get(..6) == other.id.get(..6)
    }
}

impl Found {
    fn at(path: PathBuf) -> io::Result<Option<Self>> {
        match fs::metadata(&path) {
            Ok(file) if file.is_file() => {
                let modified = file.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                Ok(Some(Self { path, bytes: file.len(), modified_ms: clock::millis(modified) }))
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    pub(crate) fn job(&self) -> JobKey {
        let folder = self.folder();
        let parent = folder.parent().unwrap_or(folder);
        let (id, folder) = match (checkpoint_number(folder), savepoint_job(folder)) {
            (Some(_), _) => (name_of(parent), parent),
            (_, Some(id)) => (id, parent),
            _ => (name_of(folder), folder),
        };
        JobKey { id: id.to_owned(), folder: folder.to_string_lossy().into_owned() }
    }

    /// Sorts one job's snapshots from old to new. A copy keeps their numbers, but not their times.
    pub(crate) fn order(&self) -> (Option<u64>, u64) {
        (checkpoint_number(self.folder()), self.modified_ms)
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

fn checkpoint_number(folder: &Path) -> Option<u64> {
    name_of(folder).strip_prefix("chk-")?.parse().ok()
}

fn savepoint_job(folder: &Path) -> Option<&str> {
    let (job, _random) = name_of(folder).strip_prefix("savepoint-")?.split_once('-')?;
    is_hex(job, 6).then_some(job)
}

fn name_of(folder: &Path) -> &str {
    folder.file_name().and_then(OsStr::to_str).unwrap_or_default()
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

//! Finds finished `_metadata` files in Flink's folders.
//!
//! ```text
//! <checkpoint dir>/<job id>/chk-<N>/_metadata
//! <savepoint dir>/savepoint-<first 6 of job id>-<random>/_metadata
//! ```

mod bucket;
mod disk;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_storage::{Entry, Location};

/// The name of the file in a snapshot's folder.
pub const FILE_NAME: &str = "_metadata";
/// Levels below the given folder, which leaves room for a folder per team and per application.
const MAX_DEPTH: usize = 5;
/// Folder entries that one search reads.
const MAX_ENTRIES: usize = 200_000;
/// A job's folders of state files, which can hold millions.
const STATE_FOLDERS: [&str; 2] = ["shared", "taskowned"];

/// A file as it was when it was found. A rewritten file counts as a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Found {
    pub(crate) file: Entry,
    /// The same for every symbolic link to it.
    pub(crate) real: Location,
    /// Whether a link below the searched folder led to it.
    pub(crate) is_linked: bool,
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
    /// Every such place.
    pub(crate) unreadable: BTreeSet<Location>,
    /// Whether Flink has made a job's folders here. A cancelled job leaves those behind.
    pub(crate) has_job_folder: bool,
    /// Tells an empty folder from the empty mount point below it. 0 in an object store.
    pub(crate) device: u64,
    /// The requests that an object store was sent.
    pub(crate) listings: u64,
    entries: usize,
}

/// A path that leads to no `_metadata` file.
#[derive(Debug, thiserror::Error)]
#[error("`{path}` {reason}")]
pub struct LocateError {
    path: Location,
    reason: String,
}

/// The file itself, the one in a checkpoint or savepoint folder, or the latest in a job's folder.
pub fn latest(path: &Location) -> Result<Entry, LocateError> {
    let error = |reason: String| LocateError { path: path.clone(), reason };
    let unreadable = |cause: io::Error| error(format!("cannot be read: {cause}"));
    if let Some(file) = path.stat().map_err(unreadable)? {
        return Ok(file);
    }
    if let Some(local) = path.local()
        && !local.metadata().map_err(unreadable)?.is_dir()
    {
        return Err(error("is not a regular file: to read a pipe, give `-`".into()));
    }
    let Search { found, first_error, .. } = search(path);
    let found = distinct(found);
    // The checkpoint with the highest number is compared with the savepoints by time.
    let checkpoint = found.iter().max_by_key(|file| order(file));
    let savepoints = found.iter().filter(|file| order(file).0.is_none());
    let Some(latest) = savepoints.chain(checkpoint).max_by_key(|file| file.modified_ms) else {
        return Err(error(match first_error {
            Some(first_error) => format!("cannot be searched: {first_error}"),
            None => {
                "holds no finished `_metadata`: give a checkpoint, savepoint or job folder".into()
            }
        }));
    };
    let own = found.iter().find(|file| file.location == path.join(FILE_NAME));
    match (found.iter().find(|file| !are_of_one_job(&file.location, &latest.location)), own) {
        (None, _) => Ok(latest.clone()),
        (Some(_), Some(own)) => Ok(own.clone()),
        (Some(other), None) => Err(error(format!(
            "holds snapshots of several jobs: choose one, such as `{}` or `{}`",
            latest.location.parent(),
            other.location.parent(),
        ))),
    }
}

/// Whether the folders of two `_metadata` files show them to be of one job. That can be its
/// checkpoints and its savepoints in one folder.
pub fn are_of_one_job(one: &Location, other: &Location) -> bool {
    let (one, other) = (JobKey::of(one), JobKey::of(other));
    one.folder == other.folder && one.id.get(..6) == other.id.get(..6)
}

/// Searches under `root`, but never in a snapshot's folder or a job's state. Anything deleted during
/// the search is skipped.
pub(crate) fn search(root: &Location) -> Search {
    let mut search = Search::default();
    match root.local() {
        Some(root) => disk::search(root, &mut search),
        None => bucket::search(root, &mut search),
    }
    search
}

/// Each file once, under the name that has no link in it. Folders that overlap find a file twice.
pub(crate) fn distinct(mut found: Vec<Found>) -> Vec<Entry> {
    found.sort_by(|a, b| (&a.real, a.is_linked).cmp(&(&b.real, b.is_linked)));
    found.dedup_by(|later, first| later.real == first.real);
    found.into_iter().map(|found| found.file).collect()
}

/// Sorts one job's snapshots from old to new. A copy keeps their numbers, but not their times.
pub(crate) fn order(file: &Entry) -> (Option<u64>, u64) {
    (checkpoint_number(file.location.parent().name()), file.modified_ms)
}

pub(crate) fn is_job_id(name: &str) -> bool {
    is_hex(name, 32)
}

impl Search {
    fn fail(&mut self, folder: &Location, error: &io::Error) {
        self.first_error.get_or_insert_with(|| format!("`{folder}`: {error}"));
        self.unreadable.insert(folder.clone());
    }

    fn count_entry(&mut self) -> io::Result<()> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            let why = format!("the search exceeded {MAX_ENTRIES} entries, so choose a subfolder");
            return Err(io::Error::other(why));
        }
        Ok(())
    }
}

impl JobKey {
    /// By the folders above a `_metadata` file.
    pub(crate) fn of(file: &Location) -> Self {
        let own = file.parent();
        let parent = own.parent();
        let (id, folder) = match (checkpoint_number(own.name()), savepoint_job(own.name())) {
            (Some(_), _) => (parent.name(), &parent),
            (_, Some(id)) => (id, &parent),
            _ => (own.name(), &own),
        };
        Self { id: id.to_owned(), folder: folder.to_text() }
    }
}

fn is_snapshot(name: &str) -> bool {
    checkpoint_number(name).is_some() || savepoint_job(name).is_some()
}

fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name == "lost+found"
}

fn checkpoint_number(name: &str) -> Option<u64> {
    name.strip_prefix("chk-")?.parse().ok()
}

fn savepoint_job(name: &str) -> Option<&str> {
    let (job, _random) = name.strip_prefix("savepoint-")?.split_once('-')?;
    is_hex(job, 6).then_some(job)
}

fn name_of(folder: &Path) -> &str {
    folder.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

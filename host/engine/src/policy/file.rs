//! Follows one file of the policy folder by its content.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_base::state::{has_content, read_bounded};

use super::code::Content;
use crate::sandbox::{Digest, MAX_MODULE_BYTES};

/// What was found under a name.
#[derive(Default)]
pub(super) enum FileState {
    #[default]
    Absent,
    Unreadable(String),
    Present(Content),
    /// The store has not been read yet.
    Unknown,
}

impl FileState {
    pub(super) fn id(&self) -> Option<Digest> {
        if let Self::Present(content) = self { Some(content.id()) } else { None }
    }
}

/// Reads and hashes a file only if it may have changed. For a module that holds an interpreter,
/// doing so at every poll would cost more than all else in an idle host.
#[derive(Default)]
pub(super) struct FileCache(BTreeMap<PathBuf, CachedFile>);

struct CachedFile {
    stamp: Stamp,
    /// When the file was first seen with that stamp.
    since: Instant,
    /// Whether it was read so long after that, that any later write gives it another stamp.
    is_settled: bool,
    content: Content,
}

/// The device, the inode, the length and the time of the last change, which no program can set.
type Stamp = (u64, u64, u64, i64, i64);

/// More than the coarsest step of a filesystem's times.
const STAMP_STEP: Duration = Duration::from_secs(3);

impl FileCache {
    pub(super) fn state_of(&mut self, path: &Path) -> FileState {
        let cached = self.0.remove(path);
        // Most names are absent at most polls, and this is the cheapest way to find that out.
        if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return FileState::Absent;
        }
        match path.metadata().and_then(|found| refresh(path, &found, cached)) {
            Ok(file) => {
                FileState::Present(self.0.entry(path.to_owned()).or_insert(file).content.clone())
            }
            Err(error) if error.kind() != ErrorKind::NotFound => {
                FileState::Unreadable(format!("it cannot be read: {error}"))
            }
            Err(_) if path.is_symlink() => {
                FileState::Unreadable("it is a broken link: fix it or remove it".into())
            }
            Err(_) => FileState::Absent,
        }
    }
}

fn refresh(path: &Path, found: &Metadata, cached: Option<CachedFile>) -> io::Result<CachedFile> {
    let stamp = (found.dev(), found.ino(), found.len(), found.ctime(), found.ctime_nsec());
    let now = clock::now();
    let (since, known) = match cached {
        Some(cached) if cached.stamp == stamp && cached.is_settled => return Ok(cached),
        Some(cached) => {
            (if cached.stamp == stamp { cached.since } else { now }, Some(cached.content))
        }
        None => (now, None),
    };
    // The known bytes are those that the serving module holds, so they are kept only once.
    let content = match known {
        Some(known) if has_content(path, &known.bytes)? => known,
        _ => read_bounded(path, MAX_MODULE_BYTES)?.into(),
    };
    Ok(CachedFile { stamp, since, is_settled: now - since >= STAMP_STEP, content })
}

/// What to do after a poll.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Nothing new.
    Stay,
    /// The file is what was last put in service, so any error about it is cleared.
    Settled,
    Report(String),
    Load(Content),
    /// The file has been gone long enough to count as removed.
    Removed,
}

/// `rm` before `cp`, and editors that rename, leave the name empty for a moment.
pub(super) const REMOVAL_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Tracker {
    /// Content that failed is not compiled again at every poll.
    tried: Option<Digest>,
    presence: Presence,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Presence {
    /// The folder has not been read yet.
    #[default]
    Unknown,
    Present,
    /// It may be about to be replaced.
    AbsentSince(Instant),
    Removed,
}

impl Tracker {
    /// `published` takes the place of a file that is not there. `accepted` is the id of what was
    /// last put in service, if anything was.
    pub(super) fn observe(
        &mut self,
        found: FileState,
        published: FileState,
        accepted: Option<&Digest>,
        now: Instant,
    ) -> Step {
        let since = if let Presence::AbsentSince(since) = self.presence { since } else { now };
        let has_stayed_away =
            self.is_removed() || now.saturating_duration_since(since) >= REMOVAL_GRACE;
        let was_a_file = accepted.is_some() && accepted != published.id().as_ref();
        self.presence = match found {
            FileState::Absent if has_stayed_away || !was_a_file => Presence::Removed,
            FileState::Absent => Presence::AbsentSince(since),
            _ => Presence::Present,
        };
        let tried = self.tried.take();
        let offered = if self.is_removed() { published } else { found };
        match offered {
            FileState::Unreadable(why) => Step::Report(why),
            FileState::Absent if accepted.is_none() => Step::Settled,
            FileState::Absent if self.is_removed() => Step::Removed,
            FileState::Absent | FileState::Unknown => Step::Stay,
            FileState::Present(content) => {
                let id = self.tried.insert(content.id());
                if accepted == Some(id) {
                    Step::Settled
                } else if tried.as_ref() == Some(id) {
                    Step::Stay
                } else {
                    Step::Load(content)
                }
            }
        }
    }

    /// Whether the policy folder has this file, or had it a moment ago.
    pub(super) fn has_file(&self) -> bool {
        matches!(self.presence, Presence::Present | Presence::AbsentSince(_))
    }

    /// Whether the policy folder is known to lack it, so that the store decides.
    pub(super) fn is_removed(&self) -> bool {
        self.presence == Presence::Removed
    }

    /// The id of the content at the latest poll, whether or not it went into service.
    pub(super) fn seen(&self) -> Option<&Digest> {
        self.tried.as_ref()
    }

    /// Tries failed content again, because it may work with new settings.
    pub(super) fn retry_rejected(&mut self) {
        self.tried = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn present(text: &str) -> FileState {
        FileState::Present(Vec::from(text).into())
    }

    #[test]
    fn a_file_is_removed_only_after_staying_away() {
        let (mut tracker, start, old) =
            (Tracker::default(), weir_base::clock::now(), Digest::of(b"old"));
        let mut see = |found, ms| {
            tracker.observe(found, FileState::Absent, Some(&old), start + Duration::from_millis(ms))
        };
        assert_eq!(see(FileState::Absent, 0), Step::Stay);
        assert_eq!(see(present("old"), 1900), Step::Settled);
        assert_eq!(see(FileState::Absent, 2100), Step::Stay);
        assert_eq!(see(FileState::Absent, 4099), Step::Stay);
        assert_eq!(see(FileState::Absent, 4100), Step::Removed);
    }

    #[test]
    fn a_settled_file_is_not_read_again_until_its_stamp_changes() {
        let dir = tempfile::tempdir().unwrap();
        let (path, mut cache) = (dir.path().join("write.wasm"), FileCache::default());
        let read = |cache: &mut FileCache| match cache.state_of(&path) {
            FileState::Present(content) => String::from_utf8(content.bytes.to_vec()).unwrap(),
            _ => String::new(),
        };
        std::fs::write(&path, "old").unwrap();
        assert_eq!(read(&mut cache), "old");
        let falsify = |cache: &mut FileCache| {
            cache.0.values_mut().for_each(|file| file.content = Vec::from("cached").into());
        };
        falsify(&mut cache);
        cache.0.values_mut().for_each(|file| file.since -= STAMP_STEP);
        assert_eq!(read(&mut cache), "old");
        falsify(&mut cache);
        assert_eq!(read(&mut cache), "cached");
        std::fs::write(&path, "newer").unwrap();
        assert_eq!(read(&mut cache), "newer");
    }

    #[test]
    fn an_empty_file_is_content_that_fails_and_is_tried_once() {
        let (mut tracker, now, old) =
            (Tracker::default(), weir_base::clock::now(), Digest::of(b"old"));
        let see = |tracker: &mut Tracker, at| {
            tracker.observe(present(""), FileState::Absent, Some(&old), at)
        };
        assert_eq!(see(&mut tracker, now), Step::Load(Vec::new().into()));
        assert_eq!(see(&mut tracker, now + 10 * REMOVAL_GRACE), Step::Stay);
        tracker.retry_rejected();
        assert_eq!(see(&mut tracker, now), Step::Load(Vec::new().into()));
    }
}

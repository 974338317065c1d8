//! Follows one file of the policy folder by its content.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use weir_base::state::read_bounded;

use crate::decision::DecisionKind;
use crate::sandbox::{Digest, MAX_MODULE_BYTES};

/// What follows a decision's name in the names of its two files.
pub(super) const POLICY_FILE: &str = ".wasm";
pub(super) const SHADOW_FILE: &str = ".shadow.wasm";

/// The first few modules in a folder whose names no decision has, and that no link leads to.
pub(super) fn misnamed(dir: &Path) -> Vec<String> {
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

/// What was found under a name.
pub(super) enum FileState {
    Absent,
    Unreadable(String),
    Present(Vec<u8>),
}

impl FileState {
    pub(super) fn at(path: &Path) -> Self {
        // Most names are absent at most polls, and this is the cheapest way to find that out.
        if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return Self::Absent;
        }
        match read_bounded(path, MAX_MODULE_BYTES) {
            Ok(bytes) => Self::Present(bytes),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Self::Unreadable(format!("it cannot be read: {error}"))
            }
            Err(_) if path.is_symlink() => {
                Self::Unreadable("it is a broken link: fix it or remove it".into())
            }
            Err(_) => Self::Absent,
        }
    }
}

/// What to do after a poll.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// Nothing new.
    Stay,
    /// The file is what was last put in service, so any error about it is cleared.
    Settled,
    Report(String),
    Load(Vec<u8>),
    /// The file has been gone long enough to count as removed.
    Removed,
}

/// `rm` before `cp`, and editors that rename, leave the name empty for a moment.
pub(super) const REMOVAL_GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Tracker {
    /// Content that failed is not compiled again at every poll.
    tried: Option<Digest>,
    absent_since: Option<Instant>,
}

impl Tracker {
    /// `accepted` is the content that was last put in service, if any.
    pub(super) fn observe(
        &mut self,
        found: FileState,
        accepted: Option<&Digest>,
        now: Instant,
    ) -> Step {
        let (tried, absent_since) = (self.tried.take(), self.absent_since.take());
        match found {
            FileState::Unreadable(why) => Step::Report(why),
            FileState::Absent if accepted.is_none() => Step::Settled,
            FileState::Absent => {
                let since = *self.absent_since.insert(absent_since.unwrap_or(now));
                if now.saturating_duration_since(since) >= REMOVAL_GRACE {
                    Step::Removed
                } else {
                    Step::Stay
                }
            }
            FileState::Present(bytes) => {
                let digest = self.tried.insert(Digest::of(&bytes));
                if accepted == Some(digest) {
                    Step::Settled
                } else if tried.as_ref() == Some(digest) {
                    Step::Stay
                } else {
                    Step::Load(bytes)
                }
            }
        }
    }

    /// The content at the latest poll, whether or not it went into service.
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
        FileState::Present(text.into())
    }

    #[test]
    fn a_file_is_removed_only_after_staying_away() {
        let (mut tracker, start, old) =
            (Tracker::default(), weir_base::clock::now(), Digest::of(b"old"));
        let mut see =
            |found, ms| tracker.observe(found, Some(&old), start + Duration::from_millis(ms));
        assert_eq!(see(FileState::Absent, 0), Step::Stay);
        assert_eq!(see(present("old"), 1900), Step::Settled);
        assert_eq!(see(FileState::Absent, 2100), Step::Stay);
        assert_eq!(see(FileState::Absent, 4099), Step::Stay);
        assert_eq!(see(FileState::Absent, 4100), Step::Removed);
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

    #[test]
    fn an_empty_file_is_content_that_fails_and_is_tried_once() {
        let (mut tracker, now, old) =
            (Tracker::default(), weir_base::clock::now(), Digest::of(b"old"));
        assert_eq!(tracker.observe(present(""), Some(&old), now), Step::Load(Vec::new()));
        assert_eq!(tracker.observe(present(""), Some(&old), now + 10 * REMOVAL_GRACE), Step::Stay);
        tracker.retry_rejected();
        assert_eq!(tracker.observe(present(""), Some(&old), now), Step::Load(Vec::new()));
    }
}

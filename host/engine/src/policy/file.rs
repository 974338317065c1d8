//! Follows one file of the policy folder by its content.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use weir_base::state::read_bounded;

use crate::sandbox::{Digest, MAX_MODULE_BYTES};

/// What was found under a name.
#[derive(Default)]
pub(super) enum FileState {
    #[default]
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
    fn an_empty_file_is_content_that_fails_and_is_tried_once() {
        let (mut tracker, now, old) =
            (Tracker::default(), weir_base::clock::now(), Digest::of(b"old"));
        assert_eq!(tracker.observe(present(""), Some(&old), now), Step::Load(Vec::new()));
        assert_eq!(tracker.observe(present(""), Some(&old), now + 10 * REMOVAL_GRACE), Step::Stay);
        tracker.retry_rejected();
        assert_eq!(tracker.observe(present(""), Some(&old), now), Step::Load(Vec::new()));
    }
}

//! Follows the settings file, without mistaking one that is being written for a new one.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::folder_watch::FolderWatch;
use weir_base::settings::{FileContent, MAX_FILE_BYTES, Schema, SettingsError, SettingsFile};
use weir_base::state::{parent_of, read_bounded};
use weir_base::time_limit::TimeLimit;
use weir_base::worker::Signal;

use super::layer_state::Content;

/// How long new content must stay the same.
pub(super) const SETTLE: Duration = Duration::from_millis(100);
/// The same for content that may be the first part of a slow copy.
const LONG_SETTLE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_secs(2);

pub(super) const EMPTIED: &str =
    "the file is empty: restore it, or put a comment in it to use the defaults";

type Reading = Result<Vec<u8>, SettingsError>;

pub(super) struct FileFollower {
    schema: &'static Schema,
    path: PathBuf,
    watch: Arc<Mutex<Option<FolderWatch>>>,
    /// A mount that hangs must not stop overrides from expiring.
    reads: TimeLimit,
    /// What was last passed on.
    settled: Reading,
    /// The last content that parsed, and its bytes.
    good: (Arc<SettingsFile>, Vec<u8>),
    /// New content, and since when it has been there.
    pending: Option<(Reading, Instant)>,
}

impl FileFollower {
    /// A pipe can be read only once, so it gets no follower.
    pub(super) fn new(schema: &'static Schema, content: FileContent) -> Option<Self> {
        let FileContent { path, bytes, parsed } = content;
        let settled = Ok(bytes.clone());
        let good = (parsed, bytes);
        let (watch, reads) = (Arc::default(), TimeLimit::new(TimeLimit::FOR_READS));
        path.is_file().then_some(Self { schema, path, watch, reads, settled, good, pending: None })
    }

    pub(super) fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// Whether the last content that parsed was empty.
    pub(super) fn is_empty(&self) -> bool {
        self.good.1.trim_ascii().is_empty()
    }

    /// Editors and Kubernetes replace the file, so it is the folder that is watched.
    pub(super) fn notifying(self, signal: Arc<Signal>) -> Self {
        *self.watch.lock() = Some(FolderWatch::new(parent_of(&self.path), move || signal.notify()));
        self
    }

    pub(super) fn next_wait(&self) -> Duration {
        if self.pending.is_some() { SETTLE } else { POLL }
    }

    /// The file's content, once it has changed and then stayed the same.
    pub(super) fn poll(&mut self, now: Instant) -> Option<Content> {
        let (watch, path) = (Arc::clone(&self.watch), self.path.clone());
        let reading = self.reads.run(move || {
            watch.lock().iter_mut().for_each(FolderWatch::renew);
            read_bounded(&path, MAX_FILE_BYTES)
        });
        let reading =
            reading.flatten().map_err(|error| FileContent::unreadable(&self.path, &error));
        let pending = self.pending.take();
        if reading == self.settled {
            return None;
        }
        let since = pending.filter(|(seen, _)| *seen == reading).map_or(now, |(_, since)| since);
        let parsed = reading.clone().and_then(|bytes| Ok((self.parse(&bytes)?, bytes)));
        let is_whole = parsed.as_ref().is_ok_and(|(file, bytes)| !self.loses(file, bytes));
        if now.saturating_duration_since(since) < if is_whole { SETTLE } else { LONG_SETTLE } {
            self.pending = Some((reading, since));
            return None;
        }
        self.settled = reading;
        if let Ok(good) = &parsed {
            self.good = good.clone();
        }
        Some(Content::File(parsed.map(|(file, _)| file)))
    }

    /// A full disk leaves a file empty or cut short permanently, and that is when Weir matters.
    fn parse(&self, bytes: &[u8]) -> Result<Arc<SettingsFile>, SettingsError> {
        let name = self.path.to_string_lossy();
        let refuse = |why| Err(SettingsError::new(format!("{name}: {why}")));
        if bytes.trim_ascii().is_empty() && !self.is_empty() {
            return refuse(EMPTIED);
        }
        let file = SettingsFile::parse(self.schema, &name, bytes)?;
        let lost_its_end = self.good.1.ends_with(b"\n") && !bytes.ends_with(b"\n");
        if lost_its_end && self.loses(&file, bytes) {
            return refuse("the file looks cut short: if it is whole, end it with a line break");
        }
        Ok(Arc::new(file))
    }

    /// Whether a key is gone, or the last value may have lost its end.
    fn loses(&self, file: &SettingsFile, bytes: &[u8]) -> bool {
        let (good, good_bytes) = &self.good;
        let is_prefix =
            good_bytes.trim_ascii_end().strip_prefix(bytes).is_some_and(|r| !r.is_empty());
        is_prefix || good.has_key_missing_from(file)
    }
}

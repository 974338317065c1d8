//! The decision log: `decisions.jsonl` in the state folder, and before it `decisions.1.jsonl`.

use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io};

use serde::Serialize;
use weir_base::format;
use weir_base::state::{Folder, StateError};
use weir_base::worker::{Signal, Woken, Worker};

use super::buffer::DRAIN_PAUSE;
use super::log_entry::{EncodedEntry, VERSION};
use super::policies::Policies;
use crate::keys::DECISION_LOG_MAX_BYTES;

pub(super) const NEWER_FILE: &str = "decisions.jsonl";
pub(super) const OLDER_FILE: &str = "decisions.1.jsonl";

/// Lines are written together, since a system call for each costs more than making the line.
const WRITE_BYTES: u64 = 64 << 10;

/// The `decision_log` section of status.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DecisionLogStatus {
    /// None when there is no state folder, or the log is turned off.
    pub path: Option<String>,
    /// Decisions written since the host started.
    pub written: u64,
    /// Decisions that came faster than the log takes them, or that the disk refused.
    pub dropped: u64,
}

/// Appends to the log from a thread of its own, so that no other state waits behind it.
pub struct DecisionLog {
    writer: Arc<Writer>,
    _worker: Option<Worker>,
}

struct Writer {
    policies: Policies,
    written: AtomicU64,
    dropped: AtomicU64,
}

impl DecisionLog {
    /// Starts the thread, if there is a state folder. Dropping the log writes what is pending.
    pub fn start(policies: &Policies) -> io::Result<Self> {
        let writer =
            Arc::new(Writer { policies: policies.clone(), written: 0.into(), dropped: 0.into() });
        let worker = policies.context.state.folder().cloned().map(|folder| {
            writer.open_buffers();
            let writer = Arc::clone(&writer);
            let signal = Arc::clone(&policies.context.log_signal);
            Worker::spawn("weir-log", signal, move |signal| writer.run(&folder, signal))
        });
        Ok(Self { writer, _worker: worker.transpose()? })
    }

    /// The log's path and counters.
    pub fn status(&self) -> DecisionLogStatus {
        let writer = &self.writer;
        let folder = writer.policies.context.state.path().filter(|_| writer.max_bytes() > 0);
        DecisionLogStatus {
            path: folder.map(|folder| folder.join(NEWER_FILE).display().to_string()),
            written: writer.written.load(Ordering::Relaxed),
            dropped: writer.dropped.load(Ordering::Relaxed),
        }
    }
}

impl Writer {
    fn run(&self, folder: &Folder, signal: &Signal) {
        loop {
            let woken = signal.wait(Duration::MAX);
            self.drain(folder);
            if woken == Woken::Stopping {
                return;
            }
            signal.pause(DRAIN_PAUSE);
        }
    }

    fn max_bytes(&self) -> u64 {
        self.policies.context.settings.load().get(&DECISION_LOG_MAX_BYTES)
    }

    fn open_buffers(&self) {
        let on = self.max_bytes() > 0;
        self.policies.slots.iter().for_each(|slot| slot.set_logging(on));
    }

    fn drain(&self, folder: &Folder) {
        self.open_buffers();
        let (mut lines, mut dropped) = (Vec::new(), 0);
        for (more, lost) in self.policies.slots.iter().map(|slot| slot.drain_log()) {
            lines.extend(more);
            dropped += lost;
        }
        lines.sort_by_key(|line| line.at);

        let file_limit = self.max_bytes() / 2;
        let mut written = 0;
        remove_oversized(folder.path(), file_limit);
        if !lines.is_empty() {
            let appended = Self::append(folder, &lines, file_limit, &mut written);
            let _ = folder.track(NEWER_FILE, appended);
        }
        self.written.fetch_add(written, Ordering::Relaxed);
        self.dropped.fetch_add(dropped + lines.len() as u64 - written, Ordering::Relaxed);
    }

    fn append(
        folder: &Folder,
        lines: &[EncodedEntry],
        file_limit: u64,
        written: &mut u64,
    ) -> Result<(), StateError> {
        folder.prepare()?;
        let [path, older] = [NEWER_FILE, OLDER_FILE].map(|name| folder.path().join(name));
        let failed = |source| StateError::Write { path: path.clone(), source };
        // Opened for each batch, since an operator who needs the space may delete or move it.
        let mut file = open(&path)?;
        let mut length = file.metadata().map_err(failed)?.len();

        let fitting =
            lines.iter().map(|line| &*line.json).filter(|it| it.len() as u64 <= file_limit);
        let mut fitting = fitting.peekable();
        while let Some(first) = fitting.next() {
            if length + first.len() as u64 > file_limit {
                refuse_newer(&older)?;
                fs::rename(&path, &older).map_err(failed)?;
                (file, length) = (open(&path)?, 0);
            }
            let room = (file_limit - length).min(WRITE_BYTES);
            let (mut chunk, mut count) = (first.to_vec(), 1);
            while let Some(json) = fitting.next_if(|it| (chunk.len() + it.len()) as u64 <= room) {
                chunk.extend_from_slice(json);
                count += 1;
            }
            // A full disk may take part of a line.
            file.write_all(&chunk).inspect_err(|_| drop(file.set_len(length))).map_err(failed)?;
            length += chunk.len() as u64;
            *written += count;
        }
        Ok(())
    }
}

/// An operator who lowers the limit wants the space back.
fn remove_oversized(folder: &Path, file_limit: u64) {
    for path in [NEWER_FILE, OLDER_FILE].map(|name| folder.join(name)) {
        if path.metadata().is_ok_and(|file| file.len() > file_limit) && refuse_newer(&path).is_ok()
        {
            let _ = fs::remove_file(path);
        }
    }
}

fn open(path: &Path) -> Result<File, StateError> {
    refuse_newer(path)?;
    let open = || {
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
        // A crash may have cut the last line, which must not take the next one with it.
        let mut last = [b'\n'];
        if let Some(at) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, at)?;
        }
        if last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        Ok(file)
    };
    open().map_err(|source| StateError::Write { path: path.to_owned(), source })
}

/// Every version of the format starts its lines with `{"version":`.
fn refuse_newer(path: &Path) -> Result<(), StateError> {
    let version = || -> Option<u64> {
        let mut start = Vec::new();
        BufReader::new(File::open(path).ok()?.take(32)).read_until(b',', &mut start).ok()?;
        str::from_utf8(&start).ok()?.strip_prefix("{\"version\":")?.strip_suffix(',')?.parse().ok()
    };
    format::check(version().unwrap_or(0), VERSION)
        .map_err(|cause| StateError::Newer { path: path.to_owned(), cause })
}

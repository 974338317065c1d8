//! The state folder: small versioned files that survive a crash.
//!
//! Nothing here may stop the guarding. One thread writes, and nobody waits long for it or for a
//! read. A failure is kept for status, and a write is tried again until it works.

mod file;
mod folder;
mod record;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

pub use file::{
    has_content, open_regular, parent_of, read_bounded, read_private, read_whole, write_atomically,
    write_private,
};
pub use folder::Folder;
pub use record::Record;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use writer::PendingWrite;

use self::folder::{decode, encode, read_json};
use self::writer::Writer;
use crate::alerts::STATE_FAILING;
use crate::clock;
use crate::format::NewerFormatError;
use crate::status_builder::StatusBuilder;
use crate::time_limit::TimeLimit;

/// A folder that this process alone uses. The default is no folder: it loads and stores nothing.
#[derive(Clone, Default)]
pub struct StateDir(Option<Arc<OpenFolder>>);

struct OpenFolder {
    folder: Arc<Folder>,
    writer: Writer,
    /// Reads do not queue behind writes, since a frozen filesystem can still be read.
    reads: TimeLimit,
}

/// Why the state folder failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum StateError {
    #[error("another Weir is using the state folder `{0}`: give each one a folder of its own")]
    InUse(PathBuf),
    #[error("cannot start the thread that stores state ({0}): raise the limit on processes")]
    NoThread(io::Error),
    #[error("cannot read `{path}`: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write `{path}`: {source}; guarding goes on, but a restart would forget this")]
    Write { path: PathBuf, source: io::Error },
    #[error(
        "the state folder `{0}` does not answer: check for a hung or frozen mount; guarding goes \
         on, but a restart would forget the latest changes"
    )]
    Stalled(PathBuf),
    #[error("`{path}` is corrupt ({detail})")]
    Corrupt { path: PathBuf, detail: String },
    #[error("`{path}` is left alone, because {cause}, or move the file away")]
    Newer { path: PathBuf, cause: NewerFormatError },
}

impl StateDir {
    /// Fails only when another process has the folder, or no thread can start. A data folder that
    /// is missing is never created, even when the state folder is inside it.
    pub fn open(path: &Path, data_dirs: &[PathBuf]) -> Result<Self, StateError> {
        let folder = Arc::new(Folder::new(path, data_dirs));
        let reads = TimeLimit::new(TimeLimit::FOR_READS);
        let claiming = Arc::clone(&folder);
        if let Ok(Err(error @ StateError::InUse(_))) = reads.run(move || claiming.prepare()) {
            return Err(error);
        }
        let writer = Writer::start(&folder).map_err(StateError::NoThread)?;
        Ok(Self(Some(Arc::new(OpenFolder { folder, writer, reads }))))
    }

    /// The absolute path, if there is a folder.
    pub fn path(&self) -> Option<&Path> {
        self.0.as_ref().map(|open| open.folder.path())
    }

    /// The folder itself, for a thread that nothing waits for. Its methods can hang.
    pub fn folder(&self) -> Option<&Arc<Folder>> {
        self.0.as_ref().map(|open| &open.folder)
    }

    /// Finishes the pending writes if the disk answers, and lets another host have the folder,
    /// although clones of this value may still exist.
    pub fn release(&self) {
        let Some(open) = &self.0 else { return };
        open.writer.stop();
        let folder = Arc::clone(&open.folder);
        let _ = open.reads.run(move || folder.release());
    }

    /// Calls `read` with the path of a file in the folder, within a time limit. `None` means that
    /// there is no folder, or no such file.
    pub fn read(
        &self,
        name: impl AsRef<Path>,
        read: impl FnOnce(&Path) -> io::Result<Vec<u8>> + Send + 'static,
    ) -> Result<Option<Vec<u8>>, StateError> {
        let Some(open) = &self.0 else { return Ok(None) };
        let (folder, path) = (Arc::clone(&open.folder), open.folder.path().join(name));
        let file = path.clone();
        let result = open.reads.run(move || folder.check_parents().and_then(|()| read(&file)));
        folder::if_present(&path, result.flatten())
    }

    /// Reads `<name>.json`. A corrupt file is renamed to `<name>.json.corrupt`, and stays reported.
    pub fn load<T: DeserializeOwned>(
        &self,
        name: &str,
        version: u32,
    ) -> Result<Option<T>, StateError> {
        let Some(folder) = self.folder() else { return Ok(None) };
        let path = folder.json_path(name);
        let bytes = self.read(&path, read_json);
        folder.set_unread(name, bytes.is_err());
        let loaded = bytes.and_then(|it| it.map(|it| decode(&path, &it, version)).transpose());
        if let Err(StateError::Corrupt { detail, .. }) = loaded {
            let path = self.set_aside(path);
            let detail = format!("{detail}; Weir started without it");
            let corrupt = Err(StateError::Corrupt { path, detail });
            return folder.track(&format!("{name} at start"), corrupt);
        }
        folder.track(name, loaded)
    }

    /// Returns where the file is now.
    fn set_aside(&self, path: PathBuf) -> PathBuf {
        let aside = path.with_extension("json.corrupt");
        let (from, to) = (path.clone(), aside.clone());
        let renaming = self.submit(&aside.to_string_lossy(), move |_| {
            // Never tried again: by then the name may hold a good file.
            let _ = fs::rename(&from, &to);
            Ok(())
        });
        let has_moved = renaming.wait().is_ok() && matches!(self.read(&path, read_json), Ok(None));
        if has_moved { aside } else { path }
    }

    /// Has `<name>.json` replaced, durably. It returns at once.
    pub fn store<T: Serialize>(&self, name: &str, version: u32, data: &T) -> PendingWrite {
        if self.0.is_none() {
            return PendingWrite::default();
        }
        let (file, json) = (name.to_owned(), encode(version, data));
        self.submit(name, move |folder| folder.write_json(&file, version, &json))
    }

    /// Has the writer call `write` until it succeeds, or until a later one has the same `name`. It
    /// returns at once.
    pub fn submit(
        &self,
        name: &str,
        write: impl FnMut(&Folder) -> Result<(), StateError> + Send + 'static,
    ) -> PendingWrite {
        self.0.as_ref().map(|open| open.writer.submit(name, Box::new(write))).unwrap_or_default()
    }

    /// Adds an alert for each failure that has not ended.
    pub fn report(&self, builder: &mut StatusBuilder) {
        let Some(open) = &self.0 else { return };
        let stall = open.writer.stall(clock::now()).map(|error| error.to_string());
        builder.raise(STATE_FAILING, stall.into_iter().chain(open.folder.faults()));
    }
}

//! The state folder: small versioned files that survive a crash.
//!
//! Nothing here may stop the guarding. A failure is returned to the caller and kept for status, and
//! the next write tries again.

mod file;
mod record;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

pub use file::{parent_of, read_bounded, write_atomically};
use parking_lot::Mutex;
pub use record::Record;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::format::{self, DecodeError, NewerFormatError};
use crate::status_builder::{Alert, StatusBuilder};

/// A folder that this process alone uses. The default is no folder: it loads and stores nothing.
#[derive(Clone, Debug, Default)]
pub struct StateDir(Option<Arc<Folder>>);

#[derive(Debug, Default)]
struct Folder {
    path: PathBuf,
    /// Folders that must not be created as parents of this one.
    never_create: Vec<PathBuf>,
    /// The folder itself, locked. It needs no space and no write access.
    lock: Mutex<Option<File>>,
    /// The files that are known not to be of a newer version.
    writable: Mutex<BTreeSet<String>>,
    /// The files that could not be read when they were wanted. What they hold must not be lost.
    unread: Mutex<BTreeSet<String>>,
    faults: Mutex<BTreeMap<String, String>>,
}

/// Why the state folder failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant")]
pub enum StateError {
    #[error("another Weir is using the state folder `{0}`: give each one a folder of its own")]
    InUse(PathBuf),
    #[error("cannot read `{path}`: {source}")]
    Read { path: PathBuf, source: io::Error },
    #[error("cannot write `{path}`: {source}; guarding goes on, but a restart would forget this")]
    Write { path: PathBuf, source: io::Error },
    #[error("`{path}` is corrupt ({detail})")]
    Corrupt { path: PathBuf, detail: String },
    #[error("`{path}` is left alone, because {cause}, or move the file away")]
    Newer { path: PathBuf, cause: NewerFormatError },
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    data: T,
}

impl StateDir {
    /// Fails only when another process has the folder. A data folder that is missing is never
    /// created, even when the state folder is inside it.
    pub fn open(path: &Path, data_dirs: &[PathBuf]) -> Result<Self, StateError> {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let path = absolute(path);
        let never_create =
            data_dirs.iter().map(|dir| absolute(dir)).filter(|dir| path.starts_with(dir));
        let folder = Folder { never_create: never_create.collect(), path, ..Folder::default() };
        let state = Self(Some(Arc::new(folder)));
        match state.prepare() {
            Err(error @ StateError::InUse(_)) => Err(error),
            _ => Ok(state),
        }
    }

    /// The absolute path, if there is a folder.
    pub fn path(&self) -> Option<&Path> {
        self.0.as_ref().map(|folder| folder.path.as_path())
    }

    /// Makes sure that the folder exists and is ours, and gives its path.
    pub fn prepare(&self) -> Result<Option<&Path>, StateError> {
        let Some(folder) = &self.0 else { return Ok(None) };
        self.track("", folder.claim())?;
        Ok(Some(&folder.path))
    }

    /// Lets another host have the folder, although clones of this value may still exist.
    pub fn release(&self) {
        if let Some(lock) = self.0.as_ref().and_then(|folder| folder.lock.lock().take()) {
            // A child process that is being started shares the descriptor, so closing is not
            // enough.
            let _ = lock.unlock();
        }
    }

    /// Reads `<name>.json`. A corrupt file is renamed to `<name>.json.corrupt`, and stays reported.
    pub fn load<T: DeserializeOwned>(
        &self,
        name: &str,
        version: u32,
    ) -> Result<Option<T>, StateError> {
        let Some(folder) = &self.0 else { return Ok(None) };
        let path = folder.path.join(format!("{name}.json"));
        let loaded = folder.check_reachable().and_then(|()| read_versioned(&path, version));
        if let Err(StateError::Read { .. }) = loaded {
            folder.unread.lock().insert(name.to_owned());
            return self.track(name, loaded);
        }
        folder.unread.lock().remove(name);
        if let Err(StateError::Corrupt { detail, .. }) = loaded {
            let aside = path.with_extension("json.corrupt");
            let path = if fs::rename(&path, &aside).is_ok() { aside } else { path };
            let detail = format!("{detail}; Weir started without it");
            return self
                .track(&format!("{name} at start"), Err(StateError::Corrupt { path, detail }));
        }
        self.track(name, loaded)
    }

    /// Replaces `<name>.json`, durably. Callers must ensure that one name has one writer at a time.
    pub fn store<T: Serialize>(
        &self,
        name: &str,
        version: u32,
        data: &T,
    ) -> Result<(), StateError> {
        let Some(folder) = &self.0 else { return Ok(()) };
        self.prepare()?;
        self.track(name, folder.store(name, version, data))
    }

    /// Keeps a failure for status until the same `name` succeeds, and logs it once.
    pub fn track<T>(&self, name: &str, result: Result<T, StateError>) -> Result<T, StateError> {
        let Some(folder) = &self.0 else { return result };
        match &result {
            Ok(_) => drop(folder.faults.lock().remove(name)),
            Err(error) => {
                let message = error.to_string();
                if folder.faults.lock().insert(name.to_owned(), message.clone()).is_none() {
                    tracing::warn!("{}", crate::text::printable(&message, 1024));
                }
            }
        }
        result
    }

    /// Adds an alert for each failure that has not ended.
    pub fn report(&self, builder: &mut StatusBuilder) {
        let Some(folder) = &self.0 else { return };
        let faults = folder.faults.lock();
        builder.alerts.extend(faults.values().map(|fault| Alert::new("state", fault)));
    }
}

impl Folder {
    /// Fails while the folder is inside a missing data folder, which is not the same as empty.
    fn check_reachable(&self) -> Result<(), StateError> {
        self.check_parents().map_err(|source| StateError::Read { path: self.path.clone(), source })
    }

    fn check_parents(&self) -> io::Result<()> {
        let Some(missing) = self.never_create.iter().find(|dir| !dir.is_dir()) else {
            return Ok(());
        };
        let why = format!("it is inside the missing data folder `{}`", missing.display());
        Err(io::Error::other(why))
    }

    fn claim(&self) -> Result<(), StateError> {
        let failed = |source| StateError::Write { path: self.path.clone(), source };
        let mut lock = self.lock.lock();
        if lock.is_some() && self.path.is_dir() {
            return Ok(());
        }
        self.check_parents().map_err(failed)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.path).map_err(failed)?;
        let folder = File::open(&self.path).map_err(failed)?;
        // Some network filesystems have no locks, which is no reason to keep no state.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(StateError::InUse(self.path.clone()));
        }
        *lock = Some(folder);
        Ok(())
    }

    fn store<T: Serialize>(&self, name: &str, version: u32, data: &T) -> Result<(), StateError> {
        let path = self.path.join(format!("{name}.json"));
        if !self.writable.lock().contains(name) {
            if self.unread.lock().contains(name) && path.exists() {
                let why = "it could not be read at the start, so restart Weir to load it";
                return Err(StateError::Write { path, source: io::Error::other(why) });
            }
            if let Err(error @ (StateError::Newer { .. } | StateError::Read { .. })) =
                read_versioned::<serde::de::IgnoredAny>(&path, version)
            {
                return Err(error);
            }
            self.writable.lock().insert(name.to_owned());
        }
        serde_json::to_vec_pretty(&Envelope { version, data })
            .map_err(io::Error::from)
            .and_then(|json| write_atomically(&path, &json))
            .map_err(|source| StateError::Write { path, source })
    }
}

fn read_if_present(path: &Path, limit: usize) -> Result<Option<Vec<u8>>, StateError> {
    match read_bounded(path, limit) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(source) => Err(StateError::Read { path: path.to_owned(), source }),
    }
}

fn read_versioned<T: DeserializeOwned>(path: &Path, known: u32) -> Result<Option<T>, StateError> {
    let Some(bytes) = read_if_present(path, MAX_FILE_BYTES)? else { return Ok(None) };
    let path = path.to_owned();
    match format::decode(&bytes, known) {
        Ok(Envelope { data, .. }) => Ok(Some(data)),
        Err(DecodeError::Newer(cause)) => Err(StateError::Newer { path, cause }),
        Err(corrupt) => Err(StateError::Corrupt { path, detail: corrupt.to_string() }),
    }
}

const MAX_FILE_BYTES: usize = 256 << 20;

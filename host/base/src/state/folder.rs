//! The state folder on its disk: its lock, its versioned files and its failures.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::{StateError, read_bounded, write_atomically};
use crate::format::{self, DecodeError};
use crate::text;

/// What a write is given. Its methods call the disk directly, so they can hang.
#[derive(Debug, Default)]
pub struct Folder {
    path: PathBuf,
    /// Folders that must not be created as parents of this one.
    never_create: Vec<PathBuf>,
    /// Held while the folder is created and locked. No other mutex is held during a call to disk.
    claiming: Mutex<()>,
    claim: Mutex<Claim>,
    /// The files that are known not to be of a newer version.
    writable: Mutex<BTreeSet<String>>,
    /// The files that could not be read when they were wanted. What they hold must not be lost.
    unread: Mutex<BTreeSet<String>>,
    faults: Mutex<BTreeMap<String, String>>,
}

#[derive(Debug, Default)]
enum Claim {
    #[default]
    Unclaimed,
    /// The folder itself, locked. It needs no space and no write access.
    Locked(File),
    Released,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    data: T,
}

impl Folder {
    pub(super) fn new(path: &Path, data_dirs: &[PathBuf]) -> Self {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let path = absolute(path);
        let never_create =
            data_dirs.iter().map(|dir| absolute(dir)).filter(|dir| path.starts_with(dir));
        Self { never_create: never_create.collect(), path, ..Self::default() }
    }

    /// The absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes sure that the folder exists and is ours.
    pub fn prepare(&self) -> Result<(), StateError> {
        self.track("", self.lock())
    }

    /// Replaces `<name>.json`, durably.
    pub fn store(&self, name: &str, version: u32, data: &impl Serialize) -> Result<(), StateError> {
        self.write_json(name, version, &encode(version, data))
    }

    /// Keeps a failure for status until the same `name` succeeds, and logs it once.
    pub fn track<T>(&self, name: &str, result: Result<T, StateError>) -> Result<T, StateError> {
        match &result {
            Ok(_) => drop(self.faults.lock().remove(name)),
            Err(error) => {
                let message = error.to_string();
                if self.faults.lock().insert(name.to_owned(), message.clone()).is_none() {
                    tracing::warn!("{}", text::printable(&message, 1024));
                }
            }
        }
        result
    }

    pub(super) fn faults(&self) -> Vec<String> {
        self.faults.lock().values().cloned().collect()
    }

    pub(super) fn json_path(&self, name: &str) -> PathBuf {
        self.path.join(format!("{name}.json"))
    }

    pub(super) fn set_unread(&self, name: &str, is_unread: bool) {
        if is_unread {
            self.unread.lock().insert(name.to_owned());
        } else {
            self.unread.lock().remove(name);
        }
    }

    /// Fails while the folder is inside a missing data folder, which is not the same as empty.
    pub(super) fn check_parents(&self) -> io::Result<()> {
        let Some(missing) = self.never_create.iter().find(|dir| !dir.is_dir()) else {
            return Ok(());
        };
        let why = format!("it is inside the missing data folder `{}`", missing.display());
        Err(io::Error::other(why))
    }

    fn lock(&self) -> Result<(), StateError> {
        let failed = |source| StateError::Write { path: self.path.clone(), source };
        let _claiming = self.claiming.lock();
        let exists = self.path.is_dir();
        match *self.claim.lock() {
            Claim::Locked(_) if exists => return Ok(()),
            Claim::Released => return Err(failed(io::Error::other("the host has stopped"))),
            _ => {}
        }
        // On a frozen filesystem, `mkdir` hangs even if the folder exists.
        if !exists {
            self.check_parents().map_err(failed)?;
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path).map_err(failed)?;
        }
        let folder = File::open(&self.path).map_err(failed)?;
        // Some network filesystems have no locks, which is no reason to keep no state.
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            return Err(StateError::InUse(self.path.clone()));
        }
        match &mut *self.claim.lock() {
            Claim::Released => Err(failed(io::Error::other("the host has stopped"))),
            claim => {
                *claim = Claim::Locked(folder);
                Ok(())
            }
        }
    }

    pub(super) fn release(&self) {
        let claim = std::mem::replace(&mut *self.claim.lock(), Claim::Released);
        if let Claim::Locked(folder) = claim {
            // A child process that is being started shares the descriptor, so closing is not
            // enough.
            let _ = folder.unlock();
        }
    }

    pub(super) fn write_json(
        &self,
        name: &str,
        version: u32,
        json: &Result<Vec<u8>, String>,
    ) -> Result<(), StateError> {
        let path = self.json_path(name);
        let failed = |source| StateError::Write { path: path.clone(), source };
        if !self.writable.lock().contains(name) {
            let is_unread = self.unread.lock().contains(name);
            if is_unread && path.exists() {
                let why = "it could not be read at the start, so restart Weir to load it";
                return Err(failed(io::Error::other(why)));
            }
            if let Some(bytes) = if_present(&path, read_json(&path))?
                && let Err(newer @ StateError::Newer { .. }) =
                    decode::<IgnoredAny>(&path, &bytes, version)
            {
                return Err(newer);
            }
            self.writable.lock().insert(name.to_owned());
        }
        let json = json.as_ref().map_err(|why| failed(io::Error::other(why.as_str())))?;
        write_atomically(&path, json).map_err(failed)
    }
}

pub(super) fn read_json(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(path, MAX_FILE_BYTES)
}

pub(super) fn if_present<T>(path: &Path, read: io::Result<T>) -> Result<Option<T>, StateError> {
    match read {
        Ok(content) => Ok(Some(content)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(source) => Err(StateError::Read { path: path.to_owned(), source }),
    }
}

pub(super) fn encode(version: u32, data: &impl Serialize) -> Result<Vec<u8>, String> {
    serde_json::to_vec_pretty(&Envelope { version, data }).map_err(|error| error.to_string())
}

pub(super) fn decode<T: DeserializeOwned>(
    path: &Path,
    bytes: &[u8],
    known: u32,
) -> Result<T, StateError> {
    let path = path.to_owned();
    match format::decode(bytes, known) {
        Ok(Envelope { data, .. }) => Ok(data),
        Err(DecodeError::Newer(cause)) => Err(StateError::Newer { path, cause }),
        Err(corrupt) => Err(StateError::Corrupt { path, detail: corrupt.to_string() }),
    }
}

const MAX_FILE_BYTES: usize = 256 << 20;

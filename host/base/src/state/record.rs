//! A small file that is allocated once and then overwritten in place, so it can be written on a
//! full disk. A checksum replaces the atomic rename that such a disk would refuse.
//!
//! Layout: `WEIRREC\n`; the version, the payload's length and a checksum as little-endian `u32`;
//! the payload as JSON; zeros up to 4,096 bytes. The checksum is the CRC-32 of version and payload.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::if_present;
use super::{PendingWrite, StateDir, StateError, read_bounded, write_atomically};
use crate::format;

const MAGIC: &[u8; 8] = b"WEIRREC\n";
const SIZE: usize = 4096;

/// One such file in the state folder.
pub struct Record {
    state: StateDir,
    name: &'static str,
    version: u32,
    /// Kept open, so that a write needs no free descriptor either.
    file: Arc<Mutex<Option<File>>>,
}

impl Record {
    /// Does no I/O: the first write creates the file.
    pub fn new(state: StateDir, name: &'static str, version: u32) -> Self {
        Self { state, name, version, file: Arc::default() }
    }

    /// The stored value, or `None` if there is no file.
    pub fn load<T: DeserializeOwned>(&self) -> Result<Option<T>, StateError> {
        let Some(folder) = self.state.folder() else { return Ok(None) };
        let path = folder.path().join(self.name);
        let block = self.state.read(&path, read_block);
        let loaded = block.and_then(|it| it.map(|it| parse(&path, &it, self.version)).transpose());
        folder.track(self.name, loaded)
    }

    /// Has the value replaced durably, unless a newer version wrote the file. It returns at once.
    pub fn overwrite(&self, value: impl Serialize + Send + 'static) -> PendingWrite {
        let (name, version, file) = (self.name, self.version, Arc::clone(&self.file));
        self.state.submit(name, move |folder| {
            write(&folder.path().join(name), &mut file.lock(), version, &value)
        })
    }
}

fn write(
    path: &Path,
    kept: &mut Option<File>,
    version: u32,
    value: &impl Serialize,
) -> Result<(), StateError> {
    let failed = |source| StateError::Write { path: path.to_owned(), source };
    let block = encode(version, value).map_err(failed)?;
    let file = match kept.take().filter(|_| path.exists()) {
        Some(file) => file,
        None => {
            let found = if_present(path, read_block(path));
            match found.map(|it| it.map(|it| parse::<serde::de::IgnoredAny>(path, &it, version))) {
                Ok(Some(Err(newer @ StateError::Newer { .. }))) => return Err(newer),
                Ok(None) => write_atomically(path, &block).map_err(failed)?,
                Ok(Some(_)) | Err(_) => {}
            }
            OpenOptions::new().write(true).open(path).map_err(failed)?
        }
    };
    file.write_all_at(&block, 0).and_then(|()| file.sync_data()).map_err(failed)?;
    *kept = Some(file);
    Ok(())
}

fn encode<T: Serialize>(version: u32, value: &T) -> io::Result<Vec<u8>> {
    let payload = serde_json::to_vec(value)?;
    let header = [version, payload.len() as u32, checksum(version, &payload)].map(u32::to_le_bytes);
    let mut block = [MAGIC, header.as_flattened(), &payload].concat();
    if block.len() > SIZE {
        return Err(io::Error::other("the record is too large for its file"));
    }
    block.resize(SIZE, 0);
    Ok(block)
}

fn read_block(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(path, 16 * SIZE)
}

fn parse<T: DeserializeOwned>(path: &Path, block: &[u8], known: u32) -> Result<T, StateError> {
    let corrupt =
        |detail: &str| StateError::Corrupt { path: path.to_owned(), detail: detail.to_owned() };
    let (found, payload) = decode(block).ok_or_else(|| corrupt("its checksum does not match"))?;
    format::check(found, known)
        .map_err(|cause| StateError::Newer { path: path.to_owned(), cause })?;
    serde_json::from_slice(payload).map_err(|error| corrupt(&error.to_string()))
}

fn decode(block: &[u8]) -> Option<(u32, &[u8])> {
    let (version, rest) = block.strip_prefix(MAGIC)?.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (stored, rest) = rest.split_first_chunk()?;
    let payload = rest.get(..u32::from_le_bytes(*length) as usize)?;
    let version = u32::from_le_bytes(*version);
    (checksum(version, payload) == u32::from_le_bytes(*stored)).then_some((version, payload))
}

fn checksum(version: u32, payload: &[u8]) -> u32 {
    crc32fast::hash(&[&version.to_le_bytes(), payload].concat())
}

//! A small file that is allocated once and then overwritten in place, so it can be written on a
//! full disk. A checksum replaces the atomic rename that such a disk would refuse.
//!
//! Layout: `WEIRREC\n`; the version, the payload's length and a checksum as little-endian `u32`;
//! the payload as JSON; zeros up to 4,096 bytes. The checksum is the CRC-32 of version and payload.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{StateDir, StateError, read_if_present, write_atomically};
use crate::format;

const MAGIC: &[u8; 8] = b"WEIRREC\n";
const SIZE: usize = 4096;

/// One such file in the state folder.
pub struct Record {
    state: StateDir,
    name: &'static str,
    version: u32,
    /// Kept open, so that a write needs no free descriptor either.
    file: Option<File>,
}

impl Record {
    /// Does no I/O: the first write creates the file.
    pub fn new(state: StateDir, name: &'static str, version: u32) -> Self {
        Self { state, name, version, file: None }
    }

    /// The stored value, or `None` if there is no file.
    pub fn load<T: DeserializeOwned>(&self) -> Result<Option<T>, StateError> {
        let Some(folder) = &self.state.0 else { return Ok(None) };
        let path = folder.path.join(self.name);
        let loaded = folder.check_reachable().and_then(|()| read(&path, self.version));
        self.state.track(self.name, loaded)
    }

    /// Replaces the value durably, unless a newer version wrote the file.
    pub fn overwrite<T: Serialize>(&mut self, value: &T) -> Result<(), StateError> {
        let Some(folder) = self.state.prepare()? else { return Ok(()) };
        let path = folder.join(self.name);
        let result = self.write(&path, value);
        self.state.track(self.name, result)
    }

    fn write<T: Serialize>(&mut self, path: &Path, value: &T) -> Result<(), StateError> {
        let failed = |source| StateError::Write { path: path.to_owned(), source };
        let block = encode(self.version, value).map_err(failed)?;
        let file = match self.file.take().filter(|_| path.exists()) {
            Some(file) => file,
            None => {
                match read::<serde::de::IgnoredAny>(path, self.version) {
                    Err(newer @ StateError::Newer { .. }) => return Err(newer),
                    Ok(None) => write_atomically(path, &block).map_err(failed)?,
                    Ok(Some(_)) | Err(_) => {}
                }
                OpenOptions::new().write(true).open(path).map_err(failed)?
            }
        };
        file.write_all_at(&block, 0).and_then(|()| file.sync_data()).map_err(failed)?;
        self.file = Some(file);
        Ok(())
    }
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

fn read<T: DeserializeOwned>(path: &Path, known: u32) -> Result<Option<T>, StateError> {
    let Some(block) = read_if_present(path, 16 * SIZE)? else { return Ok(None) };
    let corrupt =
        |detail: &str| StateError::Corrupt { path: path.to_owned(), detail: detail.to_owned() };
    let (found, payload) = decode(&block).ok_or_else(|| corrupt("its checksum does not match"))?;
    format::check(found, known)
        .map_err(|cause| StateError::Newer { path: path.to_owned(), cause })?;
    serde_json::from_slice(payload).map(Some).map_err(|error| corrupt(&error.to_string()))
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

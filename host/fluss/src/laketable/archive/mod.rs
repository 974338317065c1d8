//! Where dropped entries go: one JSON file for each trim, in one folder for each table.
//!
//! A file is written once, and is never changed or deleted.

mod folder;
mod selection;
#[cfg(test)]
mod tests;

use std::io;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weir_base::format::{DecodeError, NewerFormatError};
use weir_base::{format, text};
use weir_storage::Location;
use weir_zookeeper::client::Stat;

pub use self::folder::table_folder;
pub(crate) use self::folder::{TrimRecord, prepare, store};
pub use self::selection::Selection;
use super::{Entry, Fingerprint, split_path};

/// The entries that one trim dropped, and where they were.
#[derive(Debug, Serialize, Deserialize)]
struct Archive {
    version: u32,
    znode: String,
    created: Creation,
    /// When the list was written, by ZooKeeper's clock. With the zxid it orders a table's archives.
    modified_at: Timestamp,
    modified_zxid: i64,
    archived_at: Timestamp,
    reason: String,
    entries: Vec<ArchivedEntry>,
    /// The files that these entries point at and no kept entry does. Weir leaves them in place.
    offsets_files: Vec<String>,
    /// The whole list before the trim.
    order: Vec<Fingerprint>,
}

/// Distinguishes a znode from one of the same path in another cluster, which may share the archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Creation {
    at: Timestamp,
    zxid: i64,
}

impl Creation {
    /// When, and in which transaction, this znode was created.
    pub fn of(stat: &Stat) -> Self {
        Self { at: timestamp(stat.created_unix_ms), zxid: stat.created_zxid }
    }
}

fn timestamp(unix_ms: i64) -> Timestamp {
    Timestamp::from_millisecond(unix_ms).unwrap_or_default()
}

#[derive(Debug, Serialize, Deserialize)]
struct ArchivedEntry {
    /// Its place in `order`.
    position: usize,
    entry: Box<RawValue>,
}

const VERSION: u32 = 1;
/// Several times what the longest list that can be planned would give.
const MAX_FILE_BYTES: u64 = 512 << 20;

/// An archive that cannot be written or read. Nothing is trimmed while writing fails.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ArchiveError {
    #[error("cannot archive to `{path}` ({cause}): fix that, or choose another folder")]
    Write { path: Location, cause: io::Error },
    #[error("cannot read `{path}`: {cause}")]
    Read { path: Location, cause: io::Error },
    #[error("`{}` is not a valid archive: {}", .0, text::printable(.1, 200))]
    Invalid(Location, String),
    #[error("cannot use `{0}`, because {1}")]
    Newer(Location, NewerFormatError),
    #[error(
        "`{0}` does not hold the archives of one table: name a file or a table's folder, or give \
         the whole archive with `--table`"
    )]
    NotOneTable(Location),
}

impl Archive {
    fn load(path: &Location) -> Result<Self, ArchiveError> {
        let invalid = |cause: String| ArchiveError::Invalid(path.clone(), cause);
        let bytes = path.read_all(MAX_FILE_BYTES).map_err(|cause| match cause.kind() {
            io::ErrorKind::FileTooLarge => invalid(cause.to_string()),
            _ => ArchiveError::Read { path: path.clone(), cause },
        })?;
        let text = str::from_utf8(&bytes).map_err(|_| invalid("it is not in UTF-8".into()))?;
        let text = text.trim_start_matches('\u{feff}');
        let archive: Self =
            format::decode(text.as_bytes(), VERSION).map_err(|error| match error {
                DecodeError::Newer(newer) => ArchiveError::Newer(path.clone(), newer),
                corrupt => invalid(corrupt.to_string()),
            })?;
        archive.verify().map_err(invalid)?;
        Ok(archive)
    }

    /// The fingerprints serve as checksums too, which catches a tool that has rounded large ids.
    fn verify(&self) -> Result<(), String> {
        if self.version == 0 {
            return Err("there is no version 0".into());
        }
        if split_path(&self.znode).is_none() {
            return Err(format!("`{}` is not the path of a laketable znode", self.znode));
        }
        if !self.entries.is_sorted_by(|a, b| a.position < b.position) {
            return Err("its entries are out of order".into());
        }
        for ArchivedEntry { position, entry } in &self.entries {
            let fingerprint = Entry::parse(entry.get()).map(|entry| entry.fingerprint());
            if fingerprint.ok().is_none_or(|found| self.order.get(*position) != Some(&found)) {
                return Err(format!("the entry at position {position} does not match `order`"));
            }
        }
        Ok(())
    }

    /// The text of the entry at this position of `order`, if it is in this file.
    fn entry_at(&self, position: usize) -> Option<&str> {
        let index = self.entries.binary_search_by_key(&position, |entry| entry.position).ok()?;
        self.entries.get(index).map(|archived| archived.entry.get())
    }
}

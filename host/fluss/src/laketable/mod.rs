//! Fluss's `laketable` znode: the list of a table's lake snapshots.
//!
//! An edit splices the stored text, so whatever it keeps stays byte for byte as it was.

pub mod archive;
mod entry;
pub(crate) mod history;
#[cfg(test)]
pub(crate) mod tests;

use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;
use weir_base::text;

pub use self::entry::{Entry, Fingerprint};

/// A version 2 node.
#[derive(Debug)]
pub struct LakeTable<'a> {
    text: &'a str,
    entries: Vec<Entry<'a>>,
}

/// Why a node is left alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// Not a fault: such a node does not grow with time.
    #[error("it is a version 1 node, which holds one snapshot and has nothing to trim")]
    SingleSnapshot,
    /// Written by a Fluss that is newer than this release.
    #[error("its version is `{0}`, and only version 2 can be trimmed: upgrade Weir")]
    UnknownVersion(String),
    /// Not JSON, or not of the shape that Fluss writes.
    #[error("it is not a list of lake snapshots ({0}): fix it by hand")]
    Broken(String),
}

impl<'a> LakeTable<'a> {
    /// Reads a node's data, which it borrows.
    pub fn parse(data: &'a [u8]) -> Result<Self, FormatError> {
        #[derive(Deserialize)]
        struct Versioned<'a> {
            #[serde(borrow)]
            version: &'a RawValue,
        }
        #[derive(Deserialize)]
        struct Node<'a> {
            version: u8,
            #[serde(borrow)]
            lake_snapshots: Vec<&'a RawValue>,
        }

        let text = str::from_utf8(data).map_err(broken)?;
        let listed = match object::<Node<'_>>(text) {
            Ok(Node { version: 2, lake_snapshots }) => lake_snapshots,
            other => {
                let version = object::<Versioned<'_>>(text).map_err(broken)?.version.get();
                return Err(match (version, other) {
                    ("1", _) => FormatError::SingleSnapshot,
                    ("2", Err(error)) => broken(error),
                    _ => FormatError::UnknownVersion(text::printable(version, 32)),
                });
            }
        };
        let mut entries = Vec::with_capacity(listed.len());
        for (position, raw) in listed.into_iter().enumerate() {
            let entry = Entry::parse(raw.get());
            entries.push(entry.map_err(|error| broken(format!("entry {position}: {error}")))?);
        }
        Ok(Self { text, entries })
    }

    /// The oldest first.
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    /// The size of the whole node.
    pub fn bytes(&self) -> u64 {
        self.text.len() as u64
    }

    /// The size of an entry with the separator that follows it, which is what dropping it frees.
    pub fn bytes_at(&self, position: usize) -> u64 {
        self.span(position).map_or(0, |span| span.len() as u64)
    }

    pub(crate) fn fingerprints(&self) -> Vec<Fingerprint> {
        self.entries.iter().map(Entry::fingerprint).collect()
    }

    /// The node without the entries at these ascending positions. The last entry always stays.
    pub fn without(&self, positions: &[usize]) -> Vec<u8> {
        let droppable = positions.iter().filter(|&&position| position + 1 < self.entries.len());
        self.splice(droppable.filter_map(|&position| Some((self.span(position)?, None))))
    }

    /// The node with each text put before the entry at its position. The positions ascend.
    pub fn with(&self, additions: &[(usize, &str)]) -> Vec<u8> {
        self.splice(additions.iter().filter_map(|&(position, text)| {
            let start = self.span(position)?.start;
            Some((start..start, Some(text)))
        }))
    }

    fn splice<'t>(&self, edits: impl Iterator<Item = (Range<usize>, Option<&'t str>)>) -> Vec<u8> {
        let mut spliced = String::with_capacity(self.text.len());
        let mut copied = 0;
        for (removed, added) in edits {
            spliced.extend(self.text.get(copied..removed.start));
            if let Some(entry) = added {
                spliced.extend([entry, ","]);
            }
            copied = copied.max(removed.end);
        }
        spliced.extend(self.text.get(copied..));
        spliced.into_bytes()
    }

    /// From the start of an entry to the start of the next.
    fn span(&self, position: usize) -> Option<Range<usize>> {
        // Every entry's text is a slice of the node's.
        let start_of = |entry: &Entry<'_>| entry.text.as_ptr().addr() - self.text.as_ptr().addr();
        let entry = self.entries.get(position)?;
        let start = start_of(entry);
        Some(start..self.entries.get(position + 1).map_or(start + entry.text.len(), start_of))
    }
}

/// Parses a JSON object. Without this check, serde would fill a struct from an array too.
fn object<'a, T: Deserialize<'a>>(text: &'a str) -> serde_json::Result<T> {
    if !text.trim_start().starts_with('{') {
        return Err(serde::de::Error::custom("expected a JSON object"));
    }
    serde_json::from_str(text)
}

fn broken(cause: impl ToString) -> FormatError {
    FormatError::Broken(text::printable(&cause.to_string(), 200))
}

/// The znode whose children are the ids of all tables.
pub fn tables_path(fluss_root: &str) -> String {
    format!("{}{TABLES}", fluss_root.trim_end_matches('/'))
}

/// The `laketable` znode of a table.
pub fn path(fluss_root: &str, table: u64) -> String {
    format!("{}/{table}/laketable", tables_path(fluss_root))
}

/// Fluss's root and the table's id, if this is the path of a `laketable` znode.
pub fn split_path(path: &str) -> Option<(&str, u64)> {
    let (tables, table) = path.strip_suffix("/laketable")?.rsplit_once('/')?;
    let root = tables.strip_suffix(TABLES)?;
    Some((if root.is_empty() { "/" } else { root }, table.parse().ok()?))
}

const TABLES: &str = "/tabletservers/tables";

/// Checks the invariants of the parser and of both edits on any input.
///
/// # Panics
///
/// When one is broken.
#[cfg(any(test, feature = "testing"))]
pub fn fuzz(data: &[u8]) {
    let Ok(table) = LakeTable::parse(data) else { return };
    let texts = |table: &LakeTable<'_>| -> Vec<String> {
        table.entries.iter().map(|entry| entry.text.to_owned()).collect()
    };
    let reread = |data: &[u8]| LakeTable::parse(data).map(|table| texts(&table));
    assert_eq!(table.without(&[]), data);

    let older = table.entries.len().saturating_sub(1);
    let dropped: Vec<usize> = (0..older).step_by(2).collect();
    let trimmed = table.without(&dropped);
    let freed: u64 = dropped.iter().map(|&position| table.bytes_at(position)).sum();
    assert_eq!(trimmed.len() as u64, table.bytes() - freed);

    let additions = table.entries.iter().take(older).step_by(2).map(|entry| entry.text);
    let additions: Vec<_> = additions.enumerate().collect();
    let restored = LakeTable::parse(&trimmed).and_then(|trimmed| reread(&trimmed.with(&additions)));
    assert_eq!(restored, Ok(texts(&table)));
}

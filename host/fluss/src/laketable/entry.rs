//! One snapshot of a `laketable` node, and what identifies it.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use weir_base::text::printable;

/// One element of `lake_snapshots`.
#[derive(Debug, Deserialize)]
pub struct Entry<'a> {
    /// The element as it is stored.
    #[serde(skip)]
    pub(crate) text: &'a str,
    /// The lake's id for the snapshot.
    pub snapshot_id: i64,
    #[serde(borrow)]
    tiered_offsets: Cow<'a, str>,
    /// `Some(None)` for a `null`.
    #[serde(default, deserialize_with = "present")]
    readable_offsets: Option<Option<String>>,
    /// Proposed for Fluss but not yet written by it, so a value of any type is tolerated.
    #[serde(borrow, default)]
    commit_timestamp: Option<&'a RawValue>,
}

impl<'a> Entry<'a> {
    /// Reads one element, and keeps its exact text.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        super::object(text).map(|entry| Self { text, ..entry })
    }

    /// Whether it names readable offsets.
    pub(crate) fn is_readable(&self) -> bool {
        self.readable_offsets().is_some()
    }

    /// Whether Fluss takes it for readable, which it does for a `null` too.
    pub(crate) fn is_readable_to_fluss(&self) -> bool {
        self.readable_offsets.is_some()
    }

    pub(crate) fn unix_ms(&self) -> Option<u64> {
        self.commit_timestamp?.get().parse().ok()
    }

    /// The files that it points at. The two can be one.
    pub fn offsets_files(&self) -> impl Iterator<Item = &str> {
        [&*self.tiered_offsets].into_iter().chain(self.readable_offsets())
    }

    /// The name of its table, which Fluss puts into each path:
    /// `lake/<database>/<table>-<id>/metadata/<file>`.
    pub(crate) fn table_name(&self, table_id: u64) -> Option<String> {
        let [_, "metadata", folder, database, "lake"] =
            *self.tiered_offsets.rsplit('/').take(5).collect::<Vec<_>>()
        else {
            return None;
        };
        let table = folder.strip_suffix(&format!("-{table_id}"))?;
        Some(printable(&format!("{database}.{table}"), 512))
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let mut hash = Sha256::new_with_prefix(self.snapshot_id.to_be_bytes());
        for file in self.offsets_files() {
            hash.update((file.len() as u64).to_be_bytes());
            hash.update(file);
        }
        Fingerprint(hash.finalize().first_chunk().copied().map_or(0, u64::from_be_bytes))
    }

    fn readable_offsets(&self) -> Option<&str> {
        self.readable_offsets.as_ref()?.as_deref()
    }
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

/// Identifies an entry by its id and its paths. The id alone repeats, and the text changes when
/// Fluss rewrites the node without the fields that it does not know.
///
/// Archives hold these, so the way to compute one is part of their format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub(crate) u64);

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:016x}", self.0))
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hex = String::deserialize(deserializer)?;
        u64::from_str_radix(&hex, 16).map(Self).map_err(serde::de::Error::custom)
    }
}

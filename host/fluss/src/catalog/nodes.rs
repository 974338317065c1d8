//! The JSON in Fluss's znodes. Fields that Weir does not need are skipped, so that a later Fluss
//! can add more.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use weir_zookeeper::client::Reading;

/// A live tablet server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct TabletServer {
    version: u32,
    /// Its rack, if it has one.
    pub rack: Option<String>,
    memory_bytes: Option<i64>,
    cpu_cores: Option<f64>,
}

/// Fluss reads resources only from version 4 on, and takes one that is not positive as unknown.
impl TabletServer {
    /// Its memory, if known.
    pub fn memory_bytes(&self) -> Option<u64> {
        self.memory_bytes.filter(|&bytes| self.version >= 4 && bytes > 0).map(i64::unsigned_abs)
    }

    /// Its processor cores, if known.
    pub fn cpu_cores(&self) -> Option<f64> {
        self.cpu_cores.filter(|&cores| self.version >= 4 && cores > 0.0)
    }
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct ServerTags {
    server_tags: BTreeMap<String, i64>,
}

/// A tag that an operator has put on a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// It is being retired.
    PermanentOffline,
    /// It is expected back.
    TemporaryOffline,
}

impl ServerTags {
    pub(super) fn of(&self, server: &str) -> Option<Tag> {
        match self.server_tags.get(server)? {
            0 => Some(Tag::PermanentOffline),
            1 => Some(Tag::TemporaryOffline),
            _ => None,
        }
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct DynamicConfig {
    configs: BTreeMap<String, Value>,
}

impl DynamicConfig {
    pub(super) fn into_pairs(self) -> BTreeMap<String, Option<String>> {
        let pairs = self.configs.into_iter().map(|(key, value)| match value {
            Value::Null => (key, None),
            Value::String(text) => (key, Some(text)),
            other => (key, Some(other.to_string())),
        });
        pairs.collect()
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Registration {
    pub(super) table_id: i64,
    pub(super) bucket_count: Option<u64>,
    partition_key: Option<Vec<IgnoredAny>>,
}

impl Registration {
    pub(super) fn is_partitioned(&self) -> bool {
        self.partition_key.as_ref().is_some_and(|columns| !columns.is_empty())
    }
}

/// The id in a table's registration.
pub(crate) fn table_id_in(data: &[u8]) -> Option<u64> {
    parse::<Registration>(data).ok()?.table_id.try_into().ok()
}

#[derive(Debug, Deserialize)]
pub(super) struct Schema {
    primary_key: Option<Vec<IgnoredAny>>,
}

impl Schema {
    pub(super) fn is_kv(&self) -> bool {
        self.primary_key.as_ref().is_some_and(|columns| !columns.is_empty())
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct Partition {
    pub(super) partition_id: i64,
}

#[derive(Debug, Deserialize)]
pub(super) struct Assignment {
    pub(super) buckets: BTreeMap<u32, IgnoredAny>,
}

/// The paths of the znodes that cannot be read, each with the reason.
#[derive(Debug, Default)]
pub(super) struct Unreadable(BTreeMap<String, String>);

impl Unreadable {
    /// Records whether ZooKeeper refused the read.
    pub(super) fn note(&mut self, path: &str, reading: &Reading) {
        match reading {
            Reading::Refused(error) => self.0.insert(path.to_owned(), error.to_string()),
            _ => self.0.remove(path),
        };
    }

    /// An empty node is no fault: Fluss creates parent nodes empty.
    pub(super) fn parse<T: DeserializeOwned>(
        &mut self,
        path: &str,
        reading: &Reading,
    ) -> Option<T> {
        self.note(path, reading);
        let Reading::Present(node) = reading else { return None };
        let parsed = (!node.data.is_empty()).then(|| parse(&node.data))?;
        parsed.map_err(|why| self.add(path, &why)).ok()
    }

    /// An earlier reason stays.
    pub(super) fn add(&mut self, path: &str, why: &str) {
        self.0.entry(path.to_owned()).or_insert_with(|| why.to_owned());
    }

    pub(super) fn contains(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = (String, &str)> {
        self.0.iter().map(|(path, why)| (path.clone(), &**why))
    }
}

fn parse<T: DeserializeOwned>(data: &[u8]) -> Result<T, String> {
    // Serde would also take an array for a struct.
    if !data.trim_ascii_start().starts_with(b"{") {
        return Err("it is not a JSON object".to_owned());
    }
    serde_json::from_slice(data).map_err(|error| format!("it cannot be read: {error}"))
}

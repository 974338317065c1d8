//! The audit log: who changed which setting, policy, lock or rollout. It is kept in `audit.json`.

mod entry;
mod rollback;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::entry::{AuditEntry, Author, ChangeKind, ReasonError, ValueChange};
pub use self::rollback::RollbackError;
use crate::clock;
use crate::settings::{Layer, Layers, Schema};
use crate::state::{PendingWrite, StateDir};

/// The latest changes. Clones share one log, and the default one is not stored.
#[derive(Clone, Default)]
pub struct AuditLog {
    stored: Arc<Mutex<Stored>>,
    state: StateDir,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    /// The oldest first.
    entries: Vec<Arc<AuditEntry>>,
    /// The layers that other programs write, as they were last seen. So a change is also found if
    /// it was made while the host was stopped.
    layers: BTreeMap<Layer, BTreeMap<String, SeenValue>>,
    #[serde(skip)]
    write: PendingWrite,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SeenValue {
    shown: String,
    /// Of the whole value, since a secret is hidden and a long value is cut.
    checksum: u32,
}

impl AuditLog {
    /// Starts with the entries of earlier runs. The state folder reports a file that cannot be read.
    pub fn load(state: &StateDir) -> Self {
        let stored = state.load(FILE, VERSION).ok().flatten().unwrap_or_default();
        Self { stored: Arc::new(Mutex::new(stored)), state: state.clone() }
    }

    /// Adds an entry, unless it changes nothing. It does not wait for the disk.
    pub fn record(&self, mut entry: AuditEntry) {
        let mut stored = self.stored.lock();
        // A rollback undoes the latest entry, so a clock that steps back must not reorder them.
        let last =
            stored.entries.iter().rfind(|it| (it.kind, it.layer) == (entry.kind, entry.layer));
        entry.at = last.map_or(entry.at, |last| last.at.max(entry.at));
        if stored.add(entry) {
            self.store(&mut stored);
        }
    }

    /// Waits a short time for the entries to be stored. The state folder reports a failure.
    pub fn flush(&self) {
        let write = self.stored.lock().write.clone();
        let _ = write.wait();
    }

    /// Adds those of the cluster's `entries` that it lacks. `found` is how the shared settings have
    /// changed. What no entry explains of that is recorded with no known author.
    pub fn merge_shared(&self, entries: &[AuditEntry], mut found: Vec<ValueChange>, at: Timestamp) {
        let mut stored = self.stored.lock();
        let mut has_changed = false;
        for entry in entries {
            if stored.entries.iter().all(|known| **known != *entry) {
                has_changed |= stored.add(entry.clone());
            }
        }
        let shared = || stored.entries.iter().rev().filter(|it| it.layer == Some(Layer::Shared));
        found.retain(|change| {
            let latest =
                shared().flat_map(|it| &it.changes).find(|it| it.subject == change.subject);
            latest.is_none_or(|latest| latest.new != change.new)
        });
        let author = Author::new("an older Weir, a recovery or another writer of ZooKeeper");
        has_changed |= stored.add(AuditEntry::of_settings(Layer::Shared, &author, found, at));
        if has_changed {
            self.store(&mut stored);
        }
    }

    /// Records how the settings file, `--set` and Fluss's dynamic config differ from the last time.
    pub fn observe(&self, schema: &Schema, layers: &Layers) {
        let mut stored = self.stored.lock();
        let mut has_changed = false;
        for layer in [Layer::File, Layer::CommandLine, Layer::Fluss] {
            let seen = |(key, text): (String, String)| {
                let checksum = crc32fast::hash(text.as_bytes());
                let shown = schema.shown(&key, &text);
                (key, SeenValue { shown, checksum })
            };
            let new: BTreeMap<_, _> = layers.pairs(layer).into_iter().map(seen).collect();
            let old = stored.layers.insert(layer, new.clone());
            has_changed |= old.as_ref() != Some(&new);
            let Some(old) = old else { continue };
            let added = new.keys().filter(|key| !old.contains_key(*key));
            let changed = old.keys().chain(added).filter(|key| old.get(*key) != new.get(*key));
            let changes = changed.map(|key| {
                let [old, new] = [&old, &new].map(|values| Some(values.get(key)?.shown.clone()));
                ValueChange::new(key, old, new)
            });
            let author = Author::new(&layer.to_string());
            stored.add(AuditEntry::of_settings(layer, &author, changes.collect(), clock::wall()));
        }
        if has_changed {
            self.store(&mut stored);
        }
    }

    /// The entries, the latest first.
    pub fn entries(&self) -> Vec<AuditEntry> {
        self.stored.lock().entries.iter().rev().map(|entry| AuditEntry::clone(entry)).collect()
    }

    fn store(&self, stored: &mut Stored) {
        let copy = Stored { write: PendingWrite::default(), ..stored.clone() };
        stored.write = self.state.submit(FILE, move |folder| folder.store(FILE, VERSION, &copy));
    }
}

impl Stored {
    /// Says whether it was added. Each kind has bounds of its own, so that a script which changes
    /// a setting every minute does not push out the changes of policies.
    fn add(&mut self, entry: AuditEntry) -> bool {
        if entry.changes.is_empty() {
            return false;
        }
        let kind = entry.kind;
        let place = self.entries.partition_point(|known| known.at <= entry.at);
        self.entries.insert(place, Arc::new(entry));

        let mut count = 0;
        let mut bytes = 0;
        let mut is_kept = |entry: &Arc<AuditEntry>| {
            if entry.kind != kind {
                return true;
            }
            count += 1;
            bytes += entry.bytes();
            count == 1 || (count <= MAX_ENTRIES && bytes <= MAX_BYTES)
        };
        self.entries.reverse();
        self.entries.retain(&mut is_kept);
        self.entries.reverse();
        true
    }
}

const FILE: &str = "audit";
const VERSION: u32 = 1;
const MAX_ENTRIES: usize = 500;
const MAX_BYTES: usize = 256 << 10;

//! Keeps the locks across a restart, in the state folder's `write-lock`.

use std::collections::BTreeMap;

use weir_base::state::{Record, StateDir};
use weir_engine::decision::write::Cause;

const NAME: &str = "write-lock";
const VERSION: u32 = 1;

/// The classes that are refused, and why. A key that starts with a dot is a folder.
pub(super) type Locks = BTreeMap<String, Cause>;

pub(super) struct LockRecord {
    record: Record,
    latest: Option<Locks>,
}

impl LockRecord {
    /// Gives the stored locks. Where they cannot be read, every class starts locked: the policy
    /// then unlocks at once if usage is at or below the recover ratio.
    pub(super) fn open(state: &StateDir, classes: &[String]) -> (Self, Locks) {
        let record = Record::new(state.clone(), NAME, VERSION);
        let all_locked =
            |_| Some(classes.iter().map(|class| (class.clone(), Cause::Space)).collect());
        let stored = record.load().unwrap_or_else(all_locked).unwrap_or_default();
        (Self { record, latest: None }, stored)
    }

    /// The first call allocates the file, while the disk most likely still has room.
    pub(super) fn keep(&mut self, locks: Locks) {
        if self.latest.as_ref() != Some(&locks) {
            self.record.overwrite(locks.clone());
            self.latest = Some(locks);
        }
    }
}

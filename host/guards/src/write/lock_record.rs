//! Keeps the locks across a restart, in the state folder's `write-lock`.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use weir_base::state::{Record, StateDir};
use weir_base::worker::{Woken, Worker};
use weir_engine::decision::write::Cause;

const NAME: &str = "write-lock";
const VERSION: u32 = 1;
const RETRY: Duration = Duration::from_secs(5);

/// The classes that are refused, and why. A key that starts with a dot is a folder.
pub(super) type Locks = BTreeMap<String, Cause>;

/// Writes from a thread of its own, since the state folder may be on the very disk that hangs.
pub(super) struct LockRecord {
    latest: Arc<Mutex<Option<Locks>>>,
    worker: Option<Worker>,
}

impl LockRecord {
    /// Gives the stored locks. Where they cannot be read, every class starts locked: the policy
    /// then unlocks at once if usage is at or below the recover ratio.
    pub(super) fn open(state: &StateDir, classes: &[String]) -> io::Result<(Self, Locks)> {
        let mut record = Record::new(state.clone(), NAME, VERSION);
        let all_locked =
            |_| Some(classes.iter().map(|class| (class.clone(), Cause::Other)).collect());
        let stored = record.load().unwrap_or_else(all_locked).unwrap_or_default();

        let latest = Arc::<Mutex<Option<Locks>>>::default();
        let to_write = Arc::clone(&latest);
        let worker = state.path().map(|_| {
            Worker::spawn("weir-lock", Arc::default(), move |signal| {
                let (mut written, mut wait) = (None, Duration::MAX);
                loop {
                    let woken = signal.wait(wait);
                    let locks = to_write.lock().clone();
                    if locks != written && record.overwrite(&locks).is_ok() {
                        written.clone_from(&locks);
                    }
                    wait = if locks == written { Duration::MAX } else { RETRY };
                    if woken == Woken::Stopping {
                        return;
                    }
                }
            })
        });
        Ok((Self { latest, worker: worker.transpose()? }, stored))
    }

    /// The first call allocates the file, while the disk most likely still has room.
    pub(super) fn keep(&self, locks: Locks) {
        let mut latest = self.latest.lock();
        if latest.as_ref() != Some(&locks) {
            *latest = Some(locks);
            self.worker.iter().for_each(Worker::notify);
        }
    }
}

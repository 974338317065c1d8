//! What the decisions have refused lately.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_base::state::StateDir;
use weir_base::worker::{Signal, Woken, Worker};
use weir_base::{clock, text};

use crate::decision::DecisionKind;

/// A request that Weir refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Refusal {
    /// When it was last refused.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub at: Timestamp,
    /// Which decision refused it.
    pub decision: DecisionKind,
    /// The class, table, path or target.
    pub subject: String,
    /// The latest reason.
    pub message: String,
    /// How often, since it entered the list.
    pub count: u64,
}

/// The most recent refusals. Repeats share an entry, so a retry storm cannot push the rest out.
#[derive(Clone, Debug, Default)]
pub struct Refusals {
    recent: Arc<Mutex<VecDeque<Refusal>>>,
    changed: Arc<Signal>,
}

/// The content of `refusals.json`.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Stored {
    refusals: Vec<Refusal>,
}

const NAME: &str = "refusals";
const VERSION: u32 = 1;
/// A retry storm costs one write to the state folder in this time.
const STORE_INTERVAL: Duration = Duration::from_secs(1);

impl Refusals {
    const KEPT: usize = 32;

    /// Starts with those of the last run.
    pub fn load(state: &StateDir) -> Self {
        // Status reports a file that cannot be read.
        let stored: Stored = state.load(NAME, VERSION).ok().flatten().unwrap_or_default();
        let recent = stored.refusals.into_iter().take(Self::KEPT).collect();
        Self { recent: Arc::new(Mutex::new(recent)), changed: Arc::default() }
    }

    /// Stores each change, until the worker is dropped. Call it before anything is refused.
    pub fn keep_in(&self, state: StateDir) -> io::Result<Worker> {
        let refusals = self.clone();
        let mut stored = Stored { refusals: self.recent() };
        Worker::spawn("weir-refusals", Arc::clone(&self.changed), move |signal| {
            loop {
                let woken = signal.wait(Duration::MAX);
                let latest = Stored { refusals: refusals.recent() };
                if latest != stored {
                    state.store(NAME, VERSION, &latest);
                    stored = latest;
                }
                if woken == Woken::Stopping {
                    return;
                }
                signal.pause(STORE_INTERVAL);
            }
        })
    }

    /// Adds a refusal, or counts it as a repeat of one with the same decision and subject.
    pub fn record(&self, decision: DecisionKind, subject: &str, message: &str) {
        let (subject, message) = (text::printable(subject, 256), text::printable(message, 1024));
        let mut recent = self.recent.lock();
        let repeat = recent.iter().position(|r| r.decision == decision && r.subject == subject);
        let count = repeat.and_then(|at| recent.remove(at)).map_or(1, |r| r.count + 1);
        recent.push_front(Refusal { at: clock::wall(), decision, subject, message, count });
        recent.truncate(Self::KEPT);
        self.changed.notify();
    }

    /// The recent refusals, the latest first.
    pub fn recent(&self) -> Vec<Refusal> {
        self.recent.lock().iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_storm_takes_one_entry_and_the_list_is_bounded() {
        let refusals = Refusals::default();
        for table in 0..100 {
            refusals.record(DecisionKind::Admission, &format!("db.t{table}"), "full");
            refusals.record(DecisionKind::Metadata, "/big", "too large");
        }
        let recent = refusals.recent();
        assert_eq!(recent.len(), Refusals::KEPT);
        assert_eq!((recent[0].subject.as_str(), recent[0].count), ("/big", 100));
        assert_eq!(recent[1].subject, "db.t99");
    }
}

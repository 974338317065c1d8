//! The facts that policies read by name: what sensors measure, and what operators feed in.
//!
//! A call reads from a snapshot that never changes, so it sees one moment, and a shadow can be given
//! the same one later. A new snapshot is made at each change, and when a fact expires.

#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_base::clock;
use weir_base::text::quoted;

pub use self::value::{Fact, FactValues, parse_value};

/// The facts of one host. Clones share them.
#[derive(Clone, Default)]
pub struct Facts(Arc<FactsState>);

#[derive(Default)]
struct FactsState {
    entries: Mutex<BTreeMap<String, Entry>>,
    snapshot: ArcSwap<Snapshot>,
    was_read: AtomicBool,
}

struct Entry {
    value: f64,
    at: Instant,
    expires: Instant,
}

#[derive(Default)]
struct Snapshot {
    values: Arc<FactValues>,
    /// When the first of its known facts expires.
    expires: Option<Instant>,
}

/// One fact in status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FactStatus {
    /// Its latest value.
    pub value: f64,
    /// Whether that has expired.
    pub stale: bool,
    /// Whether it was fed in, and not measured by the host.
    pub fed: bool,
    /// The age of the value.
    pub age_ms: u64,
    /// The time until it is stale.
    pub expires_in_ms: u64,
}

/// Why facts were not fed in. It displays the cause and the fix.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct FactError(String);

impl Facts {
    /// Stores what a sensor has read.
    pub fn record(&self, values: impl IntoIterator<Item = (String, f64)>, now: Instant) {
        let mut entries = self.0.entries.lock();
        for (name, value) in values.into_iter().filter(|(_, value)| value.is_finite()) {
            entries.insert(name, Entry { value, at: now, expires: now + MEASUREMENT_LIFETIME });
        }
        self.publish(&entries, now);
    }

    /// Stores either all of the values or none. Stale facts make room, the oldest first.
    pub fn feed(
        &self,
        values: &BTreeMap<String, f64>,
        lifetime: Duration,
        now: Instant,
    ) -> Result<(), FactError> {
        values.iter().try_for_each(|(name, &value)| check(name, value))?;
        let expires = now.checked_add(lifetime).filter(|&expires| expires > now);
        let expires = expires
            .ok_or_else(|| FactError("a fact needs a lifetime above 0, such as 1m".into()))?;

        let mut entries = self.0.entries.lock();
        let others =
            entries.iter().filter(|(name, _)| !is_measured(name) && !values.contains_key(*name));
        let mut others: Vec<_> =
            others.map(|(name, entry)| (entry.expires, name.clone())).collect();
        let excess = (others.len() + values.len()).saturating_sub(MAX_FED);
        if others.iter().filter(|(expires, _)| *expires <= now).count() < excess {
            return Err(FactError(format!("a host keeps {MAX_FED} fed facts at most: unset some")));
        }
        others.sort();
        for (_, name) in others.iter().take(excess) {
            entries.remove(name);
        }
        for (name, &value) in values {
            entries.insert(name.clone(), Entry { value, at: now, expires });
        }
        self.publish(&entries, now);
        Ok(())
    }

    /// Makes a fed fact unknown, and says whether there was one.
    pub fn remove(&self, name: &str, now: Instant) -> bool {
        let mut entries = self.0.entries.lock();
        let was_there = !is_measured(name) && entries.remove(name).is_some();
        self.publish(&entries, now);
        was_there
    }

    /// The `facts` section of status.
    pub fn status(&self, now: Instant) -> BTreeMap<String, FactStatus> {
        let status = |name: &str, entry: &Entry| FactStatus {
            value: entry.value,
            stale: entry.expires <= now,
            fed: !is_measured(name),
            age_ms: clock::millis(now.saturating_duration_since(entry.at)),
            expires_in_ms: clock::millis(entry.expires.saturating_duration_since(now)),
        };
        self.0.entries.lock().iter().map(|(name, it)| (name.clone(), status(name, it))).collect()
    }

    /// Whether a policy has been given the facts since this was last asked.
    pub fn were_read(&self) -> bool {
        self.0.was_read.swap(false, Ordering::Relaxed)
    }

    pub(crate) fn snapshot(&self, now: Instant) -> Arc<FactValues> {
        // Tested first, so that callers on several cores do not fight over the cache line.
        if !self.0.was_read.load(Ordering::Relaxed) {
            self.0.was_read.store(true, Ordering::Relaxed);
        }
        if self.0.snapshot.load().expires.is_some_and(|expires| expires <= now) {
            self.publish(&self.0.entries.lock(), now);
        }
        Arc::clone(&self.0.snapshot.load().values)
    }

    /// The caller holds the lock on `entries`, so that no older snapshot replaces a newer one.
    fn publish(&self, entries: &BTreeMap<String, Entry>, now: Instant) {
        let fact = |entry: &Entry| {
            if entry.expires <= now { Fact::Stale(entry.value) } else { Fact::Known(entry.value) }
        };
        let values = entries.iter().map(|(name, entry)| (name.clone(), fact(entry))).collect();
        let expires = entries.values().map(|entry| entry.expires).filter(|&at| at > now).min();
        self.0.snapshot.store(Arc::new(Snapshot { values: Arc::new(values), expires }));
    }
}

fn check(name: &str, value: f64) -> Result<(), FactError> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_.:/".contains(c);
    let problem = if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(fits) {
        format!("is not a valid name: use up to {MAX_NAME_BYTES} letters, digits and `-_.:/`")
    } else if is_measured(name) {
        let prefixes = MEASURED_PREFIXES.join("`, `");
        format!("is a name of the host's own: choose one that starts with none of `{prefixes}`")
    } else if !value.is_finite() {
        "needs a finite number".to_owned()
    } else {
        return Ok(());
    };
    Err(FactError(format!("{} {problem}", quoted(name))))
}

fn is_measured(name: &str) -> bool {
    MEASURED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Sensors that are added later go under `weir.`, so that they clash with no fed fact.
const MEASURED_PREFIXES: [&str; 6] =
    ["memory.", "pressure.", "volume.", "class.", "time.", "weir."];
/// Sensors read at least every 5 s, and a host that is short of CPU may miss a reading.
const MEASUREMENT_LIFETIME: Duration = Duration::from_secs(15);
const MAX_FED: usize = 1024;
const MAX_NAME_BYTES: usize = 128;

//! The sizes that were accepted under each name, for the names that are large enough to track.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use parking_lot::Mutex;
use weir_base::clock;
use weir_engine::decision::metadata::{Input, Limit};

use super::sizes::{Sample, Sizes};

pub(super) const MAX_NAMES: usize = 2048;
/// Anything under 1/64 of its limits is not tracked, so most ZooKeeper writes take no lock.
const TRACKED_FRACTION: u64 = 64;
const STALE_AFTER_MS: u64 = 24 * 3_600_000;

pub(super) struct History {
    epoch: Instant,
    /// Names are kept as keyed hashes, so a long one costs no more than a short one.
    hasher: RandomState,
    names: Mutex<HashMap<u64, Sizes>>,
}

/// A size that is worth remembering if it passes.
pub(super) struct Tracked {
    key: u64,
    sample: Sample,
}

impl History {
    pub(super) fn new(epoch: Instant) -> Self {
        Self { epoch, hasher: RandomState::new(), names: Mutex::default() }
    }

    /// Fills in the input's earlier size and growth.
    pub(super) fn recall(&self, input: &mut Input, now: Instant) -> Option<Tracked> {
        (input.earlier, input.growth) = (None, None);
        let matters = |size, limit: &Option<Limit>| {
            limit.as_ref().is_some_and(|limit| size >= limit.value / TRACKED_FRACTION)
        };
        let is_large =
            matters(input.bytes, &input.byte_limit) || matters(input.records, &input.record_limit);
        if !is_large || input.name.is_empty() {
            return None;
        }
        let at_ms = clock::millis(now.saturating_duration_since(self.epoch));
        let sample = Sample { at_ms, bytes: input.bytes, records: input.records };
        let key = self.hasher.hash_one((&input.target, &input.name));
        if let Some(sizes) = self.names.lock().get(&key) {
            input.earlier = sizes.last().map(|last| last.seen_from(at_ms));
            input.growth = sizes.growth(sample);
        }
        Some(Tracked { key, sample })
    }

    pub(super) fn remember(&self, Tracked { key, sample }: Tracked) {
        let mut names = self.names.lock();
        if names.len() >= MAX_NAMES && !names.contains_key(&key) {
            make_room(&mut names, sample.at_ms);
        }
        names.entry(key).or_default().push(sample);
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.names.lock().len()
    }
}

/// Drops a quarter at once, which keeps the cost for each new name low. Names that are recent,
/// changing and large are kept.
fn make_room(names: &mut HashMap<u64, Sizes>, now_ms: u64) {
    let mut ranked: Vec<_> = names.drain().collect();
    ranked.sort_unstable_by_key(|(_, sizes)| {
        let last = sizes.last().unwrap_or_default();
        let is_live = now_ms.saturating_sub(last.at_ms) < STALE_AFTER_MS;
        Reverse((is_live, sizes.has_changed(), last.bytes))
    });
    ranked.truncate(MAX_NAMES / 4 * 3);
    names.extend(ranked);
}

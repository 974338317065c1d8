//! Every bucket's gates, in a bounded table that knows which bucket opens next.

use std::cmp::Ordering;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};
use std::time::{Duration, Instant};

use weir_engine::decision::backoff::Cause;

use super::Bucket;

/// Nanoseconds since the table was made: half the size of an `Instant`.
type Tick = u64;

#[derive(Debug)]
pub(super) struct Gates {
    epoch: Instant,
    /// The most buckets that it holds.
    pub(super) limit: usize,
    buckets: HashMap<Bucket, BucketGates>,
    /// A copy of each bucket's opening time, under its keyed 64-bit hash. Entries are a fifth the
    /// size of those above, so that asking whether a bucket is gated seldom misses the cache.
    openings: HashMap<u64, Tick, BuildHasherDefault<Hashed>>,
    /// Each bucket once, under the time at which it opens or opened.
    by_opening: BTreeSet<(Tick, Bucket)>,
    /// The latest opening of a bucket that is no longer in the table.
    last_forgotten: Option<Tick>,
    /// The sum of the buckets' holds.
    holds: u64,
    /// How many buckets were evicted while still waiting, because the table was full.
    pub(super) evicted: u64,
}

/// For keys that are hashes already.
#[derive(Default)]
struct Hashed(u64);

impl Hasher for Hashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.try_into().map_or(0, u64::from_ne_bytes);
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct BucketGates {
    /// Until when pressure holds the bucket.
    pressure: Tick,
    /// Until when the disk and retry gates do. Neither can shorten, so only the later one matters.
    errors: Tick,
    /// The last delay of each [`Cause`].
    previous_ms: [u32; 3],
    holds: u32,
}

/// What closing a gate did to its bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Closed {
    pub(super) remaining: Duration,
    pub(super) moved: Moved,
}

/// Which way the time at which a bucket opens has moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moved {
    No,
    Earlier,
    Later,
}

/// How long an open bucket is kept, so that a policy is given its previous delay when the retry
/// fails too. It also bounds a hold that is never released.
pub(super) const LINGER: Duration = Duration::from_secs(10);

/// Ten times the longest tick of a kernel's clock.
const COARSE_CLOCK_ERROR: Tick = 100 * NANOS_PER_MILLI;

/// The wait that is reported for a held bucket, whose real wait nobody knows.
const HELD_RECHECK: Duration = Duration::from_millis(10);

impl BucketGates {
    fn opening(&self) -> Tick {
        self.pressure.max(self.errors)
    }

    fn remaining(&self, now: Tick) -> Duration {
        let wait = whole_millis(self.opening().saturating_sub(now));
        if self.holds > 0 { wait.max(HELD_RECHECK) } else { wait }
    }
}

impl Gates {
    pub(super) fn new(epoch: Instant, limit: usize) -> Self {
        Self {
            epoch,
            limit,
            buckets: HashMap::new(),
            openings: HashMap::default(),
            by_opening: BTreeSet::new(),
            last_forgotten: None,
            holds: 0,
            evicted: 0,
        }
    }

    /// The longest of the bucket's gates. The clock is read only if the bucket is in the table.
    pub(super) fn remaining(&self, bucket: &Bucket, now: impl FnOnce() -> Instant) -> Duration {
        self.buckets.get(bucket).map_or(Duration::ZERO, |gates| gates.remaining(self.tick(now())))
    }

    /// Whether [`Self::remaining`] is above zero. `coarse_age` is the table's age in nanoseconds,
    /// to within [`COARSE_CLOCK_ERROR`]: it saves reading the clock unless the bucket is about to
    /// open.
    pub(super) fn is_gated(
        &self,
        bucket: &Bucket,
        coarse_age: u64,
        now: impl FnOnce() -> Instant,
    ) -> bool {
        self.openings.get(&self.hash(bucket)).is_some_and(|&opening| {
            opening > coarse_age.saturating_add(COARSE_CLOCK_ERROR)
                || !self.remaining(bucket, now).is_zero()
        })
    }

    pub(super) fn previous_delay_ms(&self, bucket: &Bucket, cause: Cause) -> u32 {
        let previous = self.buckets.get(bucket).and_then(|b| b.previous_ms.get(cause as usize));
        previous.copied().unwrap_or(0)
    }

    /// The time until the next gated bucket opens.
    pub(super) fn next_wake(&self, now: Instant) -> Option<Duration> {
        let now = self.tick(now);
        let next = self.first_opening_from(now.saturating_add(1)).map(|at| whole_millis(at - now));
        next.into_iter().chain((self.holds > 0).then_some(HELD_RECHECK)).min()
    }

    /// The time until a bucket opens, which is zero if one has done so from `since` on.
    pub(super) fn next_wake_since(&self, since: Instant, now: Instant) -> Option<Duration> {
        let since = self.tick(since);
        let missed = self.last_forgotten.filter(|&at| at >= since);
        let opening = missed.or_else(|| self.first_opening_from(since))?;
        Some(whole_millis(opening.saturating_sub(self.tick(now))))
    }

    /// Sets one gate of a bucket. Only pressure can shorten a wait.
    pub(super) fn close(
        &mut self,
        bucket: &Bucket,
        cause: Cause,
        delay_ms: u32,
        now: Instant,
    ) -> Closed {
        let now = self.tick(now);
        let opens_gate = cause == Cause::Pressure && delay_ms == 0;
        if (opens_gate || self.len() >= self.limit) && !self.buckets.contains_key(bucket) {
            if opens_gate {
                return Closed { remaining: Duration::ZERO, moved: Moved::No };
            }
            self.forget_first(now);
        }
        let until = now.saturating_add(u64::from(delay_ms) * NANOS_PER_MILLI);
        let (before, after) = self.update(bucket, |gates| {
            match cause {
                // An open gate that stays open must not look like an opening.
                Cause::Pressure if opens_gate => gates.pressure = gates.pressure.min(now),
                Cause::Pressure => gates.pressure = until,
                Cause::DiskLocked | Cause::Retry => gates.errors = gates.errors.max(until),
            }
            if let Some(previous) = gates.previous_ms.get_mut(cause as usize) {
                *previous = delay_ms;
            }
        });
        let moved = match after.opening().cmp(&before.opening()) {
            Ordering::Less => Moved::Earlier,
            Ordering::Equal => Moved::No,
            Ordering::Greater => Moved::Later,
        };
        Closed { remaining: after.remaining(now), moved }
    }

    /// Keeps the bucket from opening until [`Self::release`].
    pub(super) fn hold(&mut self, bucket: &Bucket) {
        if let Some(gates) = self.buckets.get_mut(bucket).filter(|gates| gates.holds < u32::MAX) {
            gates.holds += 1;
            self.holds += 1;
        }
    }

    pub(super) fn release(&mut self, bucket: &Bucket, now: Instant) {
        let now = self.tick(now);
        if self.buckets.get(bucket).is_some_and(|gates| gates.holds > 0) {
            self.holds -= 1;
            self.update(bucket, |gates| {
                gates.holds -= 1;
                gates.errors = gates.errors.max(now);
            });
        }
    }

    /// Forgets up to `batch` buckets that have long been open, and gives their memory back. Returns
    /// whether more may be due.
    pub(super) fn sweep(&mut self, batch: usize, now: Instant) -> bool {
        let now = self.tick(now);
        for _ in 0..batch {
            let open_for = self.by_opening.first().map_or(0, |(at, _)| now.saturating_sub(*at));
            if Duration::from_nanos(open_for) < LINGER {
                if self.buckets.len() <= self.buckets.capacity() / 4 {
                    self.buckets.shrink_to_fit();
                    self.openings.shrink_to_fit();
                }
                return false;
            }
            self.forget_first(now);
        }
        true
    }

    /// The buckets in the table, the recently opened ones included.
    pub(super) fn len(&self) -> usize {
        self.buckets.len()
    }

    /// The buckets that are waiting. This one walks the table.
    pub(super) fn gated(&self, now: Instant) -> usize {
        self.by_opening.range((self.tick(now).saturating_add(1), Bucket::FIRST)..).count()
    }

    pub(super) fn longest_wait(&self, now: Instant) -> Duration {
        let last = self.by_opening.last().map_or(0, |(at, _)| *at);
        whole_millis(last.saturating_sub(self.tick(now)))
    }

    pub(super) fn has_holds(&self) -> bool {
        self.holds > 0
    }

    /// Changes a bucket's gates and keeps its place in the order. Returns them before and after.
    fn update(
        &mut self,
        bucket: &Bucket,
        change: impl FnOnce(&mut BucketGates),
    ) -> (BucketGates, BucketGates) {
        let hash = self.hash(bucket);
        let entry = self.buckets.entry(bucket.clone());
        let known = matches!(entry, Entry::Occupied(_));
        // The table's own key, so that a name is stored once.
        let mut place = (0, entry.key().clone());
        let gates = entry.or_default();
        let before = *gates;
        change(gates);
        if !known || gates.opening() != before.opening() {
            place.0 = before.opening();
            self.by_opening.remove(&place);
            place.0 = gates.opening();
            self.by_opening.insert(place);
            self.openings.insert(hash, gates.opening());
        }
        (before, *gates)
    }

    /// Removes the bucket with the earliest opening: an open one, or else the shortest wait.
    fn forget_first(&mut self, now: Tick) {
        let Some((opening, bucket)) = self.by_opening.pop_first() else { return };
        let holds = self.buckets.remove(&bucket).map_or(0, |gates| u64::from(gates.holds));
        self.holds -= holds;
        self.openings.remove(&self.hash(&bucket));
        self.evicted += u64::from(opening > now);
        let opened = if holds > 0 { now } else { opening.min(now) };
        self.last_forgotten = self.last_forgotten.max(Some(opened));
    }

    fn first_opening_from(&self, from: Tick) -> Option<Tick> {
        self.by_opening.range((from, Bucket::FIRST)..).next().map(|(at, _)| *at)
    }

    fn hash(&self, bucket: &Bucket) -> u64 {
        self.buckets.hasher().hash_one(bucket)
    }

    fn tick(&self, at: Instant) -> Tick {
        u64::try_from(at.saturating_duration_since(self.epoch).as_nanos()).unwrap_or(Tick::MAX)
    }

    #[cfg(test)]
    pub(super) fn allocated(&self) -> (usize, usize) {
        (self.buckets.capacity().max(self.openings.capacity()), self.by_opening.len())
    }
}

/// Rounds up: a sleep that rounds down to nothing is a busy loop.
fn whole_millis(nanos: Tick) -> Duration {
    Duration::from_millis(nanos.div_ceil(NANOS_PER_MILLI))
}

const NANOS_PER_MILLI: u64 = 1_000_000;

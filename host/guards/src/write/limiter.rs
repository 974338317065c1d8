//! A byte rate, shared in turn among the writers of one class.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Time earns bytes, and writers spend them first come, first served, a slice at a time.
///
/// Bytes are earned before they are spent, and a slice is sized only when its turn comes. So
/// neither the start of a throttle nor a change of its rate lets a burst through.
#[derive(Debug, Default)]
pub(crate) struct Limiter(Mutex<LimiterState>);

#[derive(Debug, Default)]
struct LimiterState {
    /// `None` unless writes are throttled.
    budget: Option<Budget>,
    /// The bytes that each turn wants, oldest first.
    waiting: BTreeMap<u64, u64>,
    /// The bytes of turns that have come, until their writers collect them.
    granted: BTreeMap<u64, u64>,
    next_turn: u64,
}

#[derive(Debug)]
struct Budget {
    bytes_per_second: f64,
    /// Bytes earned up to `as_of`, and not yet granted.
    earned: f64,
    as_of: Instant,
}

/// A place in the queue. Dropping it gives the place up.
#[derive(Debug)]
pub(crate) struct Turn<'a> {
    limiter: &'a Limiter,
    id: u64,
}

/// The state of a [`Turn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// This many bytes may be written: at most those that were wanted.
    Granted(u64),
    /// Ask again after this long, or when the rate changes.
    Wait(Duration),
}

impl Limiter {
    /// Sets the bytes a second, or `None` for any other verdict, under which no turn comes.
    pub(crate) fn set_rate(&self, bytes_per_second: Option<u64>, now: Instant) {
        let mut state = self.0.lock();
        state.settle(now);
        let (earned, as_of) = state.budget.take().map_or((0.0, now), |b| (b.earned, b.as_of));
        state.budget = bytes_per_second.map(|rate| {
            let mut budget = Budget { bytes_per_second: rate.max(1) as f64, earned, as_of };
            budget.forfeit_excess();
            budget
        });
        state.settle(now);
    }

    /// Queues for up to `bytes`.
    pub(crate) fn join(&self, bytes: u64, now: Instant) -> Turn<'_> {
        let mut state = self.0.lock();
        // First, so that a newcomer cannot spend the time in which nobody wrote.
        state.settle(now);
        let id = state.next_turn;
        state.next_turn += 1;
        state.waiting.insert(id, bytes);
        Turn { limiter: self, id }
    }
}

impl Turn<'_> {
    pub(crate) fn poll(&self, now: Instant) -> Progress {
        let mut state = self.limiter.0.lock();
        state.settle(now);
        match state.granted.get(&self.id) {
            Some(&bytes) => Progress::Granted(bytes),
            None => Progress::Wait(state.wait_of(self.id)),
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.limiter.0.lock();
        state.waiting.remove(&self.id);
        state.granted.remove(&self.id);
    }
}

impl LimiterState {
    /// Earns the time up to `now`, and grants the turns that it pays for.
    fn settle(&mut self, now: Instant) {
        let Some(budget) = &mut self.budget else { return };
        let elapsed = now.saturating_duration_since(budget.as_of);
        budget.as_of += elapsed;
        budget.earned += budget.bytes_per_second * elapsed.as_secs_f64();
        while let Some(first) = self.waiting.first_entry() {
            let bytes = budget.slice_of(*first.get());
            if bytes as f64 > budget.earned {
                break;
            }
            budget.earned -= bytes as f64;
            self.granted.insert(first.remove_entry().0, bytes);
        }
        budget.forfeit_excess();
    }

    fn wait_of(&self, id: u64) -> Duration {
        let Some(budget) = &self.budget else { return LONGEST_WAIT };
        let mut owed = -budget.earned;
        for (_, &bytes) in self.waiting.range(..=id) {
            owed += budget.slice_of(bytes) as f64;
            if owed >= budget.bytes_per_second * LONGEST_WAIT.as_secs_f64() {
                return LONGEST_WAIT;
            }
        }
        // Rounded up, so that nothing spins.
        Duration::from_millis(((owed * 1000.0 / budget.bytes_per_second).ceil() as u64).max(1))
    }
}

/// The most that one turn is granted at this rate.
pub(super) fn slice(bytes_per_second: f64) -> u64 {
    ((bytes_per_second * SLICE_SECONDS) as u64).max(1)
}

impl Budget {
    fn slice_of(&self, wanted: u64) -> u64 {
        wanted.min(slice(self.bytes_per_second))
    }

    /// Caps the saved bytes. The cap has one byte extra, so that the slowest rate still earns its
    /// slice.
    fn forfeit_excess(&mut self) {
        self.earned = self.earned.min(self.bytes_per_second * SAVED_SECONDS + 1.0);
    }
}

/// Short enough that a large write cannot hold up the others.
const SLICE_SECONDS: f64 = 0.025;
/// What a writer may make up after a late wake-up or a slow write, and so the largest burst.
const SAVED_SECONDS: f64 = 0.1;
/// A waiter polls at least this often, because nobody wakes it when a turn ahead is dropped.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

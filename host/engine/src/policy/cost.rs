//! What fuel does not count: the time of a call, and an instance that must be rebuilt after it.
//!
//! A call that overruns is a fault, so that the module is reported and rolled back. Its answer is
//! still used: it is valid, and a replay on a faster machine must give the same one.

use std::cell::Cell;
use std::time::Duration;

use weir_base::{clock, text};

use crate::keys::SANDBOX_MAX_TIME;
use crate::sandbox::{Fault, Limits};

/// An instance that has grown by more is replaced, since a slow leak would end in a fault.
pub(super) const MAX_GROWTH_BYTES: usize = 8 << 20;

/// An overrun after this many good calls is no fault. It may be a slow leak, or a paused machine.
const FORGIVEN_AFTER: u32 = 1000;

/// What one call cost.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub(super) time: Duration,
    pub(super) growth_bytes: usize,
    /// The length of the input's lists.
    pub(super) elements: usize,
}

/// Counts the calls since the last overrun.
#[derive(Debug, Default)]
pub(super) struct GoodCalls(u32);

impl Cost {
    #[inline]
    pub(super) fn overrun(&self, limits: &Limits) -> Option<Fault> {
        let is_small = self.time.is_zero() && self.growth_bytes <= MAX_GROWTH_BYTES;
        if is_small { None } else { self.overrun_for_its_input(limits.time(self.elements)) }
    }

    #[cold]
    fn overrun_for_its_input(&self, limit: Duration) -> Option<Fault> {
        if self.growth_bytes > MAX_GROWTH_BYTES.saturating_add(self.elements.saturating_mul(1024)) {
            let growth = text::size(self.growth_bytes as u64);
            return Some(Fault::new(format!(
                "its memory grew by {growth}, so its instance had to be rebuilt: allocate less, or \
                 allocate in `configure`"
            )));
        }
        (self.time > limit).then(|| {
            let (time, limit) = (self.time.as_millis(), limit.as_millis());
            Fault::new(format!(
                "it took {time} ms, and the limit is {limit} ms: do less work in a call and touch \
                 less memory, or raise `{}`",
                SANDBOX_MAX_TIME.name()
            ))
        })
    }
}

impl GoodCalls {
    /// Returns the overrun, unless it is a rare one.
    #[inline]
    pub(super) fn count(&mut self, cost: &Cost, limits: &Limits) -> Option<Fault> {
        let Some(overrun) = cost.overrun(limits) else {
            self.0 = self.0.saturating_add(1);
            return None;
        };
        (std::mem::take(&mut self.0) < FORGIVEN_AFTER).then_some(overrun)
    }
}

/// Measures processor time, so that a busy machine makes no call slow. Reading that costs more than
/// a whole decision, so it is read once in each tick of the coarse clock, and is right to a tick.
pub(super) struct Stopwatch {
    coarse_nanos: u64,
    thread_time: Duration,
}

impl Stopwatch {
    #[inline]
    pub(super) fn start() -> Self {
        thread_local! {
            static LATEST: Cell<(u64, Duration)> = const { Cell::new((0, Duration::ZERO)) };
        }
        let now = clock::coarse_nanos();
        if LATEST.get().0 != now {
            LATEST.set((now, clock::thread_time()));
        }
        let (coarse_nanos, thread_time) = LATEST.get();
        Self { coarse_nanos, thread_time }
    }

    #[inline]
    pub(super) fn elapsed(&self) -> Duration {
        match clock::coarse_nanos().saturating_sub(self.coarse_nanos) {
            0 => Duration::ZERO,
            nanos => clock::thread_time()
                .saturating_sub(self.thread_time)
                .min(Duration::from_nanos(nanos)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE_TIME: Duration = Duration::from_millis(20);

    fn cost(millis: u64, growth_mib: usize, elements: usize) -> Cost {
        Cost { time: Duration::from_millis(millis), growth_bytes: growth_mib << 20, elements }
    }

    #[test]
    fn a_large_input_may_take_more_time_and_memory() {
        assert!(cost(20, 8, 0).overrun(&Limits::of(&[])).is_none());
        assert!(
            cost(38, 0, 0).overrun(&Limits::of(&[])).unwrap().to_string().contains("it took 38 ms")
        );
        assert!(
            cost(0, 48, 0)
                .overrun(&Limits::of(&[]))
                .unwrap()
                .to_string()
                .contains("grew by 48.0 MiB")
        );
        assert!(cost(38, 48, 50_000).overrun(&Limits::of(&[])).is_none());
    }

    #[test]
    fn only_a_rare_overrun_is_forgiven() {
        let mut calls = GoodCalls::default();
        let mut is_fault_after = |good| {
            (0..good)
                .for_each(|_| assert!(calls.count(&cost(1, 0, 0), &Limits::of(&[])).is_none()));
            calls.count(&cost(38, 0, 0), &Limits::of(&[])).is_some()
        };
        assert_eq!([0, 1000, 0, 999].map(&mut is_fault_after), [true, false, true, true]);
    }

    #[test]
    fn a_stopwatch_counts_work_and_not_waiting() {
        let stopwatch = Stopwatch::start();
        std::thread::sleep(2 * BASE_TIME);
        assert!(stopwatch.elapsed() < BASE_TIME);
        let start = clock::thread_time();
        while clock::thread_time() < start + 2 * BASE_TIME {}
        assert!(stopwatch.elapsed() > BASE_TIME);
    }
}

//! How long decisions take.
//!
//! Two readings of the clock cost a quarter of a built-in decision. So a thread times the first few
//! decisions in each tick of the kernel's clock, which is all of them unless there is a storm. Of
//! the rest it times one in [`STRIDE`], and counts that one for the others.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_base::metrics::Histogram;

use crate::decision::DecisionKind;

const TIMED_PER_TICK: u32 = 16;
const STRIDE: u32 = 64;

/// From a built-in decision to one that waited for the machine.
const BOUNDS_NANOS: [u64; 13] = [
    300,
    1_000,
    3_000,
    10_000,
    30_000,
    100_000,
    300_000,
    1_000_000,
    3_000_000,
    10_000_000,
    30_000_000,
    100_000_000,
    1_000_000_000,
];

#[derive(Default)]
pub(super) struct Latency {
    counts: [AtomicU64; BOUNDS_NANOS.len() + 1],
    sum_nanos: AtomicU64,
}

/// A decision that is being timed.
pub(super) struct Timer {
    started: Instant,
    /// How many decisions it stands for.
    weight: u32,
}

/// Chooses which of one thread's decisions are timed.
#[derive(Clone, Copy)]
struct Sampler {
    tick: u64,
    timed_in_tick: u32,
    /// It goes on across ticks, so that no decision goes uncounted.
    untimed: u32,
}

impl Timer {
    /// None for a decision that is not timed.
    #[inline]
    pub(super) fn start(kind: DecisionKind) -> Option<Self> {
        const KINDS: usize = DecisionKind::ALL.len();
        thread_local! {
            // With one for all, the stride could always fall on the same of two kinds that alternate.
            static SAMPLERS: [Cell<Sampler>; KINDS] = const { [const { Cell::new(Sampler::NEW) }; KINDS] };
        }
        let weight = SAMPLERS.with(|samplers| {
            let kept = samplers.get(kind as usize)?;
            let mut sampler = kept.get();
            let weight = sampler.weight(clock::coarse_nanos());
            kept.set(sampler);
            weight
        });
        weight.map(|weight| Self { started: clock::now(), weight })
    }

    pub(super) fn stop(self, latency: &Latency) {
        latency.record(clock::now().saturating_duration_since(self.started), self.weight);
    }
}

impl Sampler {
    const NEW: Self = Self { tick: 0, timed_in_tick: 0, untimed: 0 };

    #[inline]
    fn weight(&mut self, tick: u64) -> Option<u32> {
        if tick != self.tick {
            (self.tick, self.timed_in_tick) = (tick, 0);
        }
        if self.timed_in_tick < TIMED_PER_TICK {
            self.timed_in_tick += 1;
            return Some(1);
        }
        self.untimed = (self.untimed + 1) % STRIDE;
        (self.untimed == 0).then_some(STRIDE)
    }
}

impl Latency {
    fn record(&self, time: Duration, weight: u32) {
        let nanos = u64::try_from(time.as_nanos()).unwrap_or(u64::MAX);
        if let Some(count) = self.counts.get(BOUNDS_NANOS.partition_point(|&bound| bound < nanos)) {
            count.fetch_add(weight.into(), Relaxed);
        }
        self.sum_nanos.fetch_add(nanos.saturating_mul(weight.into()), Relaxed);
    }

    /// In seconds.
    pub(super) fn histogram(&self) -> Histogram {
        let bounds = BOUNDS_NANOS.iter().map(|&nanos| nanos as f64 / 1e9).chain([f64::INFINITY]);
        let counts = self.counts.iter().map(|count| count.load(Relaxed));
        let sum = self.sum_nanos.load(Relaxed) as f64 / 1e9;
        Histogram { buckets: bounds.zip(counts).collect(), sum }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many decisions are timed in 100 ticks, and how many those stand for.
    fn sampled(per_tick: u32) -> (usize, u32) {
        let mut sampler = Sampler::NEW;
        let ticks = (1..=100).flat_map(|tick| std::iter::repeat_n(tick, per_tick as usize));
        let weights: Vec<_> = ticks.filter_map(|tick| sampler.weight(tick)).collect();
        (weights.len(), weights.iter().sum())
    }

    #[test]
    fn few_decisions_are_all_timed_and_a_storm_is_counted_from_a_sample() {
        assert_eq!(sampled(16), (1600, 1600));
        assert_eq!(sampled(48), (1650, 4800));
        assert_eq!(sampled(16 + 6400), (11_600, 641_600));
    }

    #[test]
    fn a_time_counts_in_the_first_bucket_that_holds_it() {
        let latency = Latency::default();
        latency.record(Duration::from_micros(1), 64);
        latency.record(Duration::from_secs(2), 1);
        let Histogram { mut buckets, sum } = latency.histogram();
        buckets.retain(|&(_, count)| count > 0);
        assert_eq!((buckets, sum), (vec![(1e-6, 64), (f64::INFINITY, 1)], 2.000_064));
    }
}

//! How fast something grows.

use std::time::{Duration, Instant};

/// Growth per second over samples at any spacing, measured across the last half to whole `window`.
/// What is older does not count at all, so the growth of something at rest soon reads as zero.
#[derive(Clone, Debug)]
pub struct Trend {
    window: Duration,
    /// Growth is never measured across a shorter time than this.
    shortest: Duration,
    samples: Option<Samples>,
}

#[derive(Clone, Copy, Debug)]
struct Samples {
    /// Growth is measured from here.
    start: Sample,
    /// It becomes the start once it is half a window old.
    middle: Sample,
    last: Sample,
}

#[derive(Clone, Copy, Debug)]
struct Sample {
    at: Instant,
    value: f64,
}

impl Trend {
    /// A trend with no samples.
    pub fn new(window: Duration) -> Self {
        Self { window, shortest: Duration::ZERO, samples: None }
    }

    /// A trend that starts as if nothing had changed for half a window, so that one early step does
    /// not look like fast growth.
    pub fn level(window: Duration) -> Self {
        Self { shortest: window / 2, ..Self::new(window) }
    }

    /// Adds a sample.
    pub fn observe(&mut self, now: Instant, value: f64) {
        let last = Sample { at: now, value };
        let samples = self.samples.get_or_insert(Samples { start: last, middle: last, last });
        let age = |sample: Sample| now.saturating_duration_since(sample.at);
        if age(samples.middle) >= self.window / 2 {
            let is_sparse = age(samples.last) >= self.window / 2;
            samples.start = if is_sparse { samples.last } else { samples.middle };
            samples.middle = last;
        }
        samples.last = last;
    }

    /// Carries on from `value` without counting the step to it, as after a trim.
    pub fn rebase(&mut self, value: f64) {
        if let Some(Samples { start, middle, last }) = &mut self.samples {
            let step = value - last.value;
            [start, middle, last].into_iter().for_each(|sample| sample.value += step);
        }
    }

    /// `None` until two samples lie apart in time.
    pub fn per_second(&self) -> Option<f64> {
        let Samples { start, last, .. } = self.samples?;
        let time = last.at.saturating_duration_since(start.at).max(self.shortest);
        (!time.is_zero()).then(|| (last.value - start.value) / time.as_secs_f64())
    }

    /// How long until `limit` is met. `None` unless that is within ten years.
    pub fn seconds_to(&self, limit: f64) -> Option<f64> {
        let rate = self.per_second().filter(|&rate| rate > 0.0)?;
        Some((limit - self.samples?.last.value).max(0.0) / rate)
            .filter(|&seconds| seconds < 10.0 * 365.0 * 86_400.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_step_in_a_level_trend_is_spread_over_half_its_window() {
        let (mut trend, now) = (Trend::level(Duration::from_secs(1000)), crate::clock::now());
        trend.observe(now, 0.0);
        trend.observe(now, 100.0);
        assert_eq!(trend.seconds_to(300.0), Some(1000.0));
    }

    #[test]
    fn steady_growth_reads_the_same_at_any_spacing_and_a_burst_fades() {
        let start = crate::clock::now();
        let mut trend = Trend::new(Duration::from_secs(10));
        assert_eq!(trend.per_second(), None);
        for second in [0, 1, 2, 30, 31] {
            trend.observe(start + Duration::from_secs(second), 100.0 * second as f64);
        }
        assert!((trend.per_second().unwrap() - 100.0).abs() < 1e-9);
        assert!((trend.seconds_to(4100.0).unwrap() - 10.0).abs() < 1e-9);

        trend.observe(start + Duration::from_secs(600), 3100.0);
        assert_eq!(trend.seconds_to(4100.0), None);
    }

    #[test]
    fn one_window_after_growth_stops_there_is_no_forecast() {
        let start = crate::clock::now();
        for stop in [1, 29, 31, 200] {
            let mut trend = Trend::new(Duration::from_secs(60));
            for second in 0..=stop + 60 {
                trend.observe(start + Duration::from_secs(second), second.min(stop) as f64);
                assert!(second != stop || trend.seconds_to(1000.0).is_some());
            }
            assert_eq!(trend.seconds_to(1000.0), None, "stopped after {stop} s");
        }
    }
}

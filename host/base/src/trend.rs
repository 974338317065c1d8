//! How fast something grows.

use std::time::{Duration, Instant};

/// Growth per second over samples at any spacing. Older samples fade, by a factor of e for each
/// `memory` of age.
#[derive(Clone, Debug)]
pub struct Trend {
    memory: Duration,
    last: Option<(Instant, f64)>,
    change: f64,
    seconds: f64,
}

impl Trend {
    /// A trend with no samples.
    pub fn new(memory: Duration) -> Self {
        Self { memory, last: None, change: 0.0, seconds: 0.0 }
    }

    /// A trend that starts as if nothing had changed for all of its memory, so that one early step
    /// does not look like fast growth.
    pub fn level(memory: Duration) -> Self {
        Self { seconds: memory.as_secs_f64(), ..Self::new(memory) }
    }

    /// Adds a sample.
    pub fn observe(&mut self, now: Instant, value: f64) {
        if let Some((then, before)) = self.last.replace((now, value)) {
            let elapsed = now.saturating_duration_since(then).as_secs_f64();
            let kept = (-elapsed / self.memory.as_secs_f64().max(f64::MIN_POSITIVE)).exp();
            self.change = self.change * kept + (value - before);
            self.seconds = self.seconds * kept + elapsed;
        }
    }

    /// Carries on from `value` without counting the step to it, as after a trim.
    pub fn rebase(&mut self, value: f64) {
        if let Some((_, last)) = &mut self.last {
            *last = value;
        }
    }

    /// `None` until two samples lie apart in time.
    pub fn per_second(&self) -> Option<f64> {
        (self.seconds > 0.0).then(|| self.change / self.seconds)
    }

    /// How long until `limit` is met. `None` unless that is within ten years.
    pub fn seconds_to(&self, limit: f64) -> Option<f64> {
        let rate = self.per_second().filter(|&rate| rate > 0.0)?;
        Some((limit - self.last?.1).max(0.0) / rate)
            .filter(|&seconds| seconds < 10.0 * 365.0 * 86_400.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_step_in_a_level_trend_is_spread_over_its_memory() {
        let (mut trend, now) = (Trend::level(Duration::from_secs(1000)), crate::clock::now());
        trend.observe(now, 0.0);
        trend.observe(now, 100.0);
        assert_eq!(trend.seconds_to(300.0), Some(2000.0));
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
}

//! Metrics from the `backoff` section of the status report.

use weir_base::metrics::{Metrics, seconds};

use super::status::BackoffStatus;

weir_base::metrics! {
    /// Delays that were given: for `pressure`, `disk_locked` or `retry`.
    DELAYS: Counter = "weir_backoff_delays_total" ["cause"];
    /// Their sum.
    DELAY_SUM: Counter = "weir_backoff_delay_seconds_total" ["cause"];
    /// Buckets that are waiting.
    GATED: Gauge = "weir_backoff_gated_buckets" [];
    /// The time until the last of them opens.
    LONGEST_WAIT: Gauge = "weir_backoff_longest_wait_seconds" [];
    /// Buckets that are held in memory.
    TRACKED: Gauge = "weir_backoff_tracked_buckets" [];
    /// The most that are.
    MAX_TRACKED: Gauge = "weir_backoff_max_buckets" [];
    /// Waits that ended early, because `weir.backoff.max-buckets` was reached.
    EVICTED: Counter = "weir_backoff_evicted_buckets_total" [];
    /// Delays that were the maximum, because no policy could answer.
    UNANSWERED: Counter = "weir_backoff_unanswered_total" [];
}

/// Adds the samples.
pub fn collect(backoff: &BackoffStatus, metrics: &mut Metrics) {
    for (cause, tally) in [
        ("pressure", backoff.delays.pressure),
        ("disk_locked", backoff.delays.disk_locked),
        ("retry", backoff.delays.retry),
    ] {
        metrics.add(&DELAYS, [cause], tally.count);
        metrics.add(&DELAY_SUM, [cause], seconds(tally.total_ms));
    }
    metrics.add(&GATED, [], backoff.gated_buckets);
    metrics.add(&LONGEST_WAIT, [], seconds(backoff.longest_wait_ms));
    metrics.add(&TRACKED, [], backoff.tracked_buckets);
    metrics.add(&MAX_TRACKED, [], backoff.max_buckets);
    metrics.add(&EVICTED, [], backoff.evicted_buckets);
    metrics.add(&UNANSWERED, [], backoff.unanswered);
}

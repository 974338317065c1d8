//! Metrics from the `backoff` section of the status report.

use weir_base::metrics::Metrics;

use super::status::BackoffStatus;

/// Adds the samples.
pub fn collect(backoff: &BackoffStatus, metrics: &mut Metrics) {
    for (name, help, buckets) in [
        ("weir_backoff_gated_buckets", "Buckets that are waiting.", backoff.gated_buckets),
        ("weir_backoff_tracked_buckets", "Buckets held in memory.", backoff.tracked_buckets),
        ("weir_backoff_max_buckets", "The most buckets held in memory.", backoff.max_buckets),
    ] {
        metrics.gauge(name, help, &[], buckets);
    }
    let help = "The time until the last gated bucket opens.";
    metrics.gauge("weir_backoff_longest_wait_seconds", help, &[], seconds(backoff.longest_wait_ms));
    let help = "Waits that were ended early, because `weir.backoff.max-buckets` was reached.";
    metrics.counter("weir_backoff_evicted_buckets_total", help, &[], backoff.evicted_buckets);
    let help = "Delays that were the maximum because no policy could answer.";
    metrics.counter("weir_backoff_unanswered_total", help, &[], backoff.unanswered);
    for (cause, tally) in [
        ("pressure", backoff.delays.pressure),
        ("disk_locked", backoff.delays.disk_locked),
        ("retry", backoff.delays.retry),
    ] {
        let labels = &[("cause", cause)];
        metrics.counter("weir_backoff_delays_total", "Delays given.", labels, tally.count);
        let total = seconds(tally.total_ms);
        metrics.counter("weir_backoff_delay_seconds_total", "The sum of delays.", labels, total);
    }
}

fn seconds(millis: u64) -> f64 {
    millis as f64 / 1000.0
}

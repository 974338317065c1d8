//! Metrics that every part shares: headroom and alerts. One rule on these covers them all.

use std::collections::BTreeMap;

use weir::internals::Health;

use super::{Metrics, Status};
use crate::log;

pub(super) fn collect(status: &Status, metrics: &mut Metrics) {
    let version = [("version", env!("CARGO_PKG_VERSION"))];
    metrics.gauge("weir_build_info", "The version of Weir.", &version, true);
    let help = "Log lines that standard error could not take.";
    metrics.counter("weir_log_lines_dropped_total", help, &[], log::lines_dropped());

    for item in status.headroom.iter().take(MAX_ITEMS) {
        let labels = &[("kind", item.kind.as_str()), ("name", &item.name)];
        let help = "How much of the limit is used.";
        metrics.gauge("weir_headroom_used_ratio", help, labels, item.share());
        let help = "When the limit will be met at the present growth.";
        metrics.gauge("weir_headroom_time_to_limit_seconds", help, labels, item.seconds_to_limit);
        let health: u32 = match item.health {
            Health::Ok => 0,
            Health::Unknown => 1,
            Health::Warning => 2,
            Health::Critical => 3,
        };
        let help = "0 is ok, 1 unknown, 2 warning and 3 critical.";
        metrics.gauge("weir_headroom_health", help, labels, health);
    }

    let mut alerts = BTreeMap::<&str, usize>::new();
    for alert in &status.alerts {
        *alerts.entry(&alert.source).or_default() += 1;
    }
    for (source, count) in alerts {
        let help = "Conditions that an operator should mend. Status has their text.";
        metrics.gauge("weir_alerts", help, &[("source", source)], count);
    }
}

/// Bounds the series. The most urgent are kept.
const MAX_ITEMS: usize = 100;

//! What every feature adds to status besides its own section: headroom and alerts.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::headroom::{Headroom, Health};
use crate::metrics::Metrics;
use crate::text;

/// A present condition that an operator should fix.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alert {
    /// The part that raises it, such as `disk` or `policy`.
    pub source: String,
    /// The cause and the fix.
    pub message: String,
}

impl Alert {
    /// Escapes control characters in the message, and cuts it if it is very long.
    pub fn new(source: &str, message: impl AsRef<str>) -> Self {
        Self { source: source.to_owned(), message: text::printable(message.as_ref(), 2048) }
    }
}

/// What the parts add to a status report besides their own sections.
#[derive(Debug, Default)]
pub struct StatusBuilder {
    /// Everything that can fill up, in any order.
    pub headroom: Vec<Headroom>,
    /// The alerts, in any order. Duplicates are removed later.
    pub alerts: Vec<Alert>,
    /// The parts of the host that do not run. Any one makes it unready.
    pub failures: Vec<String>,
}

impl StatusBuilder {
    /// Reports a part of the host that does not run, with an alert.
    pub fn fail(&mut self, message: String) {
        self.alerts.push(Alert::new("host", &message));
        self.failures.push(message);
    }

    /// Takes the headroom, with its ranks and words.
    pub fn take_headroom(&mut self) -> Vec<Headroom> {
        crate::headroom::rank_and_describe(&mut self.headroom);
        std::mem::take(&mut self.headroom)
    }

    /// Takes the alerts without duplicates, those of the agents and the disks first, since a long
    /// list is cut.
    pub fn take_alerts(&mut self) -> Vec<Alert> {
        let (mut alerts, mut seen) = (std::mem::take(&mut self.alerts), HashSet::new());
        alerts.retain(|alert| seen.insert(alert.message.clone()));
        alerts.sort_by_key(|alert| (alert.source != "agent", alert.source != "disk"));
        alerts
    }
}

/// The health of a whole host. It is `Ok` only if it guards something, and has nothing to fix.
pub fn overall_health(headroom: &[Headroom], alerts: &[Alert], failures: &[String]) -> Health {
    let worst = headroom.iter().map(|item| item.health).max().unwrap_or(Health::Unknown);
    match (failures, alerts) {
        ([_, ..], _) => Health::Critical,
        // What cannot be seen has an alert too, and `unknown` says more of it than `warning`.
        (_, [_, ..]) if worst == Health::Ok => Health::Warning,
        _ => worst,
    }
}

/// Adds the metrics that all features share, so that one alert rule covers them all.
pub fn collect(health: Health, headroom: &[Headroom], alerts: &[Alert], metrics: &mut Metrics) {
    let help = "The whole host: 0 is ok, 1 unknown, 2 warning and 3 critical.";
    metrics.gauge("weir_health", help, &[], level(health));
    for item in headroom.iter().filter(|item| item.rank < MAX_ITEMS) {
        let labels = &[("kind", item.kind.as_str()), ("name", &item.name)];
        let help = "How much of the limit is used.";
        metrics.gauge("weir_headroom_used_ratio", help, labels, item.share());
        let help = "When the limit will be met at the present growth.";
        metrics.gauge("weir_headroom_time_to_limit_seconds", help, labels, item.seconds_to_limit);
        let help = "0 is ok, 1 unknown, 2 warning and 3 critical.";
        metrics.gauge("weir_headroom_health", help, labels, level(item.health));
    }

    let mut counts = BTreeMap::<&str, usize>::new();
    for alert in alerts {
        *counts.entry(&alert.source).or_default() += 1;
    }
    for (source, count) in counts {
        let help = "Conditions that an operator should fix. Status has their text.";
        metrics.gauge("weir_alerts", help, &[("source", source)], count);
    }
}

fn level(health: Health) -> u32 {
    match health {
        Health::Ok => 0,
        Health::Unknown => 1,
        Health::Warning => 2,
        Health::Critical => 3,
    }
}

/// Bounds the series. The most urgent are kept.
const MAX_ITEMS: usize = 100;

#[test]
fn alerts_come_once_each_and_those_of_agents_and_disks_first() {
    let raised = [("state", "a"), ("state", "a"), ("policy", "b"), ("disk", "c"), ("agent", "d")];
    let alerts = raised.map(|(source, message)| Alert::new(source, message)).into();
    let alerts = StatusBuilder { alerts, ..StatusBuilder::default() }.take_alerts();
    assert_eq!(alerts.iter().map(|alert| &*alert.message).collect::<String>(), "dcab");
}

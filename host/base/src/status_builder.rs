//! What every feature adds to status besides its own section: headroom and alerts.

use std::collections::HashSet;

use crate::alerts::{Alert, AlertKind, PART_DOWN};
use crate::headroom::{Headroom, Health};
use crate::metrics::Metrics;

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
    /// Adds an alert of this kind for each message.
    pub fn raise(&mut self, kind: AlertKind, messages: impl IntoIterator<Item: AsRef<str>>) {
        self.alerts.extend(messages.into_iter().map(|message| kind.alert(message)));
    }

    /// Reports a part of the host that does not run, with an alert.
    pub fn fail(&mut self, message: String) {
        self.raise(PART_DOWN, [&message]);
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

crate::metrics! {
    /// The whole host: 0 is ok, 1 unknown, 2 warning and 3 critical. It is never 0 while there is an
    /// alert.
    HEALTH: Gauge = "weir_health" [];
    /// The same for one disk, znode, checkpoint or the like. The 100 most urgent are exported.
    ITEM_HEALTH: Gauge = "weir_headroom_health" ["kind", "name"];
    /// How much of its limit it uses. A disk's limit is where it locks, not its size.
    ITEM_USED: Gauge = "weir_headroom_used_ratio" ["kind", "name"];
    /// When it meets its limit at the present growth. Absent while it does not grow.
    ITEM_TIME: Gauge = "weir_headroom_time_to_limit_seconds" ["kind", "name"];
    /// Conditions that an operator should fix. `weir status` has their text.
    ALERTS: Gauge = "weir_alerts" ["source"];
    /// The same for each kind of alert.
    ALERTS_BY_KIND: Gauge = "weir_alerts_by_kind" ["source", "kind"];
    /// Always 1.
    BUILD: Gauge = "weir_build_info" ["version"];
}

/// Adds the metrics that all features share, so that one alert rule covers them all.
pub fn collect(health: Health, headroom: &[Headroom], alerts: &[Alert], metrics: &mut Metrics) {
    metrics.add(&BUILD, [env!("CARGO_PKG_VERSION")], true);
    metrics.add(&HEALTH, [], level(health));
    for item in headroom.iter().filter(|item| item.rank < MAX_ITEMS) {
        let labels = [item.kind.as_str(), &item.name];
        metrics.add(&ITEM_HEALTH, labels, level(item.health));
        metrics.add(&ITEM_USED, labels, item.share());
        metrics.add(&ITEM_TIME, labels, item.seconds_to_limit);
    }
    for Alert { source, kind, .. } in alerts {
        let of_source = alerts.iter().filter(|alert| alert.source == *source);
        metrics.add(&ALERTS, [source], of_source.clone().count());
        let of_kind = of_source.filter(|alert| alert.kind == *kind);
        metrics.add(&ALERTS_BY_KIND, [source, kind], of_kind.count());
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
    let alerts =
        raised.map(|(source, message)| AlertKind { source, ..PART_DOWN }.alert(message)).into();
    let alerts = StatusBuilder { alerts, ..StatusBuilder::default() }.take_alerts();
    assert_eq!(alerts.iter().map(|alert| &*alert.message).collect::<String>(), "dcab");
}

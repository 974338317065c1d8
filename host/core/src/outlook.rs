//! How every part tells an operator where it stands, in one shape, so that the status page and
//! `weir status` can rank a disk against a znode.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::decision::DecisionKind;
use crate::{clock, text};

/// Something that can fill up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Headroom {
    /// `disk`, `replicas`, `znode`, `checkpoint` and the like.
    pub kind: String,
    /// Which one. Stable, since history is kept by kind and name.
    pub name: String,
    /// What `used` and the marks count.
    pub unit: Unit,
    /// How much is in use, if that is known.
    pub used: Option<u64>,
    /// Where Weir refuses or the outage begins. None when nothing limits it.
    pub limit: Option<u64>,
    /// Other thresholds worth drawing, such as `recover`, `warn` or `full`.
    pub marks: Vec<Mark>,
    /// When `limit` will be met at the present growth.
    pub seconds_to_limit: Option<f64>,
    /// How it is doing.
    pub health: Health,
    /// What Weir is doing about it, in a few words.
    pub action: String,
}

/// A named threshold of a [`Headroom`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// What happens there.
    pub name: String,
    /// Where it is.
    pub value: u64,
}

/// What a [`Headroom`] counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// A size.
    Bytes,
    /// A number of things.
    Count,
}

/// How something is doing, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    /// Far from its limit.
    Ok,
    /// It cannot be seen, or what is known of it is stale.
    Unknown,
    /// Near its limit, or nearing it fast.
    Warning,
    /// At or past its limit.
    Critical,
}

/// A present condition that an operator should mend.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    /// The part that raises it, such as `disk` or `policy`.
    pub source: String,
    /// The cause and the mend.
    pub message: String,
}

impl Alert {
    pub(crate) fn new(source: &str, message: impl AsRef<str>) -> Self {
        Self { source: source.to_owned(), message: text::printable(message.as_ref(), 2048) }
    }
}

/// What the parts add to a status report besides their own sections.
#[derive(Debug, Default)]
pub(crate) struct Outlook {
    pub(crate) headroom: Vec<Headroom>,
    pub(crate) alerts: Vec<Alert>,
}

impl Outlook {
    /// Each once, and those of the agents and the disks first, since a long list is cut.
    pub(crate) fn take_alerts(&mut self) -> Vec<Alert> {
        let (mut alerts, mut seen) = (std::mem::take(&mut self.alerts), HashSet::new());
        alerts.retain(|alert| seen.insert(alert.message.clone()));
        alerts.sort_by_key(|alert| (alert.source != "agent", alert.source != "disk"));
        alerts
    }
}

/// Something that Weir said no to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// When it was last refused.
    pub at: Timestamp,
    /// Which decision refused it.
    pub decision: DecisionKind,
    /// The class, table, path or target.
    pub subject: String,
    /// The latest reason.
    pub message: String,
    /// How often, since it entered the list.
    pub count: u64,
}

/// The most recent refusals. Repeats share an entry, so a retry storm cannot push the rest out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Refusals(Arc<Mutex<VecDeque<Refusal>>>);

impl Refusals {
    const KEPT: usize = 32;

    pub(crate) fn record(&self, decision: DecisionKind, subject: &str, message: &str) {
        let (subject, message) = (text::printable(subject, 256), text::printable(message, 1024));
        let mut recent = self.0.lock();
        let repeat = recent.iter().position(|r| r.decision == decision && r.subject == subject);
        let count = repeat.and_then(|at| recent.remove(at)).map_or(1, |r| r.count + 1);
        recent.push_front(Refusal { at: clock::wall(), decision, subject, message, count });
        recent.truncate(Self::KEPT);
    }

    /// The latest first.
    pub(crate) fn recent(&self) -> Vec<Refusal> {
        self.0.lock().iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alerts_come_once_each_and_those_of_agents_and_disks_first() {
        let raised =
            [("state", "a"), ("state", "a"), ("policy", "b"), ("disk", "c"), ("agent", "d")];
        let alerts = raised.map(|(source, message)| Alert::new(source, message)).into();
        let alerts = Outlook { alerts, ..Outlook::default() }.take_alerts();
        assert_eq!(alerts.iter().map(|alert| &*alert.message).collect::<String>(), "dcab");
    }

    #[test]
    fn a_retry_storm_takes_one_entry_and_the_list_is_bounded() {
        let refusals = Refusals::default();
        for table in 0..100 {
            refusals.record(DecisionKind::Admission, &format!("db.t{table}"), "full");
            refusals.record(DecisionKind::Metadata, "/big", "too large");
        }
        let recent = refusals.recent();
        assert_eq!(recent.len(), Refusals::KEPT);
        assert_eq!((recent[0].subject.as_str(), recent[0].count), ("/big", 100));
        assert_eq!(recent[1].subject, "db.t99");
    }
}

//! What every feature adds to status besides its own section: headroom, alerts and refusals.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::decision::DecisionKind;
pub(crate) use crate::headroom::{Headroom, Health, Mark, Unit};
use crate::{clock, text};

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
    /// The most urgent first.
    pub(crate) fn take_headroom(&mut self) -> Vec<Headroom> {
        crate::headroom::rank_and_describe(&mut self.headroom);
        std::mem::take(&mut self.headroom)
    }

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

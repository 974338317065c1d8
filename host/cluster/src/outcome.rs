//! What each host makes of a change of the shared settings.

use serde::{Deserialize, Serialize};
use weir_base::settings::Edit;
use weir_base::text::printable;

use crate::Cluster;
use crate::znodes::Registration;

/// What one host did with a change of the shared settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HostOutcome {
    /// Its hostname and any server id, for people.
    pub host: String,
    /// Its server id.
    pub server_id: Option<String>,
    /// Whether it applied the change.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The keys of the change that its local overrides hide. With any, the outcome is a refusal.
    #[serde(default)]
    pub masked: Vec<String>,
    /// Whether it gives no answer because it is down, or cut off from ZooKeeper.
    #[serde(default)]
    pub missing: bool,
}

/// A host's answer to a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "HostResult"))]
#[serde(tag = "outcome", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It is in force there.
    Applied,
    /// It is not in force there.
    Refused {
        /// Why not.
        error: String,
    },
    /// It has not answered yet. It will try the change when it sees it.
    NoAnswer,
}

impl Cluster {
    /// `zxid` is that of the write. With none, it says what a write would do.
    pub(super) fn outcomes(&self, edit: &Edit, zxid: Option<i64>) -> Vec<HostOutcome> {
        let hosts = self.report.borrow().hosts.clone();
        let live = hosts.values().map(|host| HostOutcome::of(host, edit, zxid));
        let records = self.records.borrow();
        let missing = records.missing(&hosts).into_iter().map(|(_, report)| HostOutcome {
            missing: true,
            ..HostOutcome::unanswered(&report.hostname, report.server_id.as_deref())
        });
        let mut outcomes: Vec<_> = live.chain(missing).collect();
        outcomes.sort_by(|a, b| a.host.cmp(&b.host));
        outcomes
    }
}

impl HostOutcome {
    fn unanswered(hostname: &str, server_id: Option<&str>) -> Self {
        let server_id = server_id.map(|id| printable(id, 128));
        let server = server_id.as_ref().map(|id| format!(" (server {id})")).unwrap_or_default();
        let host = printable(hostname, 256) + &server;
        Self { host, server_id, outcome: Outcome::NoAnswer, masked: Vec::new(), missing: false }
    }

    fn of(host: &Registration, edit: &Edit, zxid: Option<i64>) -> Self {
        let unanswered = Self::unanswered(&host.hostname, host.server_id.as_deref());
        let edited = edit.set.keys().chain(&edit.unset);
        let masked: Vec<_> = edited.filter(|key| host.local_keys.contains(key)).cloned().collect();
        match (zxid, &host.settings_error) {
            (Some(zxid), _) if host.settings_zxid < zxid => unanswered,
            (Some(_), Some(error)) => {
                Self { outcome: Outcome::Refused { error: printable(error, 1024) }, ..unanswered }
            }
            _ if masked.is_empty() => Self { outcome: Outcome::Applied, ..unanswered },
            _ => {
                let keys = masked.join(" ");
                let error =
                    format!("a local override wins: run `weir config unset --local {keys}` there");
                Self { outcome: Outcome::Refused { error }, masked, ..unanswered }
            }
        }
    }
}

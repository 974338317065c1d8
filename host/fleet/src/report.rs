//! What a host tells the others about itself. Its JSON is a stored format: ZooKeeper holds it.
//!
//! Nobody rewrites another's report, so one of a later version is read as far as it is known.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::headroom::Health;
use weir_base::settings::Pairs;

/// One host in brief. All its text is that host's, and may hold anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct HostReport {
    /// Its name in the fleet.
    pub name: String,
    /// The name of its machine.
    pub hostname: String,
    /// Its server's id.
    pub server_id: Option<String>,
    /// When it started, which tells a host from others of its name.
    #[cfg_attr(feature = "schema", schemars(with = "Option<weir_base::schema::Time>"))]
    pub started: Option<Timestamp>,
    /// The version of Weir. None for a release that makes no report.
    pub weir_version: Option<String>,
    /// As in its status.
    pub health: Option<Health>,
    /// Whether it refuses client writes.
    pub locked: bool,
    /// What is nearest its limit, and how near.
    pub nearest_limit: Option<String>,
    /// Each agent that reports to it, with its state.
    pub agents: Vec<String>,
    /// By the decision's name.
    pub policies: BTreeMap<String, PolicyReport>,
    /// The settings that bear on admission or trims. Past the first 32, one hash stands for the rest.
    pub settings: Pairs,
    /// The first of the things that an operator has changed on this host alone.
    pub overrides: Vec<String>,
    /// The first of its alerts.
    pub alerts: Vec<String>,
    /// How many alerts it has.
    pub alert_count: usize,
    /// The store that it follows.
    pub store: Option<StoreReport>,
}

/// The module that serves a decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct PolicyReport {
    /// The SHA-256 of its file.
    pub sha256: String,
    /// Whether it is the built-in policy, whose hash changes with Weir's version.
    pub builtin: bool,
}

/// How a host follows its store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct StoreReport {
    /// Where the store is.
    pub url: String,
    /// The number of the manifest that the host has taken.
    pub serial: Option<u64>,
    /// When that was published.
    #[cfg_attr(feature = "schema", schemars(with = "Option<weir_base::schema::Time>"))]
    pub published: Option<Timestamp>,
    /// Who has signed it, if the host checks that.
    pub signer: Option<String>,
    /// Why what the store holds now is not taken.
    pub error: Option<String>,
    /// By the name of each decision that is published.
    pub policies: BTreeMap<String, Progress>,
}

/// How far a host has come with what is published for one decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "RolloutProgress"))]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// What is published, for people.
    pub published: String,
    /// When that was last changed.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub changed: Timestamp,
    /// Whether the host does what it says.
    pub state: State,
    /// Why not, if it is [`State::Failed`] or [`State::Overridden`].
    pub why: Option<String>,
    /// Whether the host is to serve a rollout's candidate.
    pub is_canary: bool,
    /// On how many decisions the candidate and the stable module were compared in this stage.
    pub decisions: u64,
    /// On how many of those they differed.
    pub disagreed: u64,
    /// Why the host has stopped the rollout.
    pub halt: Option<Halt>,
}

/// Whether a host does what is published.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "RolloutState"))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// It serves, and runs any shadow.
    Running,
    /// A file in its policy folder wins, or an operator's choice.
    Overridden,
    /// It has refused the stable module, or rolled it back.
    Failed,
    /// It is compiling or validating a module.
    #[default]
    #[serde(other)]
    Loading,
}

/// The end of a rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Halt {
    /// When that rollout started.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub started: Timestamp,
    /// Where and why the candidate failed.
    pub why: String,
}

/// The most that is read of a report. One that keeps to its own bounds is well within it.
pub const MAX_BYTES: usize = 64 << 10;

impl HostReport {
    /// Whether only a name is known, as of a release that makes no report.
    pub fn is_bare(&self) -> bool {
        self.weir_version.is_none()
    }

    /// Whether both come from one run of one host.
    pub fn is_same_process(&self, other: &Self) -> bool {
        self.name == other.name && self.started == other.started
    }

    /// Its progress with a decision, if it follows a store that publishes one.
    pub fn progress(&self, decision: &str) -> Option<&Progress> {
        self.store.as_ref()?.policies.get(decision)
    }

    /// Whether the others can wait for the difference: it is only in what changes all the time.
    pub fn is_close_to(&self, other: &Self) -> bool {
        self.coarse() == other.coarse()
    }

    /// Whether it is about to change, because a published module is being loaded.
    pub fn is_loading(&self) -> bool {
        let mut published = self.store.iter().flat_map(|store| store.policies.values());
        published.any(|progress| progress.state == State::Loading)
    }

    fn coarse(&self) -> Self {
        let mut coarse =
            Self { nearest_limit: None, alerts: Vec::new(), alert_count: 0, ..self.clone() };
        let round = |count: u64| count.checked_ilog2().map_or(0, |log| 1 << log);
        if let Some(store) = &mut coarse.store {
            store.error.iter_mut().for_each(String::clear);
            for progress in store.policies.values_mut() {
                progress.decisions = round(progress.decisions);
                progress.disagreed = round(progress.disagreed);
            }
        }
        coarse
    }
}

impl PolicyReport {
    /// Its short hash, or `built-in`.
    pub fn label(&self) -> String {
        if self.builtin { "built-in".to_owned() } else { format!("{:.12}", self.sha256) }
    }
}

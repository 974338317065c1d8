//! What a store publishes. Its JSON is a stored format, which `docs/formats.md` describes.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weir_base::format::{self, DecodeError};
use weir_base::settings::{Pairs, Schema};
use weir_base::text::printable;
use weir_engine::decision::DecisionKind;
use weir_engine::policy::is_named_by;
use weir_engine::policy::offline::sha256;
use weir_engine::policy::published::{Published, describe_module};

/// The state of every decision that has been published.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// Its number in the store, from 1.
    pub serial: u64,
    /// Later than that of the manifest before it. Hosts never go back to an earlier one. Unlike
    /// `serial`, it also rises when a lost store is filled again.
    pub published: Timestamp,
    /// By the decision's name, since a later release may have more decisions.
    pub policies: BTreeMap<String, Entry>,
}

/// What is published for one decision.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// What every host but a canary serves. None for the built-in.
    pub stable: Option<Release>,
    /// A candidate on its way to replace that.
    pub rollout: Option<Rollout>,
    /// Why the latest rollout was halted, until the next change.
    pub halted: Option<String>,
    /// What was stable before, the latest first. A rollback chooses from these.
    pub earlier: Vec<Release>,
    /// When this entry last changed, which is also when a rollout's stage began.
    pub changed: Timestamp,
    /// Who changed it, by their own account.
    pub by: String,
    /// Why, if they said.
    pub reason: Option<String>,
}

/// A module with the settings that travel with it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    /// The SHA-256 of the module's file.
    pub sha256: Sha256,
    /// Only `weir.policy.<decision>.*`.
    pub settings: Pairs,
}

/// 64 lower-case hex digits. It becomes a file name, so it is checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha256(String);

/// A candidate and how far it has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    /// When it was published, which tells it from other rollouts of the same module.
    pub started: Timestamp,
    /// What is to become stable.
    pub candidate: Release,
    /// The hosts that serve it. In the shadow stage there are none.
    pub canaries: Vec<String>,
    /// When it moves on, and when it halts.
    pub plan: Plan,
}

/// The rules of a rollout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// Which hosts become canaries.
    pub canary: Canary,
    /// How long each stage lasts at least, if it moves on by itself.
    pub auto_ms: Option<u64>,
    /// How many decisions each stage must have compared, on all its hosts together.
    pub min_decisions: u64,
    /// The share of decisions on which the two modules may differ, on each host and on all together.
    pub max_disagreement: f64,
}

/// The hosts that serve a candidate first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Canary {
    /// These, by name.
    Hosts(Vec<String>),
    /// This share of all, and at least one.
    Share(f64),
}

/// The content of a manifest's file: its exact text, and any signature of that text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Envelope {
    manifest: Box<RawValue>,
    pub(crate) signature: Option<String>,
}

const VERSION: u32 = 1;
pub(crate) const MAX_BYTES: u64 = 1 << 20;

impl Envelope {
    pub(crate) fn unsigned(manifest: &Manifest) -> serde_json::Result<Self> {
        let manifest = serde_json::from_slice(&format::encode(manifest, VERSION))?;
        Ok(Self { manifest, signature: None })
    }

    /// The bytes that are signed.
    pub(crate) fn payload(&self) -> &[u8] {
        self.manifest.get().as_bytes()
    }

    pub(crate) fn open(&self) -> Result<Manifest, DecodeError> {
        format::decode(self.payload(), VERSION)
    }
}

impl Manifest {
    /// The entries of the decisions that this release has.
    pub fn entries(&self) -> impl Iterator<Item = (DecisionKind, &Entry)> {
        self.policies.iter().filter_map(|(name, entry)| Some((name.parse().ok()?, entry)))
    }

    /// The entry of one decision, if it has been published.
    pub fn entry(&self, decision: DecisionKind) -> Option<&Entry> {
        self.policies.get(decision.name())
    }

    /// The modules that a host may need.
    pub(crate) fn releases(&self) -> impl Iterator<Item = &Release> {
        self.entries().flat_map(|(_, entry)| entry.releases())
    }

    /// Any other key could lift the sandbox's limits, which are the host's to set.
    pub(crate) fn decision_with_foreign_setting(&self) -> Option<DecisionKind> {
        let has_foreign = |(decision, entry): &(DecisionKind, &Entry)| {
            let mut keys = entry.releases().flat_map(|release| release.settings.keys());
            keys.any(|key| !Release::may_have(*decision, key))
        };
        self.entries().find(has_foreign).map(|(decision, _)| decision)
    }
}

impl Entry {
    fn releases(&self) -> impl Iterator<Item = &Release> {
        self.stable.iter().chain(self.rollout.as_ref().map(|it| &it.candidate))
    }

    /// Such as `built-in; 3fa2c1d09b7e is in its canary stage on 1, 2`.
    pub fn describe(&self, schema: &Schema) -> String {
        let stable = Release::describe(self.stable.as_ref(), schema);
        let text = match (&self.rollout, &self.halted) {
            (Some(Rollout { candidate, canaries, .. }), _) => {
                let stage = match &**canaries {
                    [] => "shadow stage".to_owned(),
                    _ => format!("canary stage on {}", canaries.join(", ")),
                };
                format!(
                    "{stable}; {} is in its {stage}",
                    Release::describe(Some(candidate), schema)
                )
            }
            (None, Some(why)) => format!("{stable}; {why}"),
            (None, None) => stable,
        };
        printable(&text, 1024)
    }
}

impl Release {
    /// Whether a key can travel with a module of this decision.
    pub fn may_have(decision: DecisionKind, key: &str) -> bool {
        key.starts_with(&format!("weir.policy.{decision}."))
    }

    /// Whether a person means it by `HASH`, or by `HASH+SETTINGS`, which is the hash of those.
    pub(crate) fn is_named_by(&self, typed: &str) -> bool {
        match typed.split_once('+') {
            Some((module, settings)) => {
                is_named_by(self.sha256.as_str(), module)
                    && is_named_by(&self.settings_hash(), settings)
            }
            None => is_named_by(self.sha256.as_str(), typed),
        }
    }

    /// Its full name, and what that stands for.
    pub(crate) fn as_choice(&self, schema: &Schema) -> String {
        let name = format!("{:.12}+{:.6}", self.sha256.as_str(), self.settings_hash());
        format!("`{name}` ({})", Self::describe(Some(self), schema))
    }

    fn settings_hash(&self) -> String {
        sha256(&serde_json::to_vec(&self.settings).unwrap_or_default())
    }

    /// Its short hash and its settings, or `built-in`.
    pub fn describe(release: Option<&Self>, schema: &Schema) -> String {
        describe_module(
            release.map(|it| it.sha256.as_str()),
            release.map(|it| &it.settings),
            schema,
        )
    }
}

impl Rollout {
    /// `shadow` or `canary`.
    pub fn stage(&self) -> &'static str {
        if self.canaries.is_empty() { "shadow" } else { "canary" }
    }
}

impl Plan {
    /// How long each stage lasts at least, if it moves on by itself.
    pub fn auto(&self) -> Option<Duration> {
        self.auto_ms.map(Duration::from_millis)
    }

    /// Why these counts halt a rollout, if they do. A few early differences count as a
    /// share of the decisions that the stage needs, so that chance alone does not halt it.
    pub(crate) fn excess(&self, decisions: u64, disagreed: u64) -> Option<String> {
        let allowed = self.max_disagreement * decisions.max(self.min_decisions) as f64;
        (disagreed as f64 > allowed).then(|| {
            let limit = (self.max_disagreement * 1e8).round() / 1e6;
            format!("it disagreed on {disagreed} of {decisions} decisions, and {limit}% is allowed")
        })
    }
}

impl Sha256 {
    /// The hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn of(module: &Published) -> Self {
        Self(module.sha256())
    }
}

impl TryFrom<String> for Sha256 {
    type Error = &'static str;

    fn try_from(hex: String) -> Result<Self, Self::Error> {
        let is_valid =
            hex.len() == 64 && hex.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'));
        is_valid.then_some(Self(hex)).ok_or("not a SHA-256 digest")
    }
}

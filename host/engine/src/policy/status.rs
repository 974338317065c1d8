//! The `policies` section of status.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use weir_base::metrics::Histogram;
use weir_base::status_builder::StatusBuilder;

pub use super::code::Source;
use crate::alerts;
use crate::decision::DecisionKind;
use crate::sandbox::Fault;

/// One decision's policy.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PolicyStatus {
    /// Where the serving module comes from.
    pub source: Source,
    /// The SHA-256 of the serving module's file.
    pub sha256: String,
    /// Whether that module came from the fleet's store.
    #[serde(default)]
    pub published: bool,
    /// The SHA-256 of a module that is being compiled: the next to serve, or else the previous one.
    #[serde(default)]
    pub compiling: Option<String>,
    /// Rises with each new module, change of settings and start.
    pub generation: u64,
    /// Why the policy file is not in service, or else the serving generation's latest fault.
    pub last_error: Option<String>,
    /// The file that is watched.
    pub path: Option<String>,
    /// The module that a fault or a rollback goes back to. None means the built-in.
    pub previous_sha256: Option<String>,
    /// A promotion or rollback that is in force.
    #[serde(rename = "override")]
    pub override_: Option<Override>,
    /// Whether a restart would forget this generation, because the state folder does not have it
    /// yet.
    pub unsaved: bool,
    /// Failed calls since the host started.
    pub faults: FaultStatus,
    /// Log lines of the serving module that the rate limit dropped.
    pub log_lines_dropped: u64,
    /// The policy's warnings about its settings, and the keys that it does not read.
    pub warnings: Vec<String>,
    /// The shadow, if there is a file for one, or the store publishes one.
    pub shadow: Option<ShadowStatus>,
    /// The recent generations, the latest first.
    pub history: Vec<GenerationRecord>,
    /// What is unusual about it, as people read it.
    #[serde(default)]
    pub words: PolicyWords,
    /// How long its decisions took, in seconds. Only the metrics show it.
    #[serde(skip)]
    pub latency: Histogram,
}

/// The wording that `weir status` and the status page show.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PolicyWords {
    /// The promotion or rollback that is in force.
    #[serde(rename = "override")]
    pub override_: Option<String>,
    /// Which module is being compiled.
    #[serde(default)]
    pub compiling: Option<String>,
    /// How many calls have failed, if any have.
    pub faults: Option<String>,
    /// How well the shadow agrees.
    pub shadow: Option<String>,
}

/// Something other than the policy file decides what serves, until that file's content changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "PolicyOverride"))]
#[non_exhaustive]
pub struct Override {
    /// Whether it is a promotion or a rollback.
    pub kind: OverrideKind,
    /// When it took effect.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub since: Timestamp,
    /// The reason, in words.
    pub reason: String,
}

/// What put an [`Override`] in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OverrideKind {
    /// `weir policy promote`.
    Promoted,
    /// `weir policy rollback`.
    RolledBack,
    /// The host rolled back a module that kept faulting, or that failed at a restart.
    Faulting,
}

/// One generation's time in service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GenerationRecord {
    /// Its number.
    pub generation: u64,
    /// Where its module came from.
    pub source: Source,
    /// The SHA-256 of its module's file.
    pub sha256: String,
    /// When it began to serve.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub since: Timestamp,
    /// Why it began to serve.
    pub came_because: String,
    /// When it was replaced.
    #[cfg_attr(feature = "schema", schemars(with = "Option<weir_base::schema::Time>"))]
    pub until: Option<Timestamp>,
    /// Why it was replaced.
    pub went_because: Option<String>,
}

/// Calls that trapped, exceeded a limit or gave an invalid answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FaultStatus {
    /// How many calls failed since the host started.
    pub count: u64,
    /// The latest failed call.
    pub last: Option<RecentFault>,
}

/// One failed call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RecentFault {
    /// When the call failed.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub at: Timestamp,
    /// The generation that was called.
    pub generation: u64,
    /// Why the call failed.
    pub message: String,
}

/// How a shadow has done since its module or settings last changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ShadowStatus {
    /// The SHA-256 of its file, once that has compiled.
    pub sha256: Option<String>,
    /// Whether its file is being compiled.
    #[serde(default)]
    pub compiling: bool,
    /// Why it is not running, or else its latest fault.
    pub last_error: Option<String>,
    /// Decisions on which it agreed.
    pub agreed: u64,
    /// Decisions on which it did not.
    pub disagreed: u64,
    /// Calls that failed.
    pub faults: u64,
    /// Decisions that it was not asked, because it could not keep up.
    pub skipped: u64,
    /// The last few disagreements, the latest first.
    pub recent_disagreements: Vec<Disagreement>,
}

/// One input that a shadow answered differently.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Disagreement {
    /// When the decision was made.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub at: Timestamp,
    /// The input, with long lists cut short.
    pub input: Value,
    /// The facts and the writers that the shadow read.
    #[serde(default)]
    pub read: Value,
    /// What the caller got.
    pub serving: Value,
    /// What the shadow would have answered.
    pub shadow: Value,
}

const MAX_WARNING_ALERTS: usize = 10;

impl PolicyStatus {
    pub(super) fn report(&self, kind: DecisionKind, builder: &mut StatusBuilder) {
        let error = self.last_error.as_ref().map(|error| format!("`{kind}`: {error}"));
        let shadow = self.shadow.as_ref().and_then(|shadow| shadow.last_error.as_ref());
        let shadow = shadow.map(|error| format!("the shadow of `{kind}`: {error}"));
        let more = self.warnings.len().checked_sub(MAX_WARNING_ALERTS).filter(|&more| more > 0);
        let more = more.map(|n| format!("`{kind}` has {n} more warnings: see `weir config show`"));
        builder.raise(alerts::POLICY_FAILING, error);
        builder.raise(alerts::SHADOW_FAILING, shadow);
        let warnings = self.warnings.iter().take(MAX_WARNING_ALERTS).chain(&more);
        builder.raise(alerts::POLICY_WARNING, warnings);
    }
}

/// The words for a status, which follow from its other fields.
pub fn describe(policy: &PolicyStatus) -> PolicyWords {
    let PolicyStatus { override_, compiling, faults, shadow, .. } = policy;
    let override_ = override_.as_ref().map(|in_force| match in_force.kind {
        OverrideKind::Promoted => "promoted",
        OverrideKind::RolledBack => "rolled back",
        OverrideKind::Faulting => "rolled back after faults",
    });
    PolicyWords {
        override_: override_.map(str::to_owned),
        compiling: compiling.as_ref().map(|sha256| format!("compiling {sha256:.12}")),
        faults: (faults.count > 0).then(|| format!("failed calls: {}", faults.count)),
        shadow: shadow.as_ref().map(ShadowStatus::agreement),
    }
}

impl ShadowStatus {
    fn agreement(&self) -> String {
        match (self.agreed + self.disagreed + self.faults, self.faults) {
            (0, _) if self.compiling => "being compiled".to_owned(),
            (0, _) if self.last_error.is_some() => "not running".to_owned(),
            (0, _) => "not asked yet".to_owned(),
            (asked, 0) => format!("agreed on {} of {asked}", self.agreed),
            (asked, faults) => {
                format!("agreed on {} of {asked}, and failed on {faults}", self.agreed)
            }
        }
    }

    pub(super) fn new(sha256: Option<String>, last_error: Option<String>) -> Self {
        Self { sha256, last_error, ..Self::default() }
    }

    pub(super) fn of_compiling() -> Self {
        Self { compiling: true, ..Self::default() }
    }

    pub(super) fn note_fault(&mut self, fault: &Fault) {
        self.faults += 1;
        self.last_error = Some(format!("a call failed: {fault}"));
    }

    pub(super) fn note_disagreement(&mut self, disagreement: Disagreement) {
        self.disagreed += 1;
        self.recent_disagreements.insert(0, disagreement);
        self.recent_disagreements.truncate(8);
    }
}

/// JSON with long lists cut short, since status is fetched every second. The log has all of it.
pub(super) fn abridged(value: &impl Serialize) -> Value {
    fn cut(value: &mut Value) {
        const KEPT: usize = 16;
        match value {
            Value::Array(items) => {
                let more = items.len().saturating_sub(KEPT);
                items.truncate(KEPT);
                items.iter_mut().for_each(cut);
                items.extend((more > 0).then(|| format!("and {more} more").into()));
            }
            Value::Object(fields) => fields.values_mut().for_each(cut),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(value).unwrap_or_default();
    cut(&mut value);
    value
}

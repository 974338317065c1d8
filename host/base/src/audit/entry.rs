//! One entry of the audit log. Its JSON is a stored format.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::settings::{HIDDEN, Layer, Overrides, Schema};
use crate::text::printable;

/// Who makes a change, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Author {
    name: String,
    reason: Option<String>,
    is_rolling_back: bool,
}

/// A reason that does not fit the audit log.
#[derive(Debug, thiserror::Error)]
#[error("the reason is too long: use up to {MAX_REASON_CHARS} characters")]
#[non_exhaustive]
pub struct ReasonError;

/// What one author changed at one time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AuditEntry {
    /// When, by the clock of the host that took the change.
    #[cfg_attr(feature = "schema", schemars(with = "crate::schema::Time"))]
    pub at: Timestamp,
    /// What kind of thing changed.
    pub kind: ChangeKind,
    /// For settings, where they are set.
    pub layer: Option<Layer>,
    /// Who made the change.
    pub by: String,
    /// Why, if they said.
    pub reason: Option<String>,
    /// Whether it is a `weir config rollback`.
    pub is_rollback: bool,
    /// The first 100 values that changed.
    pub changes: Vec<ValueChange>,
    /// How many more did.
    pub omitted: usize,
}

/// What kind of thing an [`AuditEntry`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// A setting, in any layer.
    Setting,
    /// The module that serves a decision on this host.
    Policy,
    /// An operator's lock or unlock.
    Lock,
    /// What the fleet's store publishes for a decision.
    Rollout,
}

/// One value before and after. None means that it was not set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ValueChange {
    /// A key, a decision, or `writes`.
    pub subject: String,
    /// The earlier value, for people.
    pub old: Option<String>,
    /// The new value, for people.
    pub new: Option<String>,
    /// The earlier override that had no time limit, as it was typed. A rollback returns to it.
    /// That of a secret is hidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) lasting: Option<String>,
}

impl Author {
    /// An author who gives no reason.
    pub fn new(name: &str) -> Self {
        Self { name: printable(name, MAX_TEXT_CHARS), reason: None, is_rolling_back: false }
    }

    /// The same author with a reason. A blank one is none.
    pub fn because(self, reason: Option<&str>) -> Result<Self, ReasonError> {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            return Err(ReasonError);
        }
        Ok(Self { reason: reason.map(|reason| printable(reason, MAX_REASON_CHARS)), ..self })
    }

    /// The same author, with a reason that Weir has worded, and that is cut if it is long.
    #[doc(hidden)]
    #[must_use]
    pub fn noting(self, reason: Option<&str>) -> Self {
        Self { reason: reason.map(|reason| printable(reason, MAX_TEXT_CHARS)), ..self }
    }

    /// The same author, for an entry that other hosts get too.
    #[doc(hidden)]
    #[must_use]
    pub fn on_host(self, host: &str) -> Self {
        Self { name: printable(&format!("{} on host {host}", self.name), MAX_TEXT_CHARS), ..self }
    }

    /// The same author, whose change is a rollback of settings.
    #[doc(hidden)]
    #[must_use]
    pub fn rolling_back(self) -> Self {
        Self { is_rolling_back: true, ..self }
    }

    /// Who it is.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Why they make the change.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }
}

impl ChangeKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Setting => "setting",
            Self::Policy => "policy",
            Self::Lock => "lock",
            Self::Rollout => "rollout",
        }
    }
}

#[doc(hidden)]
impl AuditEntry {
    pub fn new(kind: ChangeKind, author: &Author, change: ValueChange, at: Timestamp) -> Self {
        let changes = Vec::from_iter((change.old != change.new).then_some(change));
        Self { kind, layer: None, ..Self::of_settings(Layer::Default, author, changes, at) }
    }

    pub fn of_settings(
        layer: Layer,
        author: &Author,
        mut changes: Vec<ValueChange>,
        at: Timestamp,
    ) -> Self {
        let omitted = changes.len().saturating_sub(MAX_CHANGES);
        changes.truncate(MAX_CHANGES);
        Self {
            at,
            kind: ChangeKind::Setting,
            layer: Some(layer),
            by: author.name.clone(),
            reason: author.reason.clone(),
            is_rollback: author.is_rolling_back,
            changes,
            omitted,
        }
    }

    /// About its size as JSON.
    pub(super) fn bytes(&self) -> usize {
        let of_changes = self.changes.iter().map(|change| {
            let values = [&change.old, &change.new, &change.lasting].into_iter().flatten();
            48 + change.subject.len() + values.map(String::len).sum::<usize>()
        });
        160 + self.by.len()
            + self.reason.as_ref().map_or(0, String::len)
            + of_changes.sum::<usize>()
    }
}

#[doc(hidden)]
impl ValueChange {
    pub fn new(subject: &str, old: Option<String>, new: Option<String>) -> Self {
        let [old, new] = [old, new].map(|it| it.map(|it| printable(&it, MAX_TEXT_CHARS)));
        Self { subject: printable(subject, MAX_TEXT_CHARS), old, new, lasting: None }
    }

    /// How two sets of overrides differ at `wall`. An override that has only expired does not count,
    /// since the entry that set it gave its end.
    pub fn between(
        schema: &Schema,
        old: &Overrides,
        new: &Overrides,
        wall: Timestamp,
    ) -> Vec<Self> {
        let [old, new] = [old, new].map(|overrides| overrides.at(wall));
        let keys: BTreeSet<_> = old.pairs().into_keys().chain(new.pairs().into_keys()).collect();
        let describe = |overrides: &Overrides, key: &str| {
            let (text, until) = overrides.get(key)?;
            let until = until.map(|until| format!(" until {until:.0}")).unwrap_or_default();
            Some(schema.shown(key, text) + &until)
        };
        let changed = keys.iter().filter(|key| old.get(key) != new.get(key));
        let changes = changed.map(|key| Self {
            lasting: old
                .lasting(key)
                .map(|it| if schema.is_secret(key) { HIDDEN } else { it }.to_owned()),
            ..Self::new(key, describe(&old, key), describe(&new, key))
        });
        changes.collect()
    }
}

const MAX_CHANGES: usize = 100;
const MAX_REASON_CHARS: usize = 200;
const MAX_TEXT_CHARS: usize = 512;

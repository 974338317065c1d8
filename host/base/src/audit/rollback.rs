//! `weir config rollback`: the edit that undoes the latest change of an override.

use super::{AuditEntry, AuditLog};
use crate::settings::{Edit, HIDDEN, Layer};
use crate::text::quoted;

/// Why the audit log cannot say what to return to.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RollbackError {
    /// Nothing has been changed in this layer.
    #[error("no change by `{0}` is recorded, so there is nothing to return to")]
    NoChange(Layer),
    /// This key has not been changed in this layer.
    #[error("no change of {key} by `{0}` is recorded: `weir history` lists the changes", key = quoted(.1))]
    UnknownKey(Layer, String),
    /// The latest change has more keys than an entry holds.
    #[error("the latest change has more keys than were recorded: name the keys to roll back")]
    TooManyKeys,
    /// The earlier value is a secret, which the log does not keep.
    #[error("the earlier value of {} is a secret, and was not recorded: set it again", quoted(.0))]
    Secret(String),
    /// A change for all hosts would be undone in place of the one that was made last.
    #[error("the latest change was for this host alone: add `--local`, or name the shared keys")]
    LatestIsLocal,
}

impl AuditLog {
    /// The edit that undoes the latest change of each key, or of all keys of the latest change. A
    /// change that is a rollback itself stays, so that a retry does nothing.
    pub fn undo(&self, layer: Layer, keys: &[String]) -> Result<Edit, RollbackError> {
        let stored = self.stored.lock();
        let entries = || stored.entries.iter().rev().filter(|entry| entry.layer == Some(layer));
        let mut edit = Edit::default();
        if keys.is_empty() {
            let latest = entries().next().ok_or(RollbackError::NoChange(layer))?;
            if latest.omitted > 0 {
                return Err(RollbackError::TooManyKeys);
            }
            let mut layers = stored.entries.iter().rev().filter_map(|entry| entry.layer);
            if layer == Layer::Shared && layers.find(|it| *it >= layer) == Some(Layer::Local) {
                return Err(RollbackError::LatestIsLocal);
            }
            latest.undo(|_| true, &mut edit);
        }
        for key in keys {
            let latest = entries().find(|it| it.changes.iter().any(|it| it.subject == *key));
            let latest = latest.ok_or_else(|| RollbackError::UnknownKey(layer, key.clone()))?;
            latest.undo(|subject| subject == key, &mut edit);
        }
        match edit.set.iter().find(|(_, value)| *value == HIDDEN) {
            Some((key, _)) => Err(RollbackError::Secret(key.clone())),
            None => Ok(edit),
        }
    }
}

impl AuditEntry {
    fn undo(&self, is_wanted: impl Fn(&str) -> bool, edit: &mut Edit) {
        for change in self.changes.iter().filter(|it| !self.is_rollback && is_wanted(&it.subject)) {
            match &change.lasting {
                Some(value) => _ = edit.set.insert(change.subject.clone(), value.clone()),
                None => edit.unset.push(change.subject.clone()),
            }
        }
    }
}

//! An operator's lock or unlock, which overrules every policy until it ends by itself.
//!
//! The policy is still asked meanwhile, so that its verdict is current when the override ends. It
//! is kept in the state folder's `write-override`, which can be written on a full disk.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::state::{PendingWrite, Record, StateDir};
use weir_base::{clock, text};
use weir_engine::decision::write::{Cause, Rejection, Verdict};

use super::WriteGuard;

const NAME: &str = "write-override";
const VERSION: u32 = 1;
/// One that is forgotten must not stay for good.
const LONGEST: Duration = Duration::from_secs(30 * 86_400);
/// With the rest of the message, it fits what writers can be told.
const MAX_REASON_CHARS: usize = 200;

/// What an operator has ordered for the writes of every class but `replication`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum ManualKind {
    /// They are refused.
    Lock,
    /// They pass, even if the disk fills.
    Unlock,
}

/// A lock or an unlock that is in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ManualOverride {
    /// Which of the two.
    pub kind: ManualKind,
    /// When it was ordered.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub since: Timestamp,
    /// When it ends.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub until: Timestamp,
    /// The operator's reason.
    pub reason: Option<String>,
}

/// How things stand after a lock or an unlock was ordered or ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ManualChange {
    /// None if the policy decides again.
    #[serde(rename = "override")]
    pub in_force: Option<ManualOverride>,
    /// Whether `client` writes are refused.
    pub locked: bool,
    /// Why the state folder, if the host has one, did not take the change.
    pub not_stored: Option<String>,
}

/// Why writes were not locked or unlocked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ManualError {
    /// The host has nothing to lock.
    #[error("this host guards no data folder, so it has no writes to lock or unlock")]
    NoDataFolder,
    /// The time is zero, or too long.
    #[error("a lock or an unlock must end: choose a time above 0 and up to 30d")]
    Time,
    /// The reason is too long.
    #[error("the reason is too long: use up to {MAX_REASON_CHARS} characters")]
    Reason,
}

impl ManualOverride {
    pub(super) fn new(
        kind: ManualKind,
        time: Duration,
        reason: Option<&str>,
        now: Timestamp,
    ) -> Result<Self, ManualError> {
        let until = now.checked_add(time).ok().filter(|_| !time.is_zero() && time <= LONGEST);
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        if reason.is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            return Err(ManualError::Reason);
        }
        let reason = reason.map(|reason| text::printable(reason, MAX_REASON_CHARS));
        Ok(Self { kind, since: now, until: until.ok_or(ManualError::Time)?, reason })
    }

    /// None once it has ended.
    pub(super) fn time_left(&self, now: Timestamp) -> Option<Duration> {
        Duration::try_from(self.until.duration_since(now)).ok().filter(|left| !left.is_zero())
    }

    pub(super) fn verdict(&self) -> Verdict {
        match self.kind {
            ManualKind::Lock => {
                Verdict::Reject(Rejection { cause: Cause::Other, message: self.describe() })
            }
            ManualKind::Unlock => Verdict::Allow,
        }
    }

    /// Such as `An operator has locked writes until 2026-03-01T14:00:00Z (moving data)`.
    pub fn describe(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("An operator has {} writes until {:.0}{reason}", self.kind.done(), self.until)
    }
}

impl ManualKind {
    /// `locked` or `unlocked`.
    #[doc(hidden)]
    pub fn done(self) -> &'static str {
        if self == Self::Lock { "locked" } else { "unlocked" }
    }
}

/// The override, with its file.
pub(super) struct ManualState {
    record: Record,
    current: Option<ManualOverride>,
}

impl ManualState {
    /// The state folder reports a file that cannot be read, and the policy then decides.
    pub(super) fn open(state: &StateDir) -> Self {
        let record = Record::new(state.clone(), NAME, VERSION);
        let stored = record.load::<Option<ManualOverride>>();
        if matches!(stored, Ok(None)) {
            // It is allocated now, since an unlock comes when the disk is full.
            record.overwrite(None::<ManualOverride>);
        }
        Self { record, current: stored.ok().flatten().flatten() }
    }

    pub(super) fn current(&self) -> Option<&ManualOverride> {
        self.current.as_ref()
    }

    pub(super) fn set(&mut self, next: Option<ManualOverride>) -> PendingWrite {
        self.current.clone_from(&next);
        self.record.overwrite(next)
    }
}

impl WriteGuard {
    /// Replaces any earlier override. The gates have the new verdict when it returns.
    pub fn set_manual(
        &self,
        kind: ManualKind,
        time: Duration,
        reason: Option<&str>,
    ) -> Result<ManualChange, ManualError> {
        let ordered = ManualOverride::new(kind, time, reason, clock::wall())?;
        let change = self.change_manual(|_| Some(ordered.clone()))?;
        tracing::warn!("{}", ordered.describe());
        Ok(change)
    }

    /// The lock or unlock that is in force.
    pub fn manual(&self) -> Option<ManualOverride> {
        self.0.deciding.lock().manual.as_ref()?.current().cloned()
    }

    /// Lets the policy decide again. It changes nothing unless an override of this kind is in force.
    pub fn end_manual(&self, kind: ManualKind) -> Result<ManualChange, ManualError> {
        self.change_manual(|current| current.filter(|current| current.kind != kind).cloned())
    }

    fn change_manual(
        &self,
        next: impl FnOnce(Option<&ManualOverride>) -> Option<ManualOverride>,
    ) -> Result<ManualChange, ManualError> {
        let mut deciding = self.0.deciding.lock();
        let state = deciding.manual.as_mut().ok_or(ManualError::NoDataFolder)?;
        let in_force = next(state.current());
        let stored = state.set(in_force.clone());
        let now = clock::now();
        let before = self.class_verdicts();
        self.publish(&mut deciding, &self.volumes(), self.traffic().writers(now), now);
        let (after, locked) = (self.class_verdicts(), self.is_locked());
        // It may be asleep until after this override ends.
        deciding.wake_sampler.iter().for_each(|wake| wake());
        drop(deciding);
        self.log_changes(&before, &after);
        let not_stored = stored.wait().err().map(|error| error.to_string());
        Ok(ManualChange { in_force, locked, not_stored })
    }
}

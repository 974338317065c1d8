//! Lets the slots of all decisions stand in one list.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use weir_base::settings::{Settings, SettingsError};

use super::log_entry::Line;
use super::slot::Slot;
use super::status::{OverrideKind, PolicyStatus};
use super::succession::{Pending, RolloutError};
use crate::decision::{Decision, DecisionKind};

pub(super) trait AnySlot: Any + Send + Sync {
    fn kind(&self) -> DecisionKind;
    fn tend(&self, now: Instant);
    fn stage(&self, settings: &Arc<Settings>) -> Result<Pending<'_>, SettingsError>;
    fn promote(&self) -> Result<(), RolloutError>;
    fn roll_back(&self) -> Result<(), RolloutError>;
    fn status(&self) -> PolicyStatus;
    fn misses_folder(&self) -> bool;
    fn set_logging(&self, on: bool);
    /// The lines for the decision log, and how many decisions were dropped.
    fn drain_log(&self) -> (Vec<Line>, u64);
    fn run_shadow(&self);
}

impl<D: Decision> AnySlot for Slot<D> {
    fn kind(&self) -> DecisionKind {
        D::KIND
    }

    fn tend(&self, now: Instant) {
        Slot::tend(self, now);
    }

    fn stage(&self, settings: &Arc<Settings>) -> Result<Pending<'_>, SettingsError> {
        Slot::stage(self, settings)
    }

    fn promote(&self) -> Result<(), RolloutError> {
        Slot::promote(self)
    }

    fn roll_back(&self) -> Result<(), RolloutError> {
        self.step_back(OverrideKind::RolledBack)
    }

    fn status(&self) -> PolicyStatus {
        Slot::status(self)
    }

    fn misses_folder(&self) -> bool {
        self.control.lock().folder_missing
    }

    fn set_logging(&self, on: bool) {
        self.log.set_open(on);
    }

    fn drain_log(&self) -> (Vec<Line>, u64) {
        let (decisions, dropped) = self.log.drain();
        (decisions.iter().map(Line::of).collect(), dropped)
    }

    fn run_shadow(&self) {
        self.shadow.compare();
    }
}

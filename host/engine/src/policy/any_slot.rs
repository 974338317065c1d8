//! Lets the slots of all decisions stand in one list.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use weir_base::audit::Author;
use weir_base::settings::{Pairs, Settings, SettingsError};

use super::folder::Files;
use super::log_entry::EncodedEntry;
use super::overrides::{OperatorStep, RolloutError};
use super::published::Uptake;
use super::slot::PolicySlot;
use super::status::PolicyStatus;
use super::swap::Pending;
use crate::decision::{Decision, DecisionKind};

pub(super) trait AnySlot: Any + Send + Sync {
    fn kind(&self) -> DecisionKind;
    fn reconcile(&self);
    fn follow_files(&self, files: Option<Files>, now: Instant);
    fn retry_rejected(&self);
    fn is_starting(&self) -> bool;
    /// Whether a module that is to serve is being compiled.
    fn awaits_module(&self) -> bool;
    /// Whether any of its modules is being compiled.
    fn is_compiling(&self) -> bool;
    fn stage(&self, settings: &Arc<Settings>) -> Result<Pending<'_>, SettingsError>;
    fn operate(&self, step: &OperatorStep, author: &Author) -> Result<(), RolloutError>;
    fn uptake(&self) -> Uptake;
    fn given_settings(&self) -> Pairs;
    fn status(&self) -> PolicyStatus;
    fn set_logging(&self, on: bool);
    /// The lines for the decision log, and how many decisions were dropped.
    fn drain_log(&self) -> (Vec<EncodedEntry>, u64);
    fn run_shadow(&self);
}

impl<D: Decision> AnySlot for PolicySlot<D> {
    fn kind(&self) -> DecisionKind {
        D::KIND
    }

    fn reconcile(&self) {
        PolicySlot::reconcile(self);
    }

    fn follow_files(&self, files: Option<Files>, now: Instant) {
        PolicySlot::follow_files(self, files, now);
    }

    fn retry_rejected(&self) {
        PolicySlot::retry_rejected(self);
    }

    fn is_starting(&self) -> bool {
        PolicySlot::is_starting(self)
    }

    fn awaits_module(&self) -> bool {
        self.awaited().is_some()
    }

    fn is_compiling(&self) -> bool {
        let is_pending = self.chain.load().modules().any(|module| module.is_expected());
        is_pending || self.awaits_module() || self.shadow.is_compiling()
    }

    fn stage(&self, settings: &Arc<Settings>) -> Result<Pending<'_>, SettingsError> {
        PolicySlot::stage(self, settings)
    }

    fn operate(&self, step: &OperatorStep, author: &Author) -> Result<(), RolloutError> {
        PolicySlot::operate(self, step, author)
    }

    fn uptake(&self) -> Uptake {
        PolicySlot::uptake(self)
    }

    fn given_settings(&self) -> Pairs {
        self.chain.load().identity.settings.clone()
    }

    fn status(&self) -> PolicyStatus {
        PolicySlot::status(self)
    }

    fn set_logging(&self, on: bool) {
        self.log.set_open(on);
    }

    fn drain_log(&self) -> (Vec<EncodedEntry>, u64) {
        let (decisions, dropped) = self.log.drain();
        (decisions.iter().map(EncodedEntry::of).collect(), dropped)
    }

    fn run_shadow(&self) {
        self.shadow.compare();
    }
}

//! The policies of all decisions, and the changes that concern them all.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};
use weir_base::settings::{Settings, SettingsError};
use weir_base::state::StateDir;
use weir_base::status_builder::{Alert, StatusBuilder};

use super::any_slot::AnySlot;
use super::context::PolicyContext;
use super::slot::{Policy, PolicySlot};
use super::status::PolicyStatus;
use super::swap::{Pending, RolloutError};
use crate::decision::{Decision, DecisionKind, with_decision};

/// The policies of all decisions.
#[derive(Clone)]
pub struct Policies {
    pub(super) context: Arc<PolicyContext>,
    pub(super) slots: Arc<[Arc<dyn AnySlot>]>,
}

/// A settings change that every policy has accepted. Dropping it changes nothing.
#[must_use]
pub struct Staged<'a> {
    context: &'a PolicyContext,
    settings: Arc<Settings>,
    pending: Vec<Pending<'a>>,
    _changes: MutexGuard<'a, ()>,
}

impl Policies {
    /// Loads what the policy folder and the state folder hold. A module that fails is reported and
    /// skipped; only settings that a built-in policy refuses are an error.
    pub fn load(
        settings: &Arc<Settings>,
        dir: Option<PathBuf>,
        state: StateDir,
    ) -> Result<Self, SettingsError> {
        let context = Arc::new(PolicyContext {
            dir,
            state,
            settings: ArcSwap::new(Arc::clone(settings)),
            changes: Mutex::default(),
            misnamed: Mutex::default(),
            reload_signal: Arc::default(),
            log_signal: Arc::default(),
            shadow_signal: Arc::default(),
        });
        let slot = |&kind: &DecisionKind| -> Result<Arc<dyn AnySlot>, SettingsError> {
            with_decision!(kind, D => Ok(Arc::new(PolicySlot::<D>::restore(&context)?)))
        };
        Ok(Self { slots: DecisionKind::ALL.iter().map(slot).collect::<Result<_, _>>()?, context })
    }

    /// The policy of one decision.
    pub fn get<D: Decision>(&self) -> Policy<D> {
        let mut slots = self.slots.iter().cloned();
        let slot = slots.find_map(|slot| (slot as Arc<dyn Any + Send + Sync>).downcast().ok());
        #[expect(clippy::expect_used, reason = "`load` makes a slot for every decision")]
        Policy(slot.expect("a slot for every decision"))
    }

    /// Configures and tries each policy whose settings differ, and changes nothing yet.
    pub(crate) fn stage(&self, settings: &Arc<Settings>) -> Result<Staged<'_>, SettingsError> {
        let changes = self.context.changes.lock();
        let pending = self.slots.iter().map(|slot| slot.stage(settings));
        Ok(Staged {
            pending: pending.collect::<Result<_, _>>()?,
            context: &self.context,
            settings: Arc::clone(settings),
            _changes: changes,
        })
    }

    /// The policies' warnings about their settings, and the keys that none reads.
    pub fn warnings(&self) -> Vec<String> {
        self.slots.iter().flat_map(|slot| slot.status().warnings).collect()
    }

    /// Puts the shadow in service, until the policy file's content changes.
    pub fn promote(&self, kind: DecisionKind) -> Result<PolicyStatus, RolloutError> {
        let slot = self.slot(kind)?;
        slot.promote().map(|()| slot.status())
    }

    /// Puts the previous module back in service, until the policy file's content changes.
    pub fn roll_back(&self, kind: DecisionKind) -> Result<PolicyStatus, RolloutError> {
        let slot = self.slot(kind)?;
        slot.roll_back().map(|()| slot.status())
    }

    pub(super) fn slot(&self, kind: DecisionKind) -> Result<&Arc<dyn AnySlot>, RolloutError> {
        self.slots.iter().find(|slot| slot.kind() == kind).ok_or(RolloutError::NoPrevious(kind))
    }

    /// The `policies` section of status. Its alerts go to `builder`.
    pub fn status(&self, builder: &mut StatusBuilder) -> BTreeMap<DecisionKind, PolicyStatus> {
        let is_missing = self.slots.iter().any(|slot| slot.misses_folder());
        if is_missing && let Some(dir) = &self.context.dir {
            let message = format!(
                "the policy folder `{}` is missing, so the policies stay as they were",
                dir.display()
            );
            builder.alerts.push(Alert::new("policy", message));
        }
        for name in &*self.context.misnamed.lock() {
            let message = format!(
                "`{name}` in the policy folder is not read: name it for its decision, as in \
                 `write.wasm` or `write.shadow.wasm`"
            );
            builder.alerts.push(Alert::new("policy", message));
        }
        let statuses = self.slots.iter().map(|slot| (slot.kind(), slot.status()));
        statuses.inspect(|(kind, status)| status.report(*kind, builder)).collect()
    }
}

impl Staged<'_> {
    pub(crate) fn commit(self) {
        self.context.settings.store(self.settings);
        self.pending.into_iter().for_each(|install| install());
        // A file that the old settings kept out of service gets another try, and the log may have
        // been turned on.
        self.context.reload_signal.notify();
        self.context.log_signal.notify();
    }
}

impl<D: Decision> Policy<D> {
    /// The policy that a host with no state folder would start with. It never changes.
    pub fn load(settings: &Arc<Settings>, dir: Option<PathBuf>) -> Result<Self, SettingsError> {
        Ok(Policies::load(settings, dir, StateDir::default())?.get())
    }
}

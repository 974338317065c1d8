//! The life of a policy: watch, vet, swap, fall back, shadow and log.
//!
//! A module with its settings is a [`generation`]. The generations that may answer one decision
//! form a [`lineup`], which its [`slot`] replaces atomically. Everything slow happens before that,
//! on the [`reload`] thread or in the caller who changes a setting. Nothing here knows a disk or a
//! znode.

mod any_slot;
mod book;
mod code;
mod file;
mod generation;
mod lineup;
pub(crate) mod log;
mod reload;
mod repeats;
pub(crate) mod replay;
mod shadow;
mod shards;
mod slot;
pub(crate) mod status;
mod succession;
mod tap;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod upkeep;
pub(crate) mod workbench;

use std::any::Any;
use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};

use crate::decision::{Decision, DecisionKind, with_decision};
use crate::outlook::{Alert, Outlook};
use crate::settings::{Settings, SettingsError};
use crate::state::StateDir;
use crate::worker::{Bell, Worker};
use any_slot::AnySlot;
pub(crate) use code::compile_builtins;
pub(crate) use slot::Policy;
use slot::Slot;
use status::PolicyStatus;
use succession::Pending;
pub use succession::RolloutError;

/// The policies of all decisions.
#[derive(Clone)]
pub(crate) struct Policies {
    shared: Arc<Shared>,
    slots: Arc<[Arc<dyn AnySlot>]>,
}

/// What all slots have in common.
struct Shared {
    dir: Option<PathBuf>,
    state: StateDir,
    settings: ArcSwap<Settings>,
    /// Held while settings are tried and while a lineup is swapped in, so that a new module and new
    /// settings cannot cross. Never held across a write to disk, and never taken by a decision.
    changes: Mutex<()>,
    /// Modules in the folder that no decision reads.
    strays: Mutex<Vec<String>>,
    reload_bell: Arc<Bell>,
    log_bell: Arc<Bell>,
    shadow_bell: Arc<Bell>,
}

/// A settings change that every policy has accepted. Dropping it changes nothing.
#[must_use]
pub(crate) struct Staged<'a> {
    shared: &'a Shared,
    settings: Arc<Settings>,
    pending: Vec<Pending<'a>>,
    _changes: MutexGuard<'a, ()>,
}

impl Policies {
    /// Loads what the policy folder and the state folder hold. A module that fails is reported and
    /// passed over; only settings that a built-in policy refuses are an error.
    pub(crate) fn load(
        settings: &Arc<Settings>,
        dir: Option<PathBuf>,
        state: StateDir,
    ) -> Result<Self, SettingsError> {
        let shared = Arc::new(Shared {
            dir,
            state,
            settings: ArcSwap::new(Arc::clone(settings)),
            changes: Mutex::default(),
            strays: Mutex::default(),
            reload_bell: Arc::default(),
            log_bell: Arc::default(),
            shadow_bell: Arc::default(),
        });
        let slot = |&kind: &DecisionKind| -> Result<Arc<dyn AnySlot>, SettingsError> {
            with_decision!(kind, D => Ok(Arc::new(Slot::<D>::restore(&shared)?)))
        };
        Ok(Self { slots: DecisionKind::ALL.iter().map(slot).collect::<Result<_, _>>()?, shared })
    }

    /// Starts reloading, and shadowing if there is a folder to find shadows in.
    pub(crate) fn watch(&self) -> io::Result<Vec<Worker>> {
        let mut workers = vec![reload::spawn(self.clone())?];
        if self.shared.dir.is_some() {
            workers.push(shadow::spawn(self.clone())?);
        }
        Ok(workers)
    }

    pub(crate) fn get<D: Decision>(&self) -> Policy<D> {
        let slot = self
            .slots
            .iter()
            .find_map(|slot| (Arc::clone(slot) as Arc<dyn Any + Send + Sync>).downcast().ok());
        #[expect(clippy::expect_used, reason = "`load` makes a slot for every decision")]
        Policy::new(slot.expect("a slot for every decision"))
    }

    /// Configures and tries each policy whose settings differ, and changes nothing yet.
    pub(crate) fn stage(&self, settings: &Arc<Settings>) -> Result<Staged<'_>, SettingsError> {
        let changes = self.shared.changes.lock();
        let pending = self.slots.iter().map(|slot| slot.stage(settings));
        Ok(Staged {
            pending: pending.collect::<Result<_, _>>()?,
            shared: &self.shared,
            settings: Arc::clone(settings),
            _changes: changes,
        })
    }

    /// What the policies find unwise in their present settings, and the keys that none reads.
    pub(crate) fn warnings(&self) -> Vec<String> {
        self.slots.iter().flat_map(|slot| slot.status().warnings).collect()
    }

    /// Puts the shadow in service, until the policy file's content changes.
    pub(crate) fn promote(&self, kind: DecisionKind) -> Result<PolicyStatus, RolloutError> {
        self.roll(kind, |slot| slot.promote())
    }

    /// Puts the previous module back in service, until the policy file's content changes.
    pub(crate) fn roll_back(&self, kind: DecisionKind) -> Result<PolicyStatus, RolloutError> {
        self.roll(kind, |slot| slot.roll_back())
    }

    fn roll(
        &self,
        kind: DecisionKind,
        step: impl FnOnce(&dyn AnySlot) -> Result<(), RolloutError>,
    ) -> Result<PolicyStatus, RolloutError> {
        let slot = self
            .slots
            .iter()
            .find(|slot| slot.kind() == kind)
            .ok_or(RolloutError::NoPrevious(kind))?;
        step(&**slot).map(|()| slot.status())
    }

    pub(crate) fn status(&self, outlook: &mut Outlook) -> BTreeMap<DecisionKind, PolicyStatus> {
        if let Some(dir) =
            self.shared.dir.as_ref().filter(|_| self.slots.iter().any(|slot| slot.misses_folder()))
        {
            let message = format!(
                "the policy folder `{}` is missing, so the policies stay as they were",
                dir.display()
            );
            outlook.alerts.push(Alert::new("policy", message));
        }
        for name in &*self.shared.strays.lock() {
            let message = format!(
                "`{name}` in the policy folder is not read: name it for its decision, as in \
                 `write.wasm` or `write.shadow.wasm`"
            );
            outlook.alerts.push(Alert::new("policy", message));
        }
        let statuses = self.slots.iter().map(|slot| (slot.kind(), slot.status()));
        statuses.inspect(|(kind, status)| status.report(*kind, outlook)).collect()
    }
}

impl Staged<'_> {
    pub(crate) fn commit(self) {
        self.shared.settings.store(self.settings);
        self.pending.into_iter().for_each(|install| install());
        // A file that the old settings kept out of service gets another try, and the log may have
        // been turned on.
        self.shared.reload_bell.ring();
        self.shared.log_bell.ring();
    }
}

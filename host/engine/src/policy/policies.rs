//! The policies of all decisions, and the changes that concern them all.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::{Mutex, MutexGuard};
use weir_base::audit::{AuditLog, Author};
use weir_base::clock;
use weir_base::settings::{Pairs, Settings, SettingsError};
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_base::worker::Signal;

use super::any_slot::AnySlot;
use super::compiler::Compiler;
use super::context::PolicyContext;
use super::file::REMOVAL_GRACE;
use super::folder::PolicyFolder;
use super::overrides::{OperatorStep, RolloutError};
use super::published::{Assignments, Uptake};
use super::slot::{Policy, PolicySlot};
use super::status::PolicyStatus;
use super::swap::Pending;
use crate::alerts;
use crate::decision::{Decision, DecisionKind, with_decision};
use crate::facts::Facts;

/// The policies of all decisions.
#[derive(Clone)]
pub struct Policies {
    pub(super) context: Arc<PolicyContext>,
    pub(super) slots: Arc<[Arc<dyn AnySlot>]>,
}

/// Where a host's policies come from, and where it keeps what it knows of them.
#[derive(Clone)]
pub struct PolicySources {
    /// The policy folder.
    pub dir: Option<PathBuf>,
    /// What the fleet's store publishes. None if there is a store, and that is not known yet.
    pub assignments: Option<Assignments>,
    /// The state folder.
    pub state: StateDir,
    /// Gets each change of a module or a setting.
    pub audit: AuditLog,
}

impl PolicySources {
    /// With no store, and an audit log that is not kept.
    pub fn new(dir: Option<PathBuf>, state: StateDir) -> Self {
        Self { dir, assignments: Some(Assignments::new()), state, audit: AuditLog::default() }
    }
}

/// A settings change that every policy has accepted. Dropping it changes nothing.
#[must_use]
pub struct Staged<'a> {
    policies: &'a Policies,
    settings: Arc<Settings>,
    pending: Vec<Pending<'a>>,
    _changes: MutexGuard<'a, ()>,
}

impl Policies {
    /// Loads what the policy folder and the state folder hold, and waits until it is compiled. A
    /// module that fails is reported and skipped; only settings that a built-in policy refuses are
    /// an error.
    pub fn load(settings: &Arc<Settings>, sources: PolicySources) -> Result<Self, SettingsError> {
        let policies = Self::open(settings, sources)?;
        policies.poll_while(|slot| slot.is_compiling(), Duration::MAX);
        Ok(policies)
    }

    /// Like [`Self::load`], but waits only for the modules that are to serve, and for `timeout` at
    /// most. [`Self::watch`] does the rest.
    pub fn load_within(
        settings: &Arc<Settings>,
        sources: PolicySources,
        timeout: Duration,
    ) -> Result<Self, SettingsError> {
        let policies = Self::open(settings, sources)?;
        policies.poll_while(|slot| slot.awaits_module(), timeout);
        Ok(policies)
    }

    fn open(settings: &Arc<Settings>, sources: PolicySources) -> Result<Self, SettingsError> {
        let PolicySources { dir, assignments, state, audit } = sources;
        let reload_signal = Arc::<Signal>::default();
        let compiler = Compiler::start(settings, &state, Arc::clone(&reload_signal));
        let compiler = compiler.map_err(|error| {
            SettingsError::new(format!(
                "cannot start the thread that compiles ({error}): raise the limit on processes"
            ))
        })?;
        let context = Arc::new(PolicyContext {
            folder: PolicyFolder::new(dir),
            assignments: Mutex::new(assignments),
            state,
            audit,
            compiler,
            settings: ArcSwap::new(Arc::clone(settings)),
            facts: Facts::default(),
            changes: Mutex::default(),
            reload_signal,
            log_signal: Arc::default(),
            shadow_signal: Arc::default(),
        });
        let slot = |&kind: &DecisionKind| -> Result<Arc<dyn AnySlot>, SettingsError> {
            with_decision!(kind, D => Ok(Arc::new(PolicySlot::<D>::restore(&context)?)))
        };
        let slots = DecisionKind::ALL.iter().map(slot).collect::<Result<_, _>>()?;
        let policies = Self { context, slots };
        // A file that is missing at a start is not in the middle of being replaced.
        let now = clock::now();
        policies.poll(true, now);
        policies.poll(true, now + REMOVAL_GRACE);
        Ok(policies)
    }

    fn poll_while(&self, is_busy: impl Fn(&dyn AnySlot) -> bool, timeout: Duration) {
        let PolicyContext { compiler, reload_signal, .. } = &*self.context;
        let started = clock::now();
        while self.slots.iter().any(|slot| is_busy(&**slot))
            && compiler.problem().is_none()
            && let Some(left) = timeout.checked_sub(clock::now() - started)
        {
            reload_signal.wait(left);
            self.poll(true, clock::now());
        }
    }

    /// The policy of one decision.
    pub fn get<D: Decision>(&self) -> Policy<D> {
        let mut slots = self.slots.iter().cloned();
        let slot = slots.find_map(|slot| (slot as Arc<dyn Any + Send + Sync>).downcast().ok());
        #[expect(clippy::expect_used, reason = "`load` makes a slot for every decision")]
        Policy(slot.expect("a slot for every decision"))
    }

    /// The facts that they read.
    pub fn facts(&self) -> &Facts {
        &self.context.facts
    }

    /// Configures and tries each policy whose settings differ, and changes nothing yet.
    pub(crate) fn stage(&self, settings: &Arc<Settings>) -> Result<Staged<'_>, SettingsError> {
        let changes = self.context.changes.lock();
        let pending = self.slots.iter().map(|slot| slot.stage(settings));
        Ok(Staged {
            pending: pending.collect::<Result<_, _>>()?,
            policies: self,
            settings: Arc::clone(settings),
            _changes: changes,
        })
    }

    /// The policies' warnings about their settings, and the keys that none reads.
    pub fn warnings(&self) -> Vec<String> {
        self.slots.iter().flat_map(|slot| slot.status().warnings).collect()
    }

    /// The audit log that they and the settings share.
    pub fn audit(&self) -> &AuditLog {
        &self.context.audit
    }

    /// Replaces what the fleet's store gives this host. It returns at once.
    pub fn assign(&self, assignments: Assignments) {
        let mut current = self.context.assignments.lock();
        if current.as_ref() != Some(&assignments) {
            *current = Some(assignments);
            self.context.reload_signal.notify();
        }
    }

    /// How far each decision has come with its assignment.
    pub fn uptake(&self) -> BTreeMap<DecisionKind, Uptake> {
        self.slots.iter().map(|slot| (slot.kind(), slot.uptake())).collect()
    }

    /// The settings of each serving module, with those that were published with it.
    pub fn given_settings(&self) -> BTreeMap<DecisionKind, Pairs> {
        self.slots.iter().map(|slot| (slot.kind(), slot.given_settings())).collect()
    }

    /// Takes an operator's step. It blocks while the module is validated and stored.
    pub fn operate(
        &self,
        kind: DecisionKind,
        step: &OperatorStep,
        author: &Author,
    ) -> Result<PolicyStatus, RolloutError> {
        let slot = self.slot(kind)?;
        slot.operate(step, author)?;
        self.audit().flush();
        Ok(slot.status())
    }

    pub(super) fn slot(&self, kind: DecisionKind) -> Result<&Arc<dyn AnySlot>, RolloutError> {
        self.slots.iter().find(|slot| slot.kind() == kind).ok_or(RolloutError::NoPrevious(kind))
    }

    /// The `policies` section of status. Its alerts go to `builder`.
    pub fn status(&self, builder: &mut StatusBuilder) -> BTreeMap<DecisionKind, PolicyStatus> {
        let PolicyContext { compiler, folder, .. } = &*self.context;
        let starting = self
            .slots
            .iter()
            .filter(|slot| slot.is_starting() && slot.awaits_module())
            .map(|slot| {
                let kind = slot.kind();
                format!(
                    "`{kind}`: its module is being compiled, and the fallback answers until then"
                )
            });
        builder.raise(alerts::POLICY_FOLDER, folder.alerts());
        builder.raise(alerts::COMPILER_FAILING, compiler.problem());
        builder.raise(alerts::POLICY_COMPILING, starting);
        let statuses = self.slots.iter().map(|slot| (slot.kind(), slot.status()));
        statuses.inspect(|(kind, status)| status.report(*kind, builder)).collect()
    }
}

impl Staged<'_> {
    pub(crate) fn commit(self) {
        let Policies { context, slots } = self.policies;
        if context.compiler.configure(&self.settings) {
            slots.iter().for_each(|slot| slot.retry_rejected());
        }
        context.settings.store(self.settings);
        self.pending.into_iter().for_each(|install| install());
        // A file that the old settings kept out of service gets another try, and the log may have
        // been turned on.
        context.reload_signal.notify();
        context.log_signal.notify();
    }
}

impl<D: Decision> Policy<D> {
    /// The policy that a host with no state folder would start with. It never changes.
    pub fn load(settings: &Arc<Settings>, dir: Option<PathBuf>) -> Result<Self, SettingsError> {
        Ok(Policies::load(settings, PolicySources::new(dir, StateDir::default()))?.get())
    }
}

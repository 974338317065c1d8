//! Which modules are asked, and in what order. A chain never changes: a swap makes a new one.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_base::clock;
use weir_base::settings::Settings;

use super::code::Source;
use super::generation::{Generation, Reply};
use crate::call::CallContext;
use crate::decision::configure::{Notice, Setting};
use crate::decision::{Decision, OnFault};
use crate::sandbox::{Digest, Fault};

/// All three have the host's settings: falling back changes the module, and with it only the
/// settings that were published with a module.
pub(super) struct FallbackChain<D: Decision> {
    pub(super) identity: Arc<Identity>,
    pub(super) serving: Arc<Generation<D>>,
    /// The file that served before, if one did.
    pub(super) previous: Option<Arc<Generation<D>>>,
    pub(super) builtin: Arc<Generation<D>>,
    /// Whether any of them can read facts. Otherwise a call need not fetch those.
    pub(super) reads_facts: bool,
}

/// What the decision log says of a chain. It outlives the modules, without holding them.
#[derive(Clone, Debug)]
pub(super) struct Identity {
    pub(super) generation: u64,
    pub(super) digest: Digest,
    pub(super) settings: BTreeMap<String, String>,
    /// Those of the settings that the host gives to any module.
    pub(super) given: Arc<[Setting]>,
}

/// The result of a decision: the answer if there is one, who gave it, and any fault.
pub(super) struct Outcome<D: Decision> {
    pub(super) answer: Option<D::Answer>,
    pub(super) by: Role,
    pub(super) fault: Option<Fault>,
    /// Whether the fault is only that the call cost too much.
    pub(super) is_overrun: bool,
}

impl<D: Decision> Outcome<D> {
    fn of(answer: Option<D::Answer>, by: Role, fault: Option<Fault>) -> Self {
        Self { answer, by, fault, is_overrun: false }
    }

    /// The fault that kept the serving module from answering, which a replay would meet again.
    pub(super) fn failure(&self) -> Option<&Fault> {
        self.fault.as_ref().filter(|_| !self.is_overrun)
    }
}

/// Who gave an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Serving,
    Previous,
    Builtin,
    Nobody,
}

impl<D: Decision> FallbackChain<D> {
    pub(super) fn new(
        generation: u64,
        serving: Arc<Generation<D>>,
        previous: Option<Arc<Generation<D>>>,
        builtin: Arc<Generation<D>>,
    ) -> Self {
        let settings = serving.settings.iter().map(|s| (s.key.clone(), s.text.clone())).collect();
        let digest = serving.code.digest.clone();
        let given = Arc::clone(&builtin.settings);
        let identity = Arc::new(Identity { generation, digest, settings, given });
        let reads_facts =
            std::iter::once(&serving).chain(&previous).any(|it| it.code.reads_facts());
        Self { identity, serving, previous, builtin, reads_facts }
    }

    #[inline]
    pub(super) fn decide(&self, input: &D::Input, context: &mut CallContext) -> Outcome<D> {
        if !self.serving.can_answer() {
            return self.fall_back(input, context, None);
        }
        let called = match self.serving.code.source {
            Source::Builtin => {
                self.serving.call(input, context).map(|answer| Reply { answer, overrun: None })
            }
            Source::File => self.serving.call_timed(input, context),
        };
        let Reply { answer, overrun } = match called {
            Ok(reply) => reply,
            Err(fault) => return self.on_fault(input, context, fault),
        };
        let outcome = match answer {
            Some(_) => Outcome::of(answer, Role::Serving, None),
            None => self.ask_builtin(input, context, None),
        };
        match overrun {
            Some(overrun) if outcome.fault.is_none() => self.on_overrun(outcome, overrun),
            _ => outcome,
        }
    }

    /// The serving module, then the previous one.
    pub(super) fn modules(&self) -> impl Iterator<Item = &Arc<Generation<D>>> {
        std::iter::once(&self.serving).chain(&self.previous)
    }

    /// The serving module, or its fallback while it is pending.
    pub(super) fn answering(&self) -> &Generation<D> {
        self.modules().find(|module| !module.is_pending).unwrap_or(&self.builtin)
    }

    /// The built-in policy, with the settings of the serving module.
    fn deferred_to(&self) -> &Generation<D> {
        self.serving.own_builtin.as_ref().unwrap_or(&self.builtin)
    }

    /// Follows a deferral to the built-in, but returns a fault instead of falling back.
    pub(super) fn decide_without_fallback(
        &self,
        input: &D::Input,
        context: &mut CallContext,
    ) -> Result<Reply<D>, Fault> {
        let reply = self.serving.call_timed(input, context)?;
        match reply.answer {
            None => Ok(Reply { answer: self.deferred_to().call(input, context)?, ..reply }),
            Some(_) => Ok(reply),
        }
    }

    /// The identity to log an outcome under. A quarantined or pending module was not asked, so the
    /// answer is logged under the module that gave it.
    #[inline]
    pub(super) fn author(&self, outcome: &Outcome<D>) -> Cow<'_, Arc<Identity>> {
        if outcome.by == Role::Serving || outcome.fault.is_some() || self.serving.can_answer() {
            return Cow::Borrowed(&self.identity);
        }
        let previous = self.previous.as_ref().filter(|_| outcome.by == Role::Previous);
        let digest = previous.unwrap_or(&self.builtin).code.digest.clone();
        Cow::Owned(Arc::new(Identity { digest, ..Identity::clone(&self.identity) }))
    }

    #[cold]
    fn on_fault(&self, input: &D::Input, context: &mut CallContext, fault: Fault) -> Outcome<D> {
        if D::ON_FAULT == OnFault::Abstain || self.serving.code.source == Source::Builtin {
            return Outcome::of(None, Role::Nobody, Some(fault));
        }
        self.serving.record_fault(clock::now());
        self.fall_back(input, context, Some(fault))
    }

    #[cold]
    fn on_overrun(&self, outcome: Outcome<D>, overrun: Fault) -> Outcome<D> {
        if D::ON_FAULT == OnFault::FallBack {
            self.serving.record_fault(clock::now());
        }
        Outcome { fault: Some(overrun), is_overrun: true, ..outcome }
    }

    #[cold]
    fn fall_back(
        &self,
        input: &D::Input,
        context: &mut CallContext,
        fault: Option<Fault>,
    ) -> Outcome<D> {
        if let Some(previous) = self.previous.as_ref().filter(|previous| previous.can_answer()) {
            let called = previous.call_timed(input, context);
            if !matches!(called, Ok(Reply { overrun: None, .. })) {
                previous.record_fault(clock::now());
            }
            if let Ok(Reply { answer: answer @ Some(_), .. }) = called {
                return Outcome::of(answer, Role::Previous, fault);
            }
        }
        self.ask_builtin(input, context, fault)
    }

    fn ask_builtin(
        &self,
        input: &D::Input,
        context: &mut CallContext,
        fault: Option<Fault>,
    ) -> Outcome<D> {
        let failure = match self.deferred_to().call(input, context) {
            Ok(answer @ Some(_)) => return Outcome::of(answer, Role::Builtin, fault),
            Ok(None) => Fault::new("the built-in policy deferred"),
            Err(failure) => Fault::new(format!("the built-in policy failed: {failure}")),
        };
        Outcome::of(None, Role::Nobody, fault.or(Some(failure)))
    }

    /// Each of [`Self::notices`], with the place where its key is set.
    pub(super) fn warnings(&self, settings: &Settings) -> Vec<String> {
        self.notices().iter().map(|it| settings.warning_at(&it.key, &it.message)).collect()
    }

    /// A key is unknown only if neither the serving module nor the built-in reads it.
    pub(super) fn notices(&self) -> Vec<Notice> {
        let (serving, builtin) = (&self.serving.accepted, &self.deferred_to().accepted);
        let prefix = format!("weir.policy.{}.", D::KIND);
        let unread = serving.unread.iter().filter(|key| builtin.unread.contains(key));
        let unknown = unread.filter(|key| key.starts_with(&prefix));
        let message =
            format!("the `{}` policy does not read this key: check its spelling", D::KIND);
        let unknown = unknown.map(|key| Notice { key: key.clone(), message: message.clone() });
        let builtins_own =
            builtin.warnings.iter().filter(|notice| !serving.warnings.contains(notice));
        unknown.chain(serving.warnings.iter().chain(builtins_own).cloned()).collect()
    }
}

//! One decision's place in the host: the serving path.

use std::mem::discriminant;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use weir_base::clock;
use weir_base::log_rate::LogRateLimiter;
use weir_base::settings::{Pairs, Settings};
use weir_base::state::PendingWrite;

use super::buffer::DecisionBuffer;
use super::chain::{FallbackChain, Outcome};
use super::code::Code;
use super::context::PolicyContext;
use super::file::Tracker;
use super::folder::POLICY_FILE;
use super::generation::Generation;
use super::latency::{Latency, Timer};
use super::manifest::PolicyManifest;
use super::published::Bundle;
use super::repeats::Repeats;
use super::shadow::Shadow;
use super::status::{
    FaultStatus, OverrideKind, PolicyStatus, PolicyWords, RecentFault, Source, describe,
};
use crate::call::CallContext;
use crate::decision::configure::Notice;
use crate::decision::{Decision, OnFault};
use crate::sandbox::Fault;

/// Asks whichever policy serves a decision at the moment.
pub struct Policy<D: Decision>(pub(super) Arc<PolicySlot<D>>);

/// No policy could answer, so the guard must use its own default.
#[derive(Debug, thiserror::Error)]
#[error("the policy could not answer: {0}")]
pub struct NoAnswerError(Fault);

pub(super) struct PolicySlot<D: Decision> {
    pub(super) context: Arc<PolicyContext>,
    pub(super) chain: ArcSwap<FallbackChain<D>>,
    pub(super) control: Mutex<Control<D>>,
    /// Held by whoever changes the module or writes the manifest. Taken before `context.changes`.
    pub(super) swap_lock: Mutex<()>,
    /// Whether the built-in serves only because the file that was found at the start is compiling.
    pub(super) awaits_file: AtomicBool,
    pub(super) log: DecisionBuffer<D>,
    pub(super) shadow: Shadow<D>,
    pub(super) faults: Mutex<Faults>,
    latency: CachePadded<Latency>,
    repeats: Mutex<Repeats>,
    listeners: Mutex<Vec<Box<dyn Fn() + Send>>>,
}

/// What a slot keeps beside its chain. It is locked only briefly, so status never waits.
pub(super) struct Control<D: Decision> {
    pub(super) manifest: PolicyManifest,
    /// None until the manifest has been handed to the state folder.
    pub(super) saved: Option<PendingWrite>,
    pub(super) file: Tracker,
    /// The policy file's new content, while it is compiled.
    pub(super) candidate: Option<Bundle>,
    /// Why the policy file is not in service.
    pub(super) file_error: Option<String>,
    /// Held until no caller has them, so that no decision pays for freeing a module.
    pub(super) retired: Vec<Arc<FallbackChain<D>>>,
}

impl<D: Decision> Default for Control<D> {
    fn default() -> Self {
        Self {
            manifest: PolicyManifest::default(),
            saved: None,
            file: Tracker::default(),
            candidate: None,
            file_error: None,
            retired: Vec::new(),
        }
    }
}

pub(super) struct Faults {
    pub(super) status: FaultStatus,
    log_rate: LogRateLimiter,
}

impl<D: Decision> Policy<D> {
    /// Follows a deferral to the built-in policy, and a fault as far as [`Decision::ON_FAULT`]
    /// says. An answer has passed [`Decision::check`].
    #[inline]
    pub fn decide(&self, input: &D::Input) -> Result<D::Answer, NoAnswerError> {
        self.decide_in(input, &mut CallContext::default())
    }

    /// Like [`Self::decide`], and leaves in `context` what the policy read and asked for.
    #[inline]
    pub fn decide_in(
        &self,
        input: &D::Input,
        context: &mut CallContext,
    ) -> Result<D::Answer, NoAnswerError> {
        let slot = &*self.0;
        if D::ON_FAULT == OnFault::Abstain && slot.is_starting() {
            return Err(NoAnswerError(Fault::new("its module is not compiled yet")));
        }
        let chain = slot.chain.load();
        let has_shadow = slot.shadow.buffer.is_open();
        if chain.reads_facts || has_shadow {
            context.facts = Some(slot.context.facts.snapshot(clock::now()));
        }
        let timer = Timer::start(D::KIND);
        let outcome = chain.decide(input, context);
        if let Some(timer) = timer {
            timer.stop(&slot.latency);
        }
        if let Some(fault) = &outcome.fault {
            slot.note_fault(&chain, fault);
        }
        if slot.log.is_open() && slot.is_new(&chain, input, context, &outcome) {
            slot.log.offer(&chain.author(&outcome), input, context, &outcome);
        }
        if has_shadow {
            slot.shadow.buffer.offer(&chain.identity, input, context, &outcome);
        }
        let fault = || outcome.fault.unwrap_or_else(|| Fault::new("no reason"));
        outcome.answer.ok_or_else(|| NoAnswerError(fault()))
    }

    /// Compiles the built-in policy now, if it has not been needed yet.
    pub fn warm(&self) -> Result<(), crate::sandbox::LoadError> {
        self.0.chain.load().builtin.code.module().map(drop)
    }

    /// What serves, and why the policy file does not, if it does not.
    pub fn status(&self) -> PolicyStatus {
        self.0.status()
    }

    /// Whether the built-in policy serves only because a file did not load, or kept faulting.
    pub fn has_failed_file(&self) -> bool {
        let control = self.0.control.lock();
        let in_force = control.manifest.override_.as_ref().map(|it| it.kind);
        self.is_builtin()
            && (control.file_error.is_some() || in_force == Some(OverrideKind::Faulting))
    }

    /// Whether the module that is meant to serve since the start is not compiled yet.
    pub fn is_starting(&self) -> bool {
        self.0.is_starting()
    }

    /// Whether a module that is to serve is being compiled.
    pub fn is_compiling(&self) -> bool {
        self.0.awaited().is_some()
    }

    /// Whether a policy folder is configured, and was missing or hung at the latest look.
    pub fn is_folder_missing(&self) -> bool {
        self.0.context.folder.is_unavailable()
    }

    /// Whether the host follows a store, and does not know yet what that publishes.
    pub fn is_store_unread(&self) -> bool {
        self.0.context.assignments.lock().is_none()
    }

    /// The settings that the serving module has, with those that were published with it.
    pub fn given_settings(&self) -> Pairs {
        self.0.chain.load().identity.settings.clone()
    }

    /// The policy as another host would have it: the module with this hash, and exactly these
    /// settings. None if this host lacks that module, or the settings are refused. It never changes.
    pub fn variant(&self, sha256: &str, pairs: &Pairs) -> Option<Self> {
        let chain = self.0.chain.load_full();
        let codes = chain.modules().chain([&chain.builtin]).map(|it| Arc::clone(&it.code));
        let mut codes = codes.chain(self.0.shadow.bundle().map(|bundle| bundle.code));
        let code = &codes.find(|code| code.digest.to_string() == sha256)?;
        let builtin = Generation::builtin(&self.settings().schema().settings(pairs).ok()?).ok()?;
        let serving = Generation::validate(code, &builtin.settings).ok()?;
        let chain = FallbackChain::new(0, serving, None, builtin);
        let slot = PolicySlot::new(&self.0.context, chain, Control::default());
        slot.awaits_file.store(false, Ordering::Release);
        Some(Self(Arc::new(slot)))
    }

    /// The warnings about its settings, each with the key that it concerns.
    pub fn notices(&self) -> Vec<Notice> {
        self.0.chain.load().notices()
    }

    /// Whether the built-in policy serves.
    pub fn is_builtin(&self) -> bool {
        self.0.chain.load().serving.code.source == Source::Builtin
    }

    /// The settings in force. They are in place before [`on_change`](Self::on_change) calls.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.context.settings.load_full()
    }

    /// Calls `listener` after each new generation and each change of any setting. It must return
    /// quickly.
    pub fn on_change(&self, listener: impl Fn() + Send + 'static) {
        self.0.listeners.lock().push(Box::new(listener));
    }
}

impl<D: Decision> Clone for Policy<D> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<D: Decision> std::fmt::Debug for Policy<D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Policy").field(&D::KIND).finish()
    }
}

impl<D: Decision> PolicySlot<D> {
    pub(super) fn new(
        context: &Arc<PolicyContext>,
        chain: FallbackChain<D>,
        control: Control<D>,
    ) -> Self {
        Self {
            context: Arc::clone(context),
            chain: ArcSwap::from_pointee(chain),
            control: Mutex::new(control),
            swap_lock: Mutex::default(),
            awaits_file: AtomicBool::new(true),
            log: DecisionBuffer::new(&context.log_signal),
            shadow: Shadow::new(&context.shadow_signal),
            faults: Mutex::new(Faults { status: FaultStatus::default(), log_rate: FAULT_LOG_RATE }),
            latency: CachePadded::default(),
            repeats: Mutex::default(),
            listeners: Mutex::default(),
        }
    }

    pub(super) fn is_starting(&self) -> bool {
        self.awaits_file.load(Ordering::Acquire) || self.chain.load().serving.is_pending
    }

    /// The module that will serve once it is compiled.
    pub(super) fn awaited(&self) -> Option<Arc<Code>> {
        let candidate = self.control.lock().candidate.clone().map(|bundle| bundle.code);
        let serving = &self.chain.load().serving;
        candidate.or_else(|| serving.is_expected().then(|| Arc::clone(&serving.code)))
    }

    pub(super) fn status(&self) -> PolicyStatus {
        let awaited = self.awaited();
        let faults = self.faults.lock().status.clone();
        let control = self.control.lock();
        let chain = self.chain.load_full();
        let manifest = control.manifest.clone();
        let file_error = control.file_error.clone();
        let unsaved = !control.saved.as_ref().is_some_and(PendingWrite::is_stored);
        drop(control);
        let faulting = manifest.override_.as_ref().filter(|it| it.kind == OverrideKind::Faulting);
        let fault = faults.last.as_ref().filter(|fault| {
            fault.generation == manifest.generation
                && clock::wall().duration_since(fault.at).as_mins() < 60
        });
        let shadow = self.shadow.status();
        let answering = chain.answering();
        let pending =
            chain.modules().find(|module| module.is_expected()).map(|module| &module.code);
        let path = self.context.folder.path(D::KIND, POLICY_FILE);
        let status = PolicyStatus {
            words: PolicyWords::default(),
            source: answering.code.source,
            sha256: answering.code.digest.to_string(),
            published: answering.own.is_some(),
            compiling: awaited.as_ref().or(pending).map(|code| code.digest.to_string()),
            generation: manifest.generation,
            last_error: file_error
                .or_else(|| refusal(&chain.serving.code))
                .or_else(|| Some(faulting?.reason.clone()))
                .or_else(|| Some(format!("a call failed: {}", fault?.message))),
            path: path.map(|path| path.display().to_string()),
            previous_sha256: manifest.previous.map(|digest| digest.to_string()),
            override_: manifest.override_,
            unsaved,
            faults,
            log_lines_dropped: chain.serving.code.log_lines_dropped(),
            warnings: chain.warnings(&self.context.settings.load()),
            shadow,
            history: manifest.history.into(),
            latency: self.latency.histogram(),
        };
        PolicyStatus { words: describe(&status), ..status }
    }

    pub(super) fn notify_listeners(&self) {
        self.listeners.lock().iter().for_each(|listener| listener());
    }

    #[cold]
    fn note_fault(&self, chain: &FallbackChain<D>, fault: &Fault) {
        let (now, generation) = (clock::now(), chain.identity.generation);
        let mut faults = self.faults.lock();
        faults.status.count += 1;
        faults.status.last =
            Some(RecentFault { at: clock::wall(), generation, message: fault.to_string() });
        if faults.log_rate.allows(now) {
            drop(faults);
            tracing::warn!(decision = D::KIND.name(), generation, "the policy faulted: {fault}");
        }
        if chain.serving.is_quarantined() {
            self.context.reload_signal.notify();
        }
    }

    #[inline]
    fn is_new(
        &self,
        chain: &FallbackChain<D>,
        input: &D::Input,
        context: &CallContext,
        outcome: &Outcome<D>,
    ) -> bool {
        let (Some(answer), None) = (&outcome.answer, outcome.failure()) else { return true };
        let Some(key) = D::dedup_key(input, answer) else { return true };
        let writers = context.requests.writers.iter();
        let key = writers.fold(key, |key, it| key.and((&it.name, discriminant(&it.verdict))));
        self.repeats.lock().is_new(chain.identity.generation, key)
    }
}

/// Why a module of the last run does not serve, if a limit of the compiler is the reason.
fn refusal(code: &Code) -> Option<String> {
    let (why, module) = (code.refusal.lock().clone()?, code.digest.short());
    Some(format!("module {module} served before, and its fallback answers now, because {why}"))
}

/// A policy that faults on every call must not flood the log. Status counts them all.
const FAULT_LOG_RATE: LogRateLimiter = LogRateLimiter::new(1, Duration::from_secs(10));

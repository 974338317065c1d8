//! How one chain follows another: a new file, new settings, a promotion or a rollback.

use std::convert::Infallible;
use std::sync::Arc;

use weir_base::settings::{Settings, SettingsError};
use weir_base::state::PendingWrite;
use weir_base::{clock, text};

use super::chain::FallbackChain;
use super::code::{Code, Source};
use super::file::FileState;
use super::folder::SHADOW_FILE;
use super::generation::{FAULT_WINDOW, Generation, MAX_FAULTS, ValidationError};
use super::manifest::PolicyManifest;
use super::slot::PolicySlot;
use super::status::{Override, OverrideKind};
use crate::decision::configure::Setting;
use crate::decision::{Decision, DecisionKind};
use crate::sandbox::Digest;

/// Puts a staged chain in service.
pub(super) type Pending<'a> = Box<dyn FnOnce() + 'a>;

/// Why a promotion or a rollback did not happen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RolloutError {
    /// There is no working shadow.
    #[error(
        "there is no working shadow to promote: put `{0}.shadow.wasm` in the policy folder, and \
         see `weir status`"
    )]
    NoShadow(DecisionKind),
    /// The shadow that has been compared is no longer the one in the file.
    #[error(
        "`{0}.shadow.wasm` has only just changed: check its results in `weir status`, then \
         promote it"
    )]
    ShadowChanged(DecisionKind),
    /// The built-in serves, and nothing served before it.
    #[error("the built-in `{0}` policy serves, and there is no earlier module to go back to")]
    NoPrevious(DecisionKind),
    /// The module failed validation.
    #[error("the module failed validation: {0}")]
    Invalid(String),
}

/// The next chain, without its generation number.
pub(super) struct NextChain<D: Decision> {
    pub(super) serving: Arc<Generation<D>>,
    pub(super) previous: Option<Arc<Generation<D>>>,
    pub(super) builtin: Arc<Generation<D>>,
    pub(super) reason: Reason,
}

/// Why a chain ends.
#[derive(Clone, PartialEq)]
pub(super) enum Reason {
    /// The file has this content now, or is gone.
    File(Option<Digest>),
    Settings,
    Override(OverrideKind),
    /// A pending module has been validated. The generation stays the same.
    Compiled,
    /// The pending module that was to serve cannot, for this reason.
    Unusable(String),
}

/// A chain that is ready to be installed.
struct Draft<D: Decision> {
    manifest: PolicyManifest,
    chain: FallbackChain<D>,
    reason: Reason,
}

impl<D: Decision> PolicySlot<D> {
    pub(super) fn serve_file(&self, code: &Arc<Code>) -> Result<(), ValidationError> {
        self.swap(|current| NextChain::validated(current, code, Reason::File(code.file_digest())))
    }

    pub(super) fn serve_builtin(&self) {
        let Ok(()) = self.swap::<Infallible>(|current| {
            Ok(NextChain::with_serving(current, Arc::clone(&current.builtin), Reason::File(None)))
        });
    }

    pub(super) fn promote(&self) -> Result<(), RolloutError> {
        if self.shadow.is_compiling() {
            return Err(RolloutError::ShadowChanged(D::KIND));
        }
        let code = self.shadow.code().ok_or(RolloutError::NoShadow(D::KIND))?;
        let found = self.context.folder.read(D::KIND, SHADOW_FILE);
        if !matches!(found, FileState::Present(content) if content.digest == code.digest) {
            return Err(RolloutError::ShadowChanged(D::KIND));
        }
        self.swap(|it| NextChain::validated(it, &code, Reason::Override(OverrideKind::Promoted)))
            .map_err(|error| RolloutError::Invalid(error.to_string()))
    }

    pub(super) fn revert(&self, kind: OverrideKind) -> Result<(), RolloutError> {
        self.swap(|current| {
            let previous = current.previous.clone().filter(|previous| !previous.is_quarantined());
            let still_due = kind != OverrideKind::Faulting || current.serving.is_quarantined();
            // An operator can accept the built-in that the host has fallen back on.
            let in_force = self.control.lock().manifest.override_.as_ref().map(|it| it.kind);
            let accepts =
                kind == OverrideKind::RolledBack && in_force == Some(OverrideKind::Faulting);
            let is_last = previous.is_none() && current.serving.code.source == Source::Builtin;
            if !still_due || (is_last && !accepts) {
                return Err(RolloutError::NoPrevious(D::KIND));
            }
            let builtin = Arc::clone(&current.builtin);
            let serving = previous.unwrap_or_else(|| Arc::clone(&builtin));
            Ok(NextChain { serving, previous: None, builtin, reason: Reason::Override(kind) })
        })
    }

    /// The caller holds `context.changes`. New settings never wait for a disk, since they may be
    /// the fix for a disk problem.
    pub(super) fn stage(&self, settings: &Arc<Settings>) -> Result<Pending<'_>, SettingsError> {
        let current = self.chain.load_full();
        let given: Arc<[Setting]> = Setting::list(settings, D::KIND).into();
        if given == current.serving.settings {
            return Ok(Box::new(|| self.notify_listeners()));
        }
        let into_settings_error = |error: ValidationError| error.into_settings_error::<D>(settings);
        let builtin = Generation::builtin(settings)?;
        let serving = match current.serving.code.source {
            Source::Builtin => Arc::clone(&builtin),
            Source::File => current.serving.with_settings(&given).map_err(into_settings_error)?,
        };
        // A module that no longer serves cannot veto a change. It only stops being a fallback.
        let previous = current.previous.as_ref().and_then(|it| it.with_settings(&given).ok());
        let draft = self.draft(NextChain { serving, previous, builtin, reason: Reason::Settings });
        Ok(Box::new(move || self.install(draft, None)))
    }

    /// Changes the module. Unless the state folder hangs, it is stored before it serves, so that no
    /// crash forgets one that status has shown. Validating and storing do not block a change of
    /// settings: if one comes, they start over.
    pub(super) fn swap<E>(
        &self,
        plan: impl Fn(&FallbackChain<D>) -> Result<NextChain<D>, E>,
    ) -> Result<(), E> {
        let _swapping = self.swap_lock.lock();
        loop {
            let current = self.chain.load_full();
            let draft = self.draft(plan(&current)?);
            let saved = self.save(&draft.manifest, &draft.chain);
            if draft.reason != Reason::Compiled {
                // The state folder reports a failure, and tries again.
                let _ = saved.wait();
            }
            let _changes = self.context.changes.lock();
            if Arc::ptr_eq(&current, &self.chain.load()) {
                self.install(draft, Some(saved));
                return Ok(());
            }
        }
    }

    fn draft(&self, next: NextChain<D>) -> Draft<D> {
        let NextChain { serving, previous, builtin, reason } = next;
        let (now, why) = (clock::wall(), self.explain(&reason));
        let control = self.control.lock();
        let (mut manifest, seen) = (control.manifest.clone(), control.file.seen().cloned());
        drop(control);
        let override_of = |kind| Some(Override { kind, since: now, reason: why.clone() });
        match &reason {
            Reason::File(digest) => (manifest.file, manifest.override_) = (digest.clone(), None),
            Reason::Override(kind) => {
                // An operator's choice also holds against a file that is compiling, or that only
                // the settings keep out of service.
                if *kind != OverrideKind::Faulting {
                    manifest.file = seen.or(manifest.file);
                }
                manifest.override_ = override_of(*kind);
            }
            Reason::Unusable(_) if manifest.override_.is_some() => {
                manifest.override_ = override_of(OverrideKind::Faulting);
            }
            Reason::Unusable(_) => manifest.file = None,
            Reason::Settings | Reason::Compiled => {}
        }
        let previous_code = previous.as_ref().map(|previous| &*previous.code);
        if reason == Reason::Compiled {
            manifest.previous = previous_code.and_then(Code::file_digest);
        } else {
            manifest.advance(&serving.code, previous_code, &why, now);
        }
        let chain = FallbackChain::new(manifest.generation, serving, previous, builtin);
        Draft { manifest, chain, reason }
    }

    /// The caller holds `context.changes`.
    fn install(&self, draft: Draft<D>, saved: Option<PendingWrite>) {
        let Draft { manifest, chain, reason } = draft;
        let (generation, sha256) = (manifest.generation, chain.identity.digest.short().to_owned());
        let why =
            manifest.history.front().map(|record| record.came_because.clone()).unwrap_or_default();
        {
            let mut control = self.control.lock();
            (control.manifest, control.saved) = (manifest, saved);
            match reason {
                Reason::File(_) => (control.file_error, control.candidate) = (None, None),
                Reason::Settings | Reason::Unusable(_) => control.file.retry_rejected(),
                Reason::Override(_) | Reason::Compiled => {}
            }
            control.retired.push(self.chain.swap(Arc::new(chain)));
        }
        self.notify_listeners();
        if reason != Reason::Compiled {
            let decision = D::KIND.name();
            tracing::info!(decision, generation, sha256, "a new generation serves: {why}");
        }
    }

    fn explain(&self, reason: &Reason) -> String {
        match reason {
            Reason::File(Some(_)) => "the policy file changed".into(),
            Reason::File(None) => "the policy file was removed".into(),
            Reason::Settings => "its settings changed".into(),
            Reason::Compiled => "its module was compiled".into(),
            Reason::Unusable(why) => why.clone(),
            Reason::Override(OverrideKind::Promoted) => "an operator promoted the shadow".into(),
            Reason::Override(OverrideKind::RolledBack) => "an operator rolled back".into(),
            Reason::Override(OverrideKind::Faulting) => format!(
                "module {} was rolled back after {MAX_FAULTS} faults within {}: {}",
                self.chain.load().identity.digest.short(),
                text::duration(FAULT_WINDOW),
                self.faults.lock().status.last.as_ref().map_or("", |fault| &fault.message),
            ),
        }
    }

    /// The caller holds `swap_lock`. It returns at once.
    pub(super) fn save(&self, manifest: &PolicyManifest, chain: &FallbackChain<D>) -> PendingWrite {
        let codes = chain.modules().map(|module| Arc::clone(&module.code));
        let files = codes.filter(|code| code.source == Source::File && !code.has_failed());
        manifest.store(&self.context.state, D::KIND, files.collect())
    }
}

impl<D: Decision> NextChain<D> {
    fn validated(
        current: &FallbackChain<D>,
        code: &Arc<Code>,
        reason: Reason,
    ) -> Result<Self, ValidationError> {
        let serving = Generation::validate(code, &current.serving.settings)?;
        Ok(Self::with_serving(current, serving, reason))
    }

    /// The module that serves now becomes the previous one, unless it is quarantined or the same.
    fn with_serving(
        current: &FallbackChain<D>,
        serving: Arc<Generation<D>>,
        reason: Reason,
    ) -> Self {
        let is_same =
            |other: &Generation<D>| other.code.file_digest() == serving.code.file_digest();
        let previous = if current.serving.is_quarantined() || is_same(&current.serving) {
            current.previous.clone().filter(|previous| !is_same(previous))
        } else {
            (current.serving.code.source == Source::File).then(|| Arc::clone(&current.serving))
        };
        Self { serving, previous, builtin: Arc::clone(&current.builtin), reason }
    }
}

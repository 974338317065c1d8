//! How one chain follows another: a new file, new settings, a promotion or a rollback.

use std::convert::Infallible;
use std::sync::Arc;

use weir_base::settings::{Settings, SettingsError};
use weir_base::{clock, text};

use super::chain::FallbackChain;
use super::code::{Code, Source};
use super::file::{FileState, SHADOW_FILE};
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
struct NextChain<D: Decision> {
    serving: Arc<Generation<D>>,
    previous: Option<Arc<Generation<D>>>,
    builtin: Arc<Generation<D>>,
}

/// Why a chain ends.
enum Reason {
    /// The file has this content now, or is gone.
    File(Option<Digest>),
    Settings,
    Override(OverrideKind),
}

impl<D: Decision> PolicySlot<D> {
    pub(super) fn serve_file(&self, bytes: Vec<u8>) -> Result<(), ValidationError> {
        let code = Code::compile(bytes)?;
        self.swap(&Reason::File(code.file_digest()), |current| NextChain::validated(current, &code))
    }

    pub(super) fn serve_builtin(&self) {
        let builtin = |current: &FallbackChain<D>| {
            Ok(NextChain::with_serving(current, Arc::clone(&current.builtin)))
        };
        let Ok(()) = self.swap::<Infallible>(&Reason::File(None), builtin);
    }

    pub(super) fn promote(&self) -> Result<(), RolloutError> {
        let code = self.shadow.code().ok_or(RolloutError::NoShadow(D::KIND))?;
        if !matches!(self.read_file(SHADOW_FILE), FileState::Present(bytes) if bytes == *code.bytes)
        {
            return Err(RolloutError::ShadowChanged(D::KIND));
        }
        self.swap(&Reason::Override(OverrideKind::Promoted), |current| {
            NextChain::validated(current, &code)
        })
        .map_err(|error| RolloutError::Invalid(error.to_string()))
    }

    pub(super) fn revert(&self, kind: OverrideKind) -> Result<(), RolloutError> {
        self.swap(&Reason::Override(kind), |current| {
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
            Ok(NextChain { serving, previous: None, builtin })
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
            Source::File => {
                Generation::validate(&current.serving.code, &given).map_err(into_settings_error)?
            }
        };
        // A module that no longer serves cannot veto a change. It only stops being a fallback.
        let previous = current.previous.as_ref();
        let previous =
            previous.and_then(|previous| Generation::validate(&previous.code, &given).ok());
        let (manifest, chain) =
            self.draft(NextChain { serving, previous, builtin }, &Reason::Settings);
        Ok(Box::new(move || self.install(manifest, chain, &Reason::Settings, false)))
    }

    /// Changes the module. It is stored before it serves, so that no crash forgets one that status
    /// has shown. Validating and storing do not block a change of settings: if one comes, they
    /// start over.
    fn swap<E>(
        &self,
        reason: &Reason,
        plan: impl Fn(&FallbackChain<D>) -> Result<NextChain<D>, E>,
    ) -> Result<(), E> {
        let _swapping = self.swap_lock.lock();
        loop {
            let current = self.chain.load_full();
            let (manifest, chain) = self.draft(plan(&current)?, reason);
            let saved = self.save(&manifest, &chain);
            let _changes = self.context.changes.lock();
            if Arc::ptr_eq(&current, &self.chain.load()) {
                self.install(manifest, chain, reason, saved);
                return Ok(());
            }
        }
    }

    fn draft(&self, next: NextChain<D>, reason: &Reason) -> (PolicyManifest, FallbackChain<D>) {
        let (now, why) = (clock::wall(), self.explain(reason));
        let control = self.control.lock();
        let (mut manifest, seen) = (control.manifest.clone(), control.file.seen().cloned());
        drop(control);
        match reason {
            Reason::File(digest) => (manifest.file, manifest.override_) = (digest.clone(), None),
            Reason::Override(kind) => {
                // An operator's choice also holds against a file that only the settings keep out of
                // service.
                if *kind != OverrideKind::Faulting {
                    manifest.file = seen.or(manifest.file);
                }
                manifest.override_ =
                    Some(Override { kind: *kind, since: now, reason: why.clone() });
            }
            Reason::Settings => {}
        }
        let previous = next.previous.as_ref().map(|previous| &*previous.code);
        manifest.advance(&next.serving.code, previous, &why, now);
        let chain =
            FallbackChain::new(manifest.generation, next.serving, next.previous, next.builtin);
        (manifest, chain)
    }

    /// The caller holds `context.changes`.
    fn install(
        &self,
        manifest: PolicyManifest,
        chain: FallbackChain<D>,
        reason: &Reason,
        saved: bool,
    ) {
        let (generation, sha256) = (manifest.generation, chain.identity.digest.short().to_owned());
        let why =
            manifest.history.front().map(|record| record.came_because.clone()).unwrap_or_default();
        {
            let mut control = self.control.lock();
            (control.manifest, control.unsaved) = (manifest, !saved);
            match reason {
                Reason::File(_) => control.file_error = None,
                Reason::Settings => control.file.retry_rejected(),
                Reason::Override(_) => {}
            }
            control.retired.push(self.chain.swap(Arc::new(chain)));
        }
        tracing::info!(
            decision = D::KIND.name(),
            generation,
            sha256,
            "a new generation serves: {why}"
        );
        self.notify_listeners();
    }

    fn explain(&self, reason: &Reason) -> String {
        match reason {
            Reason::File(Some(_)) => "the policy file changed".into(),
            Reason::File(None) => "the policy file was removed".into(),
            Reason::Settings => "its settings changed".into(),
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

    /// The caller holds `swap_lock`.
    pub(super) fn save(&self, manifest: &PolicyManifest, chain: &FallbackChain<D>) -> bool {
        let codes: Vec<_> =
            chain.previous.iter().chain([&chain.serving]).map(|member| &*member.code).collect();
        manifest.store(&self.context.state, D::KIND, &codes).is_ok()
    }
}

impl<D: Decision> NextChain<D> {
    fn validated(current: &FallbackChain<D>, code: &Arc<Code>) -> Result<Self, ValidationError> {
        Ok(Self::with_serving(current, Generation::validate(code, &current.serving.settings)?))
    }

    /// The module that serves now becomes the previous one, unless it is quarantined or the same.
    fn with_serving(current: &FallbackChain<D>, serving: Arc<Generation<D>>) -> Self {
        let is_same =
            |other: &Generation<D>| other.code.file_digest() == serving.code.file_digest();
        let previous = if current.serving.is_quarantined() || is_same(&current.serving) {
            current.previous.clone().filter(|previous| !is_same(previous))
        } else {
            (current.serving.code.source == Source::File).then(|| Arc::clone(&current.serving))
        };
        Self { serving, previous, builtin: Arc::clone(&current.builtin) }
    }
}

//! How one chain follows another: a new module, new settings, or an operator's choice.

use std::convert::Infallible;
use std::sync::Arc;

use weir_base::audit::{AuditEntry, Author, ChangeKind, ValueChange};
use weir_base::settings::{Settings, SettingsError};
use weir_base::state::PendingWrite;
use weir_base::{clock, text};

use super::chain::FallbackChain;
use super::code::Source;
use super::generation::{FAULT_WINDOW, Generation, MAX_FAULTS, ValidationError};
use super::manifest::PolicyManifest;
use super::published::{Bundle, describe_module};
use super::slot::PolicySlot;
use super::status::{Override, OverrideKind};
use crate::decision::Decision;
use crate::decision::configure::Setting;
use crate::sandbox::Digest;

/// Puts a staged chain in service.
pub(super) type Pending<'a> = Box<dyn FnOnce() + 'a>;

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
    /// The file or the store offers the module with this id now, or none.
    File(Option<Digest>),
    Settings,
    /// An operator has chosen the module, or with no kind has ended such a choice.
    Operator(Option<OverrideKind>, Author),
    /// The serving module kept faulting.
    Quarantined,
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
    pub(super) fn serve_file(&self, bundle: &Bundle) -> Result<(), ValidationError> {
        self.swap(|current| NextChain::validated(current, bundle, Reason::File(Some(bundle.id()))))
    }

    pub(super) fn serve_builtin(&self) {
        let Ok(()) = self.swap::<Infallible>(|current| {
            Ok(NextChain::with_serving(current, Arc::clone(&current.builtin), Reason::File(None)))
        });
    }

    pub(super) fn leave_quarantined(&self) {
        let _ = self.swap(|current| {
            let is_due = current.serving.is_quarantined();
            is_due.then(|| NextChain::reverted(current, Reason::Quarantined)).ok_or(())
        });
    }

    /// The caller holds `context.changes`. New settings never wait for a disk, since they may be
    /// the fix for a disk problem.
    pub(super) fn stage(&self, settings: &Arc<Settings>) -> Result<Pending<'_>, SettingsError> {
        let current = self.chain.load_full();
        let given: Arc<[Setting]> = Setting::list(settings, D::KIND).into();
        if given == current.builtin.settings {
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
        let now = clock::wall();
        let control = self.control.lock();
        let mut manifest = control.manifest.clone();
        let seen = control.file.seen().cloned();
        let is_removed = control.file.is_removed();
        drop(control);
        let why = self.explain(&reason, &serving);
        let override_of = |kind| Some(Override { kind, since: now, reason: why.clone() });
        match &reason {
            Reason::File(id) => (manifest.file, manifest.override_) = (id.clone(), None),
            Reason::Operator(Some(kind), _) => {
                // An operator's choice also holds against a file that is compiling, or that only
                // the settings keep out of service.
                manifest.file = seen.or(manifest.file).filter(|_| !is_removed);
                manifest.override_ = override_of(*kind);
            }
            Reason::Operator(None, _) => {
                (manifest.file, manifest.override_) = (serving.offer_id(), None);
            }
            Reason::Unusable(_) if manifest.override_.is_none() => manifest.file = None,
            Reason::Quarantined | Reason::Unusable(_) => {
                manifest.override_ = override_of(OverrideKind::Faulting);
            }
            Reason::Settings | Reason::Compiled => {}
        }
        manifest.set_previous(previous.as_ref().map(|previous| previous.bundle()).as_ref());
        if reason != Reason::Compiled {
            manifest.advance(&serving.bundle(), &why, now);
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
        self.record(&chain.serving, &reason, &why);
        {
            let mut control = self.control.lock();
            (control.manifest, control.saved) = (manifest, saved);
            match reason {
                Reason::File(_) => (control.file_error, control.candidate) = (None, None),
                Reason::Settings | Reason::Unusable(_) | Reason::Operator(None, _) => {
                    control.file.retry_rejected();
                }
                Reason::Operator(..) | Reason::Quarantined | Reason::Compiled => {}
            }
            control.retired.push(self.chain.swap(Arc::new(chain)));
        }
        self.notify_listeners();
        if reason != Reason::Compiled {
            let decision = D::KIND.name();
            tracing::info!(decision, generation, sha256, "a new generation serves: {why}");
        }
    }

    /// Adds a change of the serving module to the audit log.
    fn record(&self, serving: &Generation<D>, reason: &Reason, why: &str) {
        let author = match reason {
            Reason::Operator(_, author) => Some(author.clone()),
            Reason::File(_) if self.is_from_store(serving) => self.publisher(),
            Reason::File(_) => Some(Author::new("the policy folder")),
            _ => None,
        };
        let author = author.unwrap_or_else(|| Author::new("Weir").noting(Some(why)));
        let schema = self.context.settings.load().schema();
        let [old, new] = [&self.chain.load().serving, serving].map(|module| {
            let sha256 = module.code.file_digest().map(|digest| digest.to_string());
            Some(describe_module(sha256.as_deref(), module.own.as_deref(), schema))
        });
        let new = match reason {
            Reason::Operator(None, _) => Some("what the policy file or the store gives".to_owned()),
            _ => new,
        };
        let change = ValueChange::new(D::KIND.name(), old, new);
        let entry = AuditEntry::new(ChangeKind::Policy, &author, change, clock::wall());
        self.context.audit.record(entry);
    }

    /// Whether it is the store, and not the policy folder, that brings `next` into service.
    fn is_from_store(&self, next: &Generation<D>) -> bool {
        match next.code.source {
            Source::File => next.own.is_some(),
            Source::Builtin => self.chain.load().serving.own.is_some(),
        }
    }

    fn explain(&self, reason: &Reason, next: &Generation<D>) -> String {
        match reason {
            Reason::File(_) if self.is_from_store(next) => "the published module changed".into(),
            Reason::File(Some(_)) => "the policy file changed".into(),
            Reason::File(None) => "the policy file was removed".into(),
            Reason::Settings => "its settings changed".into(),
            Reason::Compiled => "its module was compiled".into(),
            Reason::Unusable(why) => why.clone(),
            Reason::Operator(Some(OverrideKind::Promoted), _) => {
                "an operator promoted the shadow".into()
            }
            Reason::Operator(Some(_), _) => "an operator rolled back".into(),
            Reason::Operator(None, _) => "an operator ended a promotion or a rollback".into(),
            Reason::Quarantined => format!(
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
    pub(super) fn validated(
        current: &FallbackChain<D>,
        bundle: &Bundle,
        reason: Reason,
    ) -> Result<Self, ValidationError> {
        let serving = Generation::validate_bundle(bundle, &current.builtin.settings)?;
        Ok(Self::with_serving(current, serving, reason))
    }

    /// The previous module serves, or else the built-in. What served is forgotten.
    pub(super) fn reverted(current: &FallbackChain<D>, reason: Reason) -> Self {
        let previous = current.previous.clone().filter(|previous| !previous.is_quarantined());
        let builtin = Arc::clone(&current.builtin);
        let serving = previous.unwrap_or_else(|| Arc::clone(&builtin));
        Self { serving, previous: None, builtin, reason }
    }

    /// The module that serves now becomes the previous one, unless it is quarantined or the same,
    /// or the store has taken it back.
    fn with_serving(
        current: &FallbackChain<D>,
        serving: Arc<Generation<D>>,
        reason: Reason,
    ) -> Self {
        let is_same =
            |other: &Generation<D>| other.code.file_digest() == serving.code.file_digest();
        let goes_back = serving.code.source == Source::Builtin
            || current.previous.as_deref().is_some_and(is_same);
        let is_taken_back = current.serving.own.is_some() && goes_back;
        let previous =
            if current.serving.is_quarantined() || is_same(&current.serving) || is_taken_back {
                current.previous.clone().filter(|previous| !is_same(previous))
            } else {
                (current.serving.code.source == Source::File).then(|| Arc::clone(&current.serving))
            };
        Self { serving, previous, builtin: Arc::clone(&current.builtin), reason }
    }
}

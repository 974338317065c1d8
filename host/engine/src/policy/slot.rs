//! One decision's place in the host: the serving path.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use weir_base::clock;
use weir_base::log_rate::LogRateLimiter;
use weir_base::settings::Settings;

use super::book::Book;
use super::context::Shared;
use super::file::{Look, POLICY_FILE, Tracker};
use super::lineup::{Lineup, Outcome};
use super::repeats::Repeats;
use super::shadow::Shadow;
use super::status::{FaultStatus, OverrideKind, PolicyStatus, PolicyWords, RecentFault, Source};
use super::tap::Tap;
use crate::decision::Decision;
use crate::decision::configure::Notice;
use crate::sandbox::Fault;

/// Asks whichever policy serves a decision at the moment.
pub struct Policy<D: Decision>(Arc<Slot<D>>);

/// No policy could answer, and the guard must do what the design says for that case.
#[derive(Debug, thiserror::Error)]
#[error("the policy could not answer: {0}")]
pub struct NoAnswerError(Box<Fault>);

pub(super) struct Slot<D: Decision> {
    pub(super) shared: Arc<Shared>,
    pub(super) lineup: ArcSwap<Lineup<D>>,
    pub(super) control: Mutex<Control<D>>,
    /// Held by whoever changes the module or writes the book, and taken before the lock on changes.
    pub(super) turn: Mutex<()>,
    pub(super) log: Tap<D>,
    pub(super) shadow: Shadow<D>,
    pub(super) faults: Mutex<Faults>,
    repeats: Mutex<Repeats>,
    listeners: Mutex<Vec<Box<dyn Fn() + Send>>>,
}

/// What a slot keeps beside its lineup. It is locked only briefly, so status never waits.
pub(super) struct Control<D: Decision> {
    pub(super) book: Book,
    /// Whether the state folder lags behind the book.
    pub(super) unsaved: bool,
    pub(super) file: Tracker,
    /// Why the policy file is not in service.
    pub(super) file_error: Option<String>,
    pub(super) folder_missing: bool,
    /// Held until no caller has them, so that no decision pays for freeing a module.
    pub(super) retired: Vec<Arc<Lineup<D>>>,
}

pub(super) struct Faults {
    pub(super) status: FaultStatus,
    log_rate: LogRateLimiter,
}

impl<D: Decision> Policy<D> {
    pub(super) fn new(slot: Arc<Slot<D>>) -> Self {
        Self(slot)
    }

    /// Follows a deferral to the built-in policy, and a fault as far as [`Decision::ON_FAULT`] says.
    /// An answer has passed [`Decision::check`].
    #[inline]
    pub fn decide(&self, input: &D::Input) -> Result<D::Answer, NoAnswerError> {
        let slot = &*self.0;
        let lineup = slot.lineup.load();
        let outcome = lineup.decide(input);
        if let Some(fault) = &outcome.fault {
            slot.note_fault(&lineup, fault);
        }
        if slot.log.is_open() && slot.is_news(&lineup, input, &outcome) {
            slot.log.offer(&lineup.author(&outcome), input, &outcome);
        }
        if slot.shadow.tap.is_open() {
            slot.shadow.tap.offer(&lineup.identity, input, &outcome);
        }
        outcome.answer.ok_or_else(|| {
            NoAnswerError(outcome.fault.unwrap_or_else(|| Box::new(Fault::new("no reason"))))
        })
    }

    /// Compiles the built-in policy now, if it has not been needed yet.
    pub fn warm(&self) -> Result<(), crate::sandbox::LoadError> {
        self.0.lineup.load().builtin.code.module().map(drop)
    }

    /// What serves, and why the policy file does not, if it does not.
    pub fn status(&self) -> PolicyStatus {
        self.0.status()
    }

    /// Whether the built-in policy serves only because a file did not load, or kept faulting.
    pub fn has_failed_file(&self) -> bool {
        let control = self.0.control.lock();
        let in_force = control.book.override_.as_ref().map(|it| it.kind);
        self.is_builtin()
            && (control.file_error.is_some() || in_force == Some(OverrideKind::Faulting))
    }

    /// The warnings about its settings, each with the key that it concerns.
    pub fn notices(&self) -> Vec<Notice> {
        self.0.lineup.load().notices()
    }

    pub fn is_builtin(&self) -> bool {
        self.0.lineup.load().serving.code.source == Source::Builtin
    }

    /// The settings in force. They are in place before [`on_change`](Self::on_change) calls.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.shared.settings.load_full()
    }

    /// Calls `listener` after each new generation and each change of any setting. It must return quickly.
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

impl<D: Decision> Slot<D> {
    pub(super) fn new(shared: &Arc<Shared>, lineup: Lineup<D>, control: Control<D>) -> Self {
        Self {
            shared: Arc::clone(shared),
            lineup: ArcSwap::from_pointee(lineup),
            control: Mutex::new(control),
            turn: Mutex::default(),
            log: Tap::new(&shared.log_bell),
            shadow: Shadow::new(&shared.shadow_bell),
            faults: Mutex::new(Faults { status: FaultStatus::default(), log_rate: FAULT_LOG_RATE }),
            repeats: Mutex::default(),
            listeners: Mutex::default(),
        }
    }

    pub(super) fn status(&self) -> PolicyStatus {
        let faults = self.faults.lock().status.clone();
        let (lineup, book, file_error, unsaved) = {
            let control = self.control.lock();
            (
                self.lineup.load_full(),
                control.book.clone(),
                control.file_error.clone(),
                control.unsaved,
            )
        };
        let benched = book
            .override_
            .as_ref()
            .filter(|o| o.kind == OverrideKind::Faulting)
            .map(|o| o.reason.clone());
        let fault = faults.last.as_ref().filter(|fault| {
            fault.generation == book.generation
                && clock::wall().duration_since(fault.at).as_mins() < 60
        });
        let shadow = self.shadow.status();
        PolicyStatus {
            words: PolicyWords::new(book.override_.as_ref(), &faults, shadow.as_ref()),
            source: lineup.serving.code.source,
            sha256: lineup.identity.digest.to_string(),
            generation: book.generation,
            last_error: file_error
                .or(benched)
                .or_else(|| Some(format!("a call failed: {}", fault?.message))),
            path: self.path(POLICY_FILE).map(|path| path.display().to_string()),
            previous_sha256: book.previous.map(|digest| digest.to_string()),
            override_: book.override_,
            unsaved,
            faults,
            log_lines_dropped: lineup.serving.code.log_lines_dropped(),
            warnings: lineup.warnings(&self.shared.settings.load()),
            shadow,
            history: book.history.into(),
        }
    }

    pub(super) fn path(&self, suffix: &str) -> Option<PathBuf> {
        Some(self.shared.dir.as_ref()?.join(format!("{}{suffix}", D::KIND)))
    }

    pub(super) fn look(&self, suffix: &str) -> Look {
        self.path(suffix).map_or(Look::Absent, |path| Look::at(&path))
    }

    pub(super) fn tell_listeners(&self) {
        self.listeners.lock().iter().for_each(|listener| listener());
    }

    #[cold]
    fn note_fault(&self, lineup: &Lineup<D>, fault: &Fault) {
        let (now, generation) = (clock::now(), lineup.identity.generation);
        let mut faults = self.faults.lock();
        faults.status.count += 1;
        faults.status.last =
            Some(RecentFault { at: clock::wall(), generation, message: fault.to_string() });
        if faults.log_rate.allows(now) {
            drop(faults);
            tracing::warn!(decision = D::KIND.name(), generation, "the policy faulted: {fault}");
        }
        if lineup.serving.is_benched() {
            self.shared.reload_bell.ring();
        }
    }

    #[inline]
    fn is_news(&self, lineup: &Lineup<D>, input: &D::Input, outcome: &Outcome<D>) -> bool {
        let (Some(answer), None) = (&outcome.answer, &outcome.fault) else { return true };
        D::gist(input, answer)
            .is_none_or(|gist| self.repeats.lock().is_news(lineup.identity.generation, gist))
    }
}

/// A policy that faults on every call must not flood the log. Status counts them all.
const FAULT_LOG_RATE: LogRateLimiter = LogRateLimiter::new(1, Duration::from_secs(10));

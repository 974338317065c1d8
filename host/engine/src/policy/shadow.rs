//! A candidate that gets the live inputs on a thread of its own, and is only compared.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use weir_base::worker::Signal;
use weir_base::{clock, text};

use super::buffer::{DRAIN_PAUSE, DecisionBuffer};
use super::chain::FallbackChain;
use super::code::Code;
use super::compare::Effect;
use super::compiler::{Compiler, Urgency};
use super::file::{FileState, Step, Tracker};
use super::folder::SHADOW_FILE;
use super::generation::{Generation, Reply, ValidationError};
use super::published::Bundle;
use super::status::{Disagreement, ShadowStatus, abridged};
use crate::decision::Decision;
use crate::decision::configure::Setting;
use crate::sandbox::Digest;

pub(super) struct Shadow<D: Decision> {
    pub(super) buffer: DecisionBuffer<D>,
    state: Mutex<State<D>>,
}

struct State<D: Decision> {
    file: Tracker,
    /// The file's new content, while it is compiled.
    compiling: Option<Bundle>,
    /// The file's last content that compiled, and the settings that it was last validated with.
    bundle: Option<(Bundle, Arc<[Setting]>)>,
    /// The candidate. It defers to a built-in of its own, so that it never holds an instance that a
    /// caller needs.
    runner: Option<Arc<FallbackChain<D>>>,
    status: Option<ShadowStatus>,
}

impl<D: Decision> Shadow<D> {
    pub(super) fn new(signal: &Arc<Signal>) -> Self {
        let state = State {
            file: Tracker::default(),
            compiling: None,
            bundle: None,
            runner: None,
            status: None,
        };
        Self { buffer: DecisionBuffer::new(signal), state: Mutex::new(state) }
    }

    /// Keeps up with the shadow's file and with the serving settings.
    pub(super) fn follow(
        &self,
        found: FileState,
        published: FileState,
        settings: &Arc<[Setting]>,
        compiler: &Compiler,
        now: Instant,
    ) {
        let mut state = self.state.lock();
        let known = state.bundle.clone();
        let accepted = known.as_ref().map(|(bundle, _)| bundle.id());
        let step = state.file.observe(found, published, accepted.as_ref(), now);
        if matches!(step, Step::Load(_)) {
            // Its counts must never be read as those of the new content.
            state.status = Some(ShadowStatus::of_compiling());
            state.runner = None;
        }
        drop(state);
        match (step, known) {
            (Step::Load(content), _) => {
                let bundle = compiler.submit_content(content, Urgency::Background);
                self.stop_runner(Some(ShadowStatus::of_compiling()));
                self.state.lock().compiling = Some(bundle);
            }
            (Step::Report(why), _) => self.refuse(&why),
            (Step::Removed, _) | (Step::Settled, None) => self.stop_runner(None),
            (_, Some((bundle, validated_with))) if validated_with != *settings => {
                self.start_runner(bundle, settings)
            }
            (Step::Stay | Step::Settled, _) => {}
        }
    }

    pub(super) fn start_if_compiled(&self, settings: &Arc<[Setting]>) {
        let compiled = self.state.lock().compiling.take_if(|it| !it.code.is_compiling());
        if let Some(bundle) = compiled {
            match bundle.code.module() {
                Ok(_) => self.start_runner(bundle, settings),
                Err(error) => self.refuse(&error.to_string()),
            }
        }
    }

    pub(super) fn has_file(&self) -> bool {
        self.state.lock().file.has_file()
    }

    /// Its status, if the content with this id is running or has been refused.
    pub(super) fn status_of(&self, id: &Digest) -> Option<ShadowStatus> {
        let state = self.state.lock();
        state.status.clone().filter(|status| !status.compiling && state.file.seen() == Some(id))
    }

    pub(super) fn retry_rejected(&self) {
        self.state.lock().file.retry_rejected();
    }

    pub(super) fn is_compiling(&self) -> bool {
        self.state.lock().status.as_ref().is_some_and(|status| status.compiling)
    }

    fn start_runner(&self, bundle: Bundle, settings: &Arc<[Setting]>) {
        let validated = Generation::validate_bundle(&bundle, settings);
        let builtin = Arc::new(Generation::unvalidated(&Code::builtin(D::KIND), settings));
        let last_error = validated.as_ref().err().map(ValidationError::to_string);
        let mut state = self.state.lock();
        state.status = Some(ShadowStatus::new(Some(bundle.code.digest.to_string()), last_error));
        state.runner = validated
            .ok()
            .map(|candidate| Arc::new(FallbackChain::new(0, candidate, None, builtin)));
        state.bundle = Some((bundle, Arc::clone(settings)));
        self.buffer.set_open(state.runner.is_some());
    }

    fn refuse(&self, why: &str) {
        let error = if self.has_file() {
            format!("`{}{SHADOW_FILE}` is not running: {why}", D::KIND)
        } else {
            format!("the published shadow is not running: {why}")
        };
        self.stop_runner(Some(ShadowStatus::new(None, Some(text::printable(&error, 2048)))));
    }

    /// Unlike a serving policy, a shadow stops as soon as its file changes: `promote` must never put
    /// in service a module other than the one in the file.
    fn stop_runner(&self, status: Option<ShadowStatus>) {
        self.buffer.set_open(false);
        let mut state = self.state.lock();
        (state.compiling, state.bundle, state.runner, state.status) = (None, None, None, status);
    }

    pub(super) fn bundle(&self) -> Option<Bundle> {
        self.state.lock().runner.as_ref().map(|runner| runner.serving.bundle())
    }

    pub(super) fn status(&self) -> Option<ShadowStatus> {
        self.state.lock().status.clone()
    }

    /// Asks the candidate what the serving policy was asked.
    pub(super) fn compare(&self) {
        let (decisions, mut skipped) = self.buffer.drain();
        let Some(runner) = self.state.lock().runner.clone() else { return };
        let deadline = clock::now() + DRAIN_PAUSE;
        for live in decisions {
            // Just after a change the settings differ for a moment, which is no real disagreement.
            if clock::now() > deadline || runner.identity.given != live.identity.given {
                skipped += 1;
                continue;
            }
            let served = live.context.unwrap_or_default();
            let mut context = served.unused();
            let answer = match runner.decide_without_fallback(&live.input, &mut context) {
                Ok(Reply { answer, overrun: None }) => answer,
                Err(fault) | Ok(Reply { overrun: Some(fault), .. }) => {
                    self.tally(&runner, |status| status.note_fault(&fault));
                    continue;
                }
            };
            let serving = Effect::<D> { answer: live.answer.as_ref(), requests: &served.requests };
            let shadow = Effect { answer: answer.as_ref(), requests: &context.requests };
            self.tally(&runner, |status| {
                if shadow.agrees_with(&serving) {
                    status.agreed += 1;
                } else {
                    status.note_disagreement(Disagreement {
                        at: live.at,
                        input: abridged(&live.input),
                        read: abridged(&context.read),
                        serving: serving.to_json(),
                        shadow: shadow.to_json(),
                    });
                }
            });
        }
        self.tally(&runner, |status| status.skipped += skipped);
    }

    /// Counts nothing for a candidate that has been replaced meanwhile.
    fn tally(&self, runner: &Arc<FallbackChain<D>>, count: impl FnOnce(&mut ShadowStatus)) {
        let mut state = self.state.lock();
        let is_current = state.runner.as_ref().is_some_and(|current| Arc::ptr_eq(current, runner));
        if is_current && let Some(status) = &mut state.status {
            count(status);
        }
    }
}

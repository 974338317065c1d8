//! A candidate that gets the live inputs on a thread of its own, and is only compared.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use weir_base::worker::Signal;
use weir_base::{clock, text};

use super::buffer::{BufferedDecision, DRAIN_PAUSE, DecisionBuffer};
use super::code::Code;
use super::file::{FileState, Step, Tracker};
use super::generation::{Generation, ValidationError};
use super::status::{Disagreement, ShadowStatus};
use crate::decision::Decision;
use crate::decision::configure::Setting;
use crate::sandbox::Fault;

pub(super) struct Shadow<D: Decision> {
    pub(super) buffer: DecisionBuffer<D>,
    state: Mutex<State<D>>,
}

struct State<D: Decision> {
    file: Tracker,
    /// The file's last content that compiled, and the settings that it was last vetted with.
    code: Option<(Arc<Code>, Arc<[Setting]>)>,
    runner: Option<Arc<ShadowRunner<D>>>,
    status: Option<ShadowStatus>,
}

/// It has a built-in of its own to defer to, so that it never holds an instance that a caller needs.
struct ShadowRunner<D: Decision> {
    candidate: Arc<Generation<D>>,
    builtin: Generation<D>,
}

impl<D: Decision> Shadow<D> {
    pub(super) fn new(signal: &Arc<Signal>) -> Self {
        let state = State { file: Tracker::default(), code: None, runner: None, status: None };
        Self { buffer: DecisionBuffer::new(signal), state: Mutex::new(state) }
    }

    /// Keeps up with the shadow's file and with the serving settings.
    pub(super) fn follow(&self, found: FileState, settings: &Arc<[Setting]>, now: Instant) {
        let known = self.state.lock().code.clone();
        let step = self.state.lock().file.observe(
            found,
            known.as_ref().map(|(code, _)| &code.digest),
            now,
        );
        match (step, known) {
            (Step::Load(bytes), _) => match Code::compile(bytes) {
                Ok(code) => self.start_runner(code, settings),
                Err(error) => self.stop_runner(Some(error.to_string())),
            },
            (Step::Report(why), _) => self.stop_runner(Some(why)),
            (Step::Removed, _) | (Step::Settled, None) => self.stop_runner(None),
            (_, Some((code, validated_with))) if validated_with != *settings => {
                self.start_runner(code, settings)
            }
            (Step::Stay | Step::Settled, _) => {}
        }
    }

    fn start_runner(&self, code: Arc<Code>, settings: &Arc<[Setting]>) {
        let validated = Generation::validate(&code, settings);
        let builtin = Generation::unvalidated(&Code::builtin(D::KIND), settings);
        let last_error = validated.as_ref().err().map(ValidationError::to_string);
        let mut state = self.state.lock();
        state.status = Some(ShadowStatus::new(Some(code.digest.to_string()), last_error));
        state.runner =
            validated.ok().map(|candidate| Arc::new(ShadowRunner { candidate, builtin }));
        state.code = Some((code, Arc::clone(settings)));
        self.buffer.set_open(state.runner.is_some());
    }

    /// Unlike a serving policy, a shadow whose file is broken stops: `promote` must never put in
    /// service a module other than the one in the file.
    fn stop_runner(&self, error: Option<String>) {
        self.buffer.set_open(false);
        let mut state = self.state.lock();
        (state.code, state.runner) = (None, None);
        state.status =
            error.map(|error| ShadowStatus::new(None, Some(text::printable(&error, 2048))));
    }

    pub(super) fn code(&self) -> Option<Arc<Code>> {
        self.state.lock().runner.as_ref().map(|runner| Arc::clone(&runner.candidate.code))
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
            if clock::now() > deadline || !runner.has_settings_of(&live) {
                skipped += 1;
                continue;
            }
            let answer = runner.answer(&live.input);
            self.tally(&runner, |status| match answer {
                Err(fault) => status.note_fault(&fault),
                Ok(answer) if agree::<D>(answer.as_ref(), live.answer.as_ref()) => {
                    status.agreed += 1
                }
                Ok(answer) => status.note_disagreement(Disagreement::new(
                    live.at,
                    &live.input,
                    &live.answer,
                    &answer,
                )),
            });
        }
        self.tally(&runner, |status| status.skipped += skipped);
    }

    /// Counts nothing for a candidate that has been replaced meanwhile.
    fn tally(&self, runner: &Arc<ShadowRunner<D>>, count: impl FnOnce(&mut ShadowStatus)) {
        let State { runner: present, status, .. } = &mut *self.state.lock();
        if let Some(status) =
            status.as_mut().filter(|_| present.as_ref().is_some_and(|p| Arc::ptr_eq(p, runner)))
        {
            count(status);
        }
    }
}

impl<D: Decision> ShadowRunner<D> {
    fn answer(&self, input: &D::Input) -> Result<Option<D::Answer>, Fault> {
        self.candidate
            .call(input)?
            .map_or_else(|| self.builtin.call(input), |answer| Ok(Some(answer)))
    }

    /// Just after a change the two differ for a moment, and would disagree for that reason alone.
    fn has_settings_of(&self, live: &BufferedDecision<D>) -> bool {
        let (own, theirs) = (&self.candidate.settings, &live.identity.settings);
        own.len() == theirs.len()
            && own.iter().all(|setting| theirs.get(&setting.key) == Some(&setting.text))
    }
}

/// Two policies that both have no answer agree.
pub(super) fn agree<D: Decision>(one: Option<&D::Answer>, other: Option<&D::Answer>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => D::agree(one, other),
        (one, other) => one.is_none() && other.is_none(),
    }
}

//! Compiles the modules of a host one at a time, on a thread that nothing waits for.
//!
//! The most urgent goes first: a module that is to serve before a shadow or a previous one, and a
//! small one before a large one. In a child process, a module gives way to a more urgent one, and is
//! abandoned once nobody holds its [`Code`]. So no file can hold up the swap that would replace it.

mod child;
mod limits;
mod refused;

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use weir_base::settings::Settings;
use weir_base::state::StateDir;
use weir_base::worker::{Signal, Woken, Worker};

use self::child::Failure;
pub use self::child::{is_compiler_isolated, isolate_compiler};
use self::limits::Limits;
use self::refused::RefusedModules;
use super::code::{Code, Content};
use super::published::Bundle;
use crate::sandbox::{LoadError, Module};

pub(super) struct Compiler {
    shared: Arc<CompilerState>,
    worker: Worker,
}

struct CompilerState {
    /// Every module that is held somewhere, compiled or not.
    jobs: Mutex<Vec<Job>>,
    limits: Mutex<Limits>,
    /// Why the latest try could not be made.
    problem: Mutex<Option<String>>,
    on_progress: Arc<Signal>,
}

struct Job {
    code: Weak<Code>,
    urgency: Urgency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    ToServe,
    Background,
}

impl Compiler {
    /// `on_progress` is notified whenever a module is done, or cannot be started.
    pub(super) fn start(
        settings: &Settings,
        state: &StateDir,
        on_progress: Arc<Signal>,
    ) -> io::Result<Self> {
        let shared = Arc::new(CompilerState {
            jobs: Mutex::default(),
            limits: Mutex::new(Limits::of(settings)),
            problem: Mutex::default(),
            on_progress,
        });
        let (compiling, mut refused) = (Arc::clone(&shared), RefusedModules::load(state));
        let work = move |signal: &Signal| compiling.run(&mut refused, signal);
        Ok(Self { shared, worker: Worker::spawn("weir-compile", Arc::default(), work)?.detached() })
    }

    /// Returns at once, with the same module if the host already has it.
    pub(super) fn submit(&self, code: Arc<Code>, urgency: Urgency) -> Arc<Code> {
        let mut jobs = self.shared.jobs.lock();
        jobs.retain(|job| job.code.strong_count() > 0);
        for job in &mut *jobs {
            let known =
                job.code.upgrade().filter(|it| it.digest == code.digest && !it.has_failed());
            if let Some(known) = known {
                job.urgency = job.urgency.min(urgency);
                return known;
            }
        }
        jobs.push(Job { code: Arc::downgrade(&code), urgency });
        self.worker.notify();
        code
    }

    pub(super) fn submit_content(&self, content: Content, urgency: Urgency) -> Bundle {
        let own = content.own.clone();
        Bundle { code: self.submit(Code::file(content), urgency), own }
    }

    /// Says whether the limits have changed. If so, the refused modules get another try.
    pub(super) fn configure(&self, settings: &Settings) -> bool {
        let limits = Limits::of(settings);
        if std::mem::replace(&mut *self.shared.limits.lock(), limits) == limits {
            return false;
        }
        for code in self.shared.jobs.lock().iter().filter_map(|job| job.code.upgrade()) {
            *code.refusal.lock() = None;
        }
        self.worker.notify();
        true
    }

    /// Why nothing can be compiled at the moment.
    pub(super) fn problem(&self) -> Option<String> {
        self.shared.problem.lock().clone()
    }
}

/// Compiles a module outside any host, within the same limits.
pub(super) fn compile_now(bytes: &[u8], settings: &Settings) -> Result<Module, LoadError> {
    let compiled =
        child::compile(bytes, child::allowance(Limits::of(settings)), Urgency::ToServe, || true);
    compiled.map_err(|failure| LoadError::Reported(failure.to_string()))
}

impl CompilerState {
    fn run(&self, refused: &mut RefusedModules, signal: &Signal) {
        while signal.wait(Duration::MAX) != Woken::Stopping {
            while let Some((code, urgency)) = self.most_urgent().filter(|_| !signal.is_stopping()) {
                let problem = self.compile(code, urgency, refused, signal).err();
                let pause = if problem.is_some() { RETRY } else { Duration::ZERO };
                *self.problem.lock() = problem;
                self.on_progress.notify();
                signal.pause(pause);
            }
            *self.problem.lock() = None;
        }
    }

    fn most_urgent(&self) -> Option<(Arc<Code>, Urgency)> {
        let jobs = self.jobs.lock();
        let held = jobs.iter().filter_map(|job| Some((job.code.upgrade()?, job.urgency)));
        let waiting = held.filter(|(code, _)| code.is_compiling());
        waiting.min_by_key(|(code, urgency)| (*urgency, code.bytes.len()))
    }

    /// An error is no fault of the module's, which stays in the queue.
    fn compile(
        &self,
        code: Arc<Code>,
        urgency: Urgency,
        refused: &mut RefusedModules,
        signal: &Signal,
    ) -> Result<(), String> {
        let limits = *self.limits.lock();
        let allowance = child::allowance(limits);
        // This thread must not be what keeps the module wanted.
        let (bytes, digest, job) = (code.bytes.clone(), code.digest.clone(), Arc::downgrade(&code));
        drop(code);
        let is_next = || self.most_urgent().is_some_and(|(next, _)| next.digest == digest);
        let is_wanted = || !signal.is_stopping() && *self.limits.lock() == limits && is_next();
        let compiled = match refused.reason(&digest, allowance) {
            Some(why) => Err(Failure::OverLimit(why)),
            None => child::compile(&bytes, allowance, urgency, is_wanted),
        };
        let Some(code) = job.upgrade() else { return Ok(()) };
        match compiled {
            Ok(module) => code.finish(Ok(module)),
            Err(Failure::Invalid(error)) => code.finish(Err(error)),
            Err(Failure::Abandoned) => {}
            Err(failure @ Failure::Interrupted(_)) => return Err(failure.to_string()),
            Err(failure @ (Failure::OverLimit(_) | Failure::Killed)) => {
                if let Failure::OverLimit(why) = &failure {
                    refused.add(digest, allowance, why);
                }
                let current = self.limits.lock();
                *code.refusal.lock() = (*current == limits).then(|| failure.to_string());
            }
        }
        Ok(())
    }
}

const RETRY: Duration = Duration::from_secs(2);

//! A background thread that sleeps until it is needed, and is stopped by being dropped.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::supervisor;

/// Wakes a [`Worker`]. Notifications that come while it works count as one.
#[derive(Debug, Default)]
pub struct Signal {
    state: Mutex<SignalState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct SignalState {
    notified: bool,
    stopping: bool,
    finished: bool,
}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Woken {
    Notified,
    TimedOut,
    Stopping,
}

impl Signal {
    /// Ends the current wait, or else the next one.
    pub fn notify(&self) {
        self.update(|state| state.notified = true);
    }

    /// Waits for a notification or a stop. `Duration::MAX` means no timeout.
    pub fn wait(&self, timeout: Duration) -> Woken {
        let mut state = self.state.lock();
        let is_idle = |state: &mut SignalState| !state.notified && !state.stopping;
        self.changed.wait_while_for(&mut state, is_idle, timeout);
        match (state.stopping, std::mem::take(&mut state.notified)) {
            (true, _) => Woken::Stopping,
            (false, true) => Woken::Notified,
            (false, false) => Woken::TimedOut,
        }
    }

    /// Sleeps for `duration`, or until a stop. Notifications stay pending.
    pub fn pause(&self, duration: Duration) {
        self.changed.wait_while_for(&mut self.state.lock(), |state| !state.stopping, duration);
    }

    /// Whether the worker has been told to stop.
    pub fn is_stopping(&self) -> bool {
        self.state.lock().stopping
    }

    fn update(&self, change: impl FnOnce(&mut SignalState)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }
}

/// Owns a thread.
#[derive(Debug)]
pub struct Worker {
    signal: Arc<Signal>,
    time_limit: Duration,
}

impl Worker {
    /// `work` must return once the signal gives [`Woken::Stopping`]. After a panic it is called
    /// again, with the signal notified.
    pub fn spawn(
        name: &'static str,
        signal: Arc<Signal>,
        mut work: impl FnMut(&Signal) + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::clone(&signal);
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            while let Err(pause) = supervisor::run_once(name, || work(&shared))
                && !shared.is_stopping()
            {
                shared.pause(pause);
                shared.notify();
            }
            // What the work holds may be a file lock, which the next host needs.
            drop(work);
            shared.update(|state| state.finished = true);
        })?;
        Ok(Self { signal, time_limit: Duration::from_secs(2) })
    }

    /// Makes the drop return at once, for a thread that has nothing to finish.
    pub fn detached(mut self) -> Self {
        self.time_limit = Duration::ZERO;
        self
    }

    /// Wakes the thread.
    pub fn notify(&self) {
        self.signal.notify();
    }
}

impl Drop for Worker {
    /// The wait is bounded, because a thread that hangs on a dead disk must not hang the stop.
    fn drop(&mut self) {
        self.signal.update(|state| state.stopping = true);
        let mut state = self.signal.state.lock();
        self.signal.changed.wait_while_for(&mut state, |state| !state.finished, self.time_limit);
    }
}

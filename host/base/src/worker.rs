//! A background thread that sleeps until it is needed, and is stopped by being dropped.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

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
    /// `work` must return once the signal gives [`Woken::Stopping`].
    pub fn spawn(
        name: &str,
        signal: Arc<Signal>,
        work: impl FnOnce(&Signal) + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::clone(&signal);
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            work(&shared);
            shared.update(|state| state.finished = true);
        })?;
        Ok(Self { signal, time_limit: Duration::from_secs(3) })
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

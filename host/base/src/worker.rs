//! A background thread that sleeps until it is needed, and is stopped by being dropped.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Wakes a [`Worker`]. Rings that come while it works count as one.
#[derive(Debug, Default)]
pub struct Bell {
    state: Mutex<BellState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct BellState {
    rung: bool,
    stopping: bool,
    finished: bool,
}

/// Why a wait ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Woken {
    Rung,
    TimedOut,
    Stopping,
}

impl Bell {
    pub fn ring(&self) {
        self.update(|state| state.rung = true);
    }

    /// `Duration::MAX` waits with no time limit.
    pub fn wait(&self, timeout: Duration) -> Woken {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| !state.rung && !state.stopping, timeout);
        match (state.stopping, std::mem::take(&mut state.rung)) {
            (true, _) => Woken::Stopping,
            (false, true) => Woken::Rung,
            (false, false) => Woken::TimedOut,
        }
    }

    /// Sleeps through rings, which stay pending, but not through a stop.
    pub fn rest(&self, duration: Duration) {
        self.changed.wait_while_for(&mut self.state.lock(), |state| !state.stopping, duration);
    }

    fn update(&self, change: impl FnOnce(&mut BellState)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }
}

/// Owns a thread.
#[derive(Debug)]
pub struct Worker {
    bell: Arc<Bell>,
    patience: Duration,
}

impl Worker {
    /// `work` must return once the bell says [`Woken::Stopping`].
    pub fn spawn(
        name: &str,
        bell: Arc<Bell>,
        work: impl FnOnce(&Bell) + Send + 'static,
    ) -> io::Result<Self> {
        let shared = Arc::clone(&bell);
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            work(&shared);
            shared.update(|state| state.finished = true);
        })?;
        Ok(Self { bell, patience: Duration::from_secs(3) })
    }

    /// For a thread that has nothing to finish.
    pub fn never_awaited(mut self) -> Self {
        self.patience = Duration::ZERO;
        self
    }

    pub fn ring(&self) {
        self.bell.ring();
    }
}

impl Drop for Worker {
    /// The wait is bounded, because a thread that hangs on a dead disk must not hang the stop.
    fn drop(&mut self) {
        self.bell.update(|state| state.stopping = true);
        self.bell.changed.wait_while_for(
            &mut self.bell.state.lock(),
            |state| !state.finished,
            self.patience,
        );
    }
}

//! Stores the overrides from a thread of its own, so that a disk that hangs delays no expiry,
//! reload or edit. The thread lives only while something is not stored.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use weir_base::state::StateDir;

use super::overrides::Stored;

pub(super) struct OverridesWriter {
    state: StateDir,
    inner: Mutex<WriterState>,
    changed: Condvar,
}

#[derive(Default)]
struct WriterState {
    unstored: Option<Stored>,
    /// The latest ticket that was given out, and the latest that was tried.
    issued: u64,
    tried: u64,
    error: Option<String>,
    running: bool,
    stopped: bool,
}

impl OverridesWriter {
    pub(super) fn new(state: StateDir) -> Arc<Self> {
        Arc::new(Self { state, inner: Mutex::default(), changed: Condvar::new() })
    }

    /// Queues a write, and gives a ticket for [`Self::outcome`].
    pub(super) fn submit(self: &Arc<Self>, stored: Stored) -> u64 {
        let mut inner = self.inner.lock();
        inner.unstored = Some(stored);
        inner.issued += 1;
        if !inner.running {
            let writer = Arc::clone(self);
            let thread = std::thread::Builder::new().name("weir-overrides".to_owned());
            match thread.spawn(move || writer.work()) {
                Ok(_) => inner.running = true,
                Err(error) => {
                    inner.error = Some(format!("a restart would forget this: {error}"));
                    inner.tried = inner.issued;
                }
            }
        }
        self.changed.notify_all();
        inner.issued
    }

    /// Waits a few seconds for the write. Returns the reason if it is not stored by then.
    pub(super) fn outcome(&self, ticket: u64) -> Option<String> {
        let mut inner = self.inner.lock();
        self.changed.wait_while_for(&mut inner, |inner| inner.tried < ticket, TIMEOUT);
        if inner.tried < ticket {
            return Some("the state folder does not answer: a restart would forget this".into());
        }
        inner.error.clone()
    }

    /// Lets a write that is under way finish, since the folder is about to be given up.
    pub(super) fn stop(&self) {
        let mut inner = self.inner.lock();
        self.changed.wait_while_for(&mut inner, |inner| inner.tried < inner.issued, STOP_TIMEOUT);
        inner.stopped = true;
        self.changed.notify_all();
    }

    fn work(&self) {
        let mut inner = self.inner.lock();
        while let Some(stored) = inner.unstored.take().filter(|_| !inner.stopped) {
            let ticket = inner.issued;
            let error = MutexGuard::unlocked(&mut inner, || stored.store(&self.state)).err();
            (inner.tried, inner.error) = (ticket, error.map(|error| error.to_string()));
            self.changed.notify_all();
            if inner.error.is_some() && inner.unstored.is_none() {
                inner.unstored = Some(stored);
                let is_idle = |inner: &mut WriterState| inner.issued == ticket && !inner.stopped;
                self.changed.wait_while_for(&mut inner, is_idle, RETRY);
            }
        }
        inner.running = false;
    }
}

const TIMEOUT: Duration = Duration::from_secs(5);
const STOP_TIMEOUT: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);

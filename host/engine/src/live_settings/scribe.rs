//! Stores the overrides from a thread of its own, so that a disk that hangs delays no lapse, reload
//! or edit. The thread lives only while something is not stored.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use weir_base::state::StateDir;

use super::overrides::Stored;

pub(super) struct Scribe {
    state: StateDir,
    desk: Mutex<Desk>,
    changed: Condvar,
}

#[derive(Default)]
struct Desk {
    unstored: Option<Stored>,
    /// The latest ticket that was given out, and the latest that was tried.
    issued: u64,
    tried: u64,
    error: Option<String>,
    running: bool,
    stopped: bool,
}

impl Scribe {
    pub(super) fn new(state: StateDir) -> Arc<Self> {
        Arc::new(Self { state, desk: Mutex::default(), changed: Condvar::new() })
    }

    /// Gives a ticket for [`Self::outcome`].
    pub(super) fn submit(self: &Arc<Self>, stored: Stored) -> u64 {
        let mut desk = self.desk.lock();
        desk.unstored = Some(stored);
        desk.issued += 1;
        if !desk.running {
            let (scribe, thread) = (Arc::clone(self), std::thread::Builder::new());
            match thread.name("weir-overrides".to_owned()).spawn(move || scribe.work()) {
                Ok(_) => desk.running = true,
                Err(error) => {
                    desk.error = Some(format!("a restart would forget this: {error}"));
                    desk.tried = desk.issued;
                }
            }
        }
        self.changed.notify_all();
        desk.issued
    }

    /// Why it is not stored, if it is not within a few seconds.
    pub(super) fn outcome(&self, ticket: u64) -> Option<String> {
        let mut desk = self.desk.lock();
        self.changed.wait_while_for(&mut desk, |desk| desk.tried < ticket, PATIENCE);
        if desk.tried < ticket {
            return Some(
                "the state folder does not answer: a restart would forget this".to_owned(),
            );
        }
        desk.error.clone()
    }

    /// Lets a write that is under way finish, since the folder is about to be given up.
    pub(super) fn stop(&self) {
        let mut desk = self.desk.lock();
        self.changed.wait_while_for(&mut desk, |desk| desk.tried < desk.issued, STOP_PATIENCE);
        desk.stopped = true;
        self.changed.notify_all();
    }

    fn work(&self) {
        let mut desk = self.desk.lock();
        while let Some(stored) = desk.unstored.take().filter(|_| !desk.stopped) {
            let ticket = desk.issued;
            let error = MutexGuard::unlocked(&mut desk, || stored.store(&self.state)).err();
            (desk.tried, desk.error) = (ticket, error.map(|error| error.to_string()));
            self.changed.notify_all();
            if desk.error.is_some() && desk.unstored.is_none() {
                desk.unstored = Some(stored);
                self.changed.wait_while_for(&mut desk, |d| d.issued == ticket && !d.stopped, RETRY);
            }
        }
        desk.running = false;
    }
}

const PATIENCE: Duration = Duration::from_secs(5);
const STOP_PATIENCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(5);

//! The threads that watch the policy folder, do each slot's slow work and run the shadows.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_base::worker::{Woken, Worker};

use super::buffer::DRAIN_PAUSE;
use super::policies::Policies;

/// Finds the changes that send no event, and ends the grace period of a removed file.
const POLL: Duration = Duration::from_secs(2);

/// Lets `cp` finish, so that a half-written file is seldom seen, and bounds the work in a busy
/// folder.
const SETTLE: Duration = Duration::from_millis(25);

impl Policies {
    /// Starts reloading and shadowing.
    pub fn watch(&self) -> io::Result<Vec<Worker>> {
        Ok(vec![spawn_reload(self.clone())?, spawn_shadows(self.clone())?])
    }

    pub(super) fn poll(&self, may_have_changed: bool, now: Instant) {
        self.slots.iter().for_each(|slot| slot.reconcile());
        self.context.folder.scan(may_have_changed, |files| {
            let mut files = files.into_iter();
            self.slots.iter().for_each(|slot| slot.follow_files(files.next(), now));
        });
    }
}

fn spawn_shadows(policies: Policies) -> io::Result<Worker> {
    let signal = Arc::clone(&policies.context.shadow_signal);
    let worker = Worker::spawn("weir-shadow", signal, move |signal| {
        while signal.wait(Duration::MAX) != Woken::Stopping {
            let started = clock::now();
            policies.slots.iter().for_each(|slot| slot.run_shadow());
            // However slow the shadow, it gets a quarter of one core at most.
            signal.pause(DRAIN_PAUSE.max(3 * clock::now().saturating_duration_since(started)));
        }
    })?;
    Ok(worker.detached())
}

fn spawn_reload(policies: Policies) -> io::Result<Worker> {
    let signal = Arc::clone(&policies.context.reload_signal);
    policies.context.folder.watch(Arc::clone(&signal));
    Worker::spawn("weir-reload", signal, move |own| {
        let mut woken = Woken::Notified;
        loop {
            policies.poll(woken == Woken::Notified, clock::now());
            woken = own.wait(POLL);
            match woken {
                Woken::Stopping => return,
                Woken::Notified => own.pause(SETTLE),
                Woken::TimedOut => {}
            }
        }
    })
}

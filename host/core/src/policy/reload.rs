//! The thread that watches the policy folder and does each slot's slow work.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::{Policies, file};
use crate::clock;
use crate::sense::watch::FolderWatch;
use crate::worker::{Woken, Worker};

/// Finds the changes that send no event, and ends a removal's grace.
const POLL: Duration = Duration::from_secs(2);

/// Lets `cp` finish, so that its empty moment is seldom seen, and bounds the work in a busy folder.
const SETTLE: Duration = Duration::from_millis(25);

pub(super) fn spawn(policies: Policies) -> io::Result<Worker> {
    let bell = Arc::clone(&policies.shared.reload_bell);
    Worker::spawn("weir-reload", Arc::clone(&bell), move |own| {
        let mut watch =
            policies.shared.dir.as_ref().map(|dir| FolderWatch::new(dir, move || bell.ring()));
        let mut woken = Woken::Rung;
        loop {
            watch.iter_mut().for_each(FolderWatch::renew);
            policies.slots.iter().for_each(|slot| slot.tend(clock::now()));
            // A listing would add to the cost of an idle poll, and only a mistake is at stake.
            if woken == Woken::Rung || !policies.shared.strays.lock().is_empty() {
                let strays = policies.shared.dir.as_deref().map(file::strays);
                *policies.shared.strays.lock() = strays.unwrap_or_default();
            }
            woken = own.wait(POLL);
            match woken {
                Woken::Stopping => return,
                Woken::Rung => own.rest(SETTLE),
                Woken::TimedOut => {}
            }
        }
    })
}

//! Samples the data folders, and hands each round to the write guard.
//!
//! Each folder has a thread of its own, because a call to a dead disk cannot be cancelled.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use weir_base::{clock, supervisor};

use super::WriteGuard;
use super::disk::{DiskProbe, DiskSample};
use super::volumes::{HANG_TIMEOUT, VolumeTracker};

/// Samples until it is dropped.
pub struct Sampler {
    events: Sender<Event>,
}

enum Event {
    Sampled(usize, io::Result<DiskSample>),
    /// The policy, its settings or an operator's override changed.
    PolicyChanged,
    Stop,
}

/// How long a round waits for its slowest disk. A later sample is evaluated when it arrives.
const SLOW_DISK_WAIT: Duration = Duration::from_millis(5);

impl Sampler {
    /// Returns once the guard has its first verdicts, for which it waits `HANG_TIMEOUT` at most.
    pub fn start(dirs: &[PathBuf], guard: &WriteGuard) -> io::Result<Self> {
        let (events, inbox) = mpsc::channel();
        let probes =
            dirs.iter().enumerate().map(|(index, dir)| spawn_probe(index, dir, events.clone()));
        let mut sampler = SamplerLoop {
            probes: probes.collect::<io::Result<_>>()?,
            tracker: VolumeTracker::new(dirs),
            guard: guard.clone(),
            inbox,
            due: clock::now(),
        };
        if guard.is_locked_for_inodes() {
            sampler.tracker.trust_inodes();
        }
        let changes = events.clone();
        guard.0.policy.on_change(move || drop(changes.send(Event::PolicyChanged)));
        let changes = events.clone();
        guard.0.deciding.lock().wake_sampler =
            Some(Box::new(move || drop(changes.send(Event::PolicyChanged))));
        sampler.round(HANG_TIMEOUT);
        supervisor::spawn("weir-sampler", move || while sampler.step().is_some() {})?;
        Ok(Self { events })
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        let _ = self.events.send(Event::Stop);
    }
}

fn spawn_probe(index: usize, dir: &Path, events: Sender<Event>) -> io::Result<Sender<()>> {
    let (requests, inbox) = mpsc::channel();
    let mut probe = DiskProbe::new(dir);
    // It outlives a panic, so that the request is still answered.
    let mut is_asked = false;
    supervisor::spawn("weir-disk", move || {
        while std::mem::replace(&mut is_asked, true) || inbox.recv().is_ok() {
            let _ = events.send(Event::Sampled(index, probe.sample(clock::now())));
            is_asked = false;
        }
    })?;
    Ok(requests)
}

struct SamplerLoop {
    probes: Vec<Sender<()>>,
    tracker: VolumeTracker,
    guard: WriteGuard,
    inbox: Receiver<Event>,
    due: Instant,
}

/// Each method gives `None` once the sampler is to stop.
impl SamplerLoop {
    fn step(&mut self) -> Option<()> {
        let wake = self.tracker.next_hang(clock::now()).map_or(self.due, |hang| hang.min(self.due));
        let policy_changed = self.receive(wake)?;
        if policy_changed || clock::now() >= self.due {
            return self.round(SLOW_DISK_WAIT);
        }
        self.due = self.decide().min(self.due);
        Some(())
    }

    fn round(&mut self, time_limit: Duration) -> Option<()> {
        let began = clock::now();
        let idle = self.tracker.begin_round(began);
        for probe in idle.into_iter().filter_map(|index| self.probes.get(index)) {
            let _ = probe.send(());
        }
        while self.tracker.awaits(began) && clock::now() < began + time_limit {
            self.receive(began + time_limit)?;
        }
        self.due = self.decide();
        Some(())
    }

    /// Has the guard evaluate the volumes, and returns the time of the next sample.
    fn decide(&mut self) -> Instant {
        let now = clock::now();
        now + self.guard.on_volumes(self.tracker.volumes(now), now)
    }

    /// Waits for one event, and says whether it was a change of policy.
    fn receive(&mut self, deadline: Instant) -> Option<bool> {
        match self.inbox.recv_timeout(deadline.saturating_duration_since(clock::now())) {
            Ok(Event::Sampled(index, result)) => {
                self.tracker.on_sample(index, result, clock::now())
            }
            Ok(Event::PolicyChanged) => return Some(true),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(Event::Stop) | Err(RecvTimeoutError::Disconnected) => return None,
        }
        Some(false)
    }
}

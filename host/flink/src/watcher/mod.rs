//! Watches Flink's folders, and checks each new checkpoint and savepoint with the `metadata`
//! policy.
//!
//! The folders are polled, since mounts send no events. That happens on a thread of its own, which
//! may hang on a dead mount without harm to anything else.

mod job;
pub mod metrics;
mod scan;
mod snapshot;
pub mod status;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::headroom::Health;
use weir_base::settings::Settings;
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_base::worker::{Signal, Woken, Worker};
use weir_base::{clock, text};
use weir_engine::decision::metadata::Metadata;
use weir_engine::policy::Policy;
use weir_guards::metadata::{MetadataService, keys as metadata_keys};

use self::scan::Watcher;
use self::status::{DirStatus, FlinkStatus};
use crate::keys;

const STATE_NAME: &str = "flink";
const STATE_VERSION: u32 = 1;
/// History is stored at once for a new job, and otherwise this often.
const STORE_EVERY: Duration = Duration::from_secs(60);
/// What is known counts as stale when a scan has taken this long.
const SCAN_TIMEOUT: Duration = Duration::from_secs(60);

/// The running watcher. It stops when this is dropped.
pub struct Checkpoints {
    shared: Arc<WatcherState>,
    worker: Worker,
}

struct WatcherState {
    service: Arc<MetadataService>,
    policy: Policy<Metadata>,
    state: StateDir,
    verdicts_are_stale: AtomicBool,
    view: Mutex<View>,
}

/// What the thread has published.
#[derive(Clone, Default)]
struct View {
    status: FlinkStatus,
    scanning_since: Option<Instant>,
}

impl Checkpoints {
    /// Fails only if its thread cannot start.
    pub fn start(
        service: Arc<MetadataService>,
        policy: Policy<Metadata>,
        state: StateDir,
    ) -> io::Result<Arc<Self>> {
        let verdicts_are_stale = AtomicBool::new(false);
        let view = Mutex::default();
        let shared = Arc::new(WatcherState { service, policy, state, verdicts_are_stale, view });
        let watching = Arc::clone(&shared);
        let worker = Worker::spawn("weir-flink", Arc::default(), move |it| watching.watch(it))?;
        let this = Arc::new(Self { shared, worker });
        let weak = Arc::downgrade(&this);
        this.shared.policy.on_change(move || weak.upgrade().iter().for_each(|this| this.refresh()));
        this.refresh();
        Ok(this)
    }

    /// Catches up with the settings and the policy.
    fn refresh(&self) {
        self.shared.verdicts_are_stale.store(true, Ordering::Release);
        self.worker.notify();
    }

    /// `None` while no folder is set.
    pub fn status(&self, builder: &mut StatusBuilder) -> Option<FlinkStatus> {
        let view = self.shared.view.lock().clone();
        let status =
            view.status_at(&self.shared.policy.settings(), clock::now(), clock::unix_ms())?;
        status.report(builder);
        Some(status)
    }
}

impl WatcherState {
    fn watch(&self, signal: &Signal) {
        while self.policy.settings().get(&keys::DIRS).is_empty() {
            if signal.wait(Duration::MAX) == Woken::Stopping {
                return;
            }
        }
        // The state folder reports its own failures, and history can be rebuilt from the files.
        let stored = self.state.load(STATE_NAME, STATE_VERSION).ok().flatten();
        let mut watcher = Watcher::resume(stored.unwrap_or_default());
        let mut stored_at = clock::now();
        loop {
            let wait = self.scan(&mut watcher);
            let is_due = clock::now().duration_since(stored_at) >= STORE_EVERY;
            if watcher.needs_store(is_due) {
                self.store(&mut watcher);
                stored_at = clock::now();
            }
            if signal.wait(wait) == Woken::Stopping {
                break;
            }
        }
        if watcher.needs_store(true) {
            self.store(&mut watcher);
        }
    }

    /// Scans once, and returns the time until the next scan.
    fn scan(&self, watcher: &mut Watcher) -> Duration {
        if self.verdicts_are_stale.swap(false, Ordering::Acquire) {
            watcher.forget_verdicts();
        }
        let settings = self.policy.settings();
        self.view.lock().scanning_since = Some(clock::now());
        let status = watcher.scan(&settings, clock::unix_ms(), &|input| self.service.ask(input));
        let wait =
            if status.dirs.is_empty() { Duration::MAX } else { settings.get(&keys::SCAN_INTERVAL) };
        *self.view.lock() = View { status, scanning_since: None };
        wait
    }

    fn store(&self, watcher: &mut Watcher) {
        self.state.store(STATE_NAME, STATE_VERSION, &watcher.jobs_to_store());
    }
}

impl View {
    /// Brings the last scan up to date with the clock and the settings.
    fn status_at(self, settings: &Settings, now: Instant, unix_ms: u64) -> Option<FlinkStatus> {
        let dirs = Some(settings.get(&keys::DIRS)).filter(|dirs| !dirs.is_empty())?;
        let Self { mut status, scanning_since } = self;
        let scanning_for = scanning_since.map(|since| now.saturating_duration_since(since));
        let stuck_for = scanning_for.filter(|&time| time >= SCAN_TIMEOUT);

        let dirs = dirs.iter().map(|dir| {
            let path = text::path(dir);
            let problem = stuck_for.map(|time| {
                let time = text::duration(time);
                format!("the scan of `{path}` has not finished in {time}; check for a hung mount")
            });
            match status.dirs.iter().find(|dir| dir.path == path) {
                Some(scanned) if problem.is_none() => scanned.clone(),
                _ => DirStatus { path, health: Health::Unknown, problem, jobs: 0 },
            }
        });
        status.dirs = dirs.collect();
        for job in &mut status.jobs {
            if stuck_for.is_some() {
                job.health = job.health.max(Health::Unknown);
            }
            if let Some(latest) = &mut job.latest {
                latest.age_seconds = unix_ms.saturating_sub(latest.written_unix_ms) as f64 / 1000.0;
            }
        }
        status.frame_size_bytes = settings.get(&keys::FRAME_SIZE);
        status.max_bytes = settings.get_for(&metadata_keys::MAX_BYTES, snapshot::TARGET);
        Some(status)
    }
}

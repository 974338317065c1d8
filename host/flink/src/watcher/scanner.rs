//! The thread that scans one storage: the disks, or one bucket.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_base::settings::Settings;
use weir_base::worker::{Signal, Woken};

use super::scan::{Scan, Watcher};
use super::status::FlinkStatus;
use super::{Storage, WatcherState};
use crate::keys;

/// History is stored at once for a new job, and otherwise this often.
const STORE_EVERY: Duration = Duration::from_secs(60);
const DAY: Duration = Duration::from_secs(86_400);

pub(super) struct Scanner {
    pub(super) shared: Arc<WatcherState>,
    pub(super) storage: Storage,
}

/// What a scanner has published.
#[derive(Clone, Default)]
pub(super) struct View {
    pub(super) status: FlinkStatus,
    pub(super) scanning_since: Option<Instant>,
}

impl Scanner {
    /// A notification means that the settings or the policy have changed.
    pub(super) fn run(&self, signal: &Signal) {
        let stored = self.shared.jobs.lock().get(&self.storage).cloned();
        let mut watcher = Watcher::resume(stored.unwrap_or_default());
        let mut stored_at = clock::now();
        loop {
            let wait = self.scan(&mut watcher);
            let is_due = clock::now().duration_since(stored_at) >= STORE_EVERY;
            if watcher.needs_store(is_due) {
                self.shared.store(&self.storage, watcher.jobs_to_store());
                stored_at = clock::now();
            }
            match signal.wait(wait) {
                Woken::Stopping => break,
                Woken::Notified => watcher.forget_verdicts(),
                Woken::TimedOut => {}
            }
        }
        if watcher.needs_store(true) {
            self.shared.store(&self.storage, watcher.jobs_to_store());
        }
    }

    /// Scans once, and returns the time until the next scan.
    fn scan(&self, watcher: &mut Watcher) -> Duration {
        let WatcherState { service, policy, installation, views, .. } = &*self.shared;
        let clusters = Arc::clone(&installation.lock().clusters);
        let mut dirs = clusters.dirs();
        dirs.retain(|dir| dir.store() == self.storage.as_deref());

        views.lock().entry(self.storage.clone()).or_default().scanning_since = Some(clock::now());
        let (settings, now_ms) = (&*policy.settings(), clock::unix_ms());
        let mut status =
            watcher.scan(Scan { dirs: &dirs, clusters: &clusters, settings, service, now_ms });
        if dirs.is_empty() {
            status.jobs.clear();
        }
        views.lock().insert(self.storage.clone(), View { status, scanning_since: None });

        let requests = self.storage.as_ref().map_or(0, |_| watcher.repeated_requests);
        if dirs.is_empty() { Duration::MAX } else { pause(settings, requests) }
    }
}

/// After a scan that made this many requests.
pub(super) fn pause(settings: &Settings, requests: u64) -> Duration {
    let share_of_day = requests as f64 / settings.get(&keys::LISTINGS_PER_DAY) as f64;
    DAY.mul_f64(share_of_day.min(1.0)).max(settings.get(&keys::SCAN_INTERVAL))
}

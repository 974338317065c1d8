//! Watches Flink's folders, and checks each new checkpoint and savepoint with the `metadata`
//! policy.
//!
//! The folders are polled, since mounts and stores send no events. The disks have one thread and each
//! bucket another, which may hang without harm to anything else. One more thread follows the
//! settings, and starts those.

mod installation;
mod job;
pub mod metrics;
mod part;
mod scan;
mod scanner;
mod snapshot;
pub mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::headroom::Health;
use weir_base::settings::Settings;
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_base::worker::{Signal, Woken, Worker};
use weir_base::{clock, text};
use weir_engine::decision::metadata::{Metadata, Verdict};
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;
use weir_guards::metadata::{MetadataService, keys as metadata_keys};
use weir_storage::Location;

use self::installation::{ConfigReader, Installation};
use self::job::Job;
use self::scanner::{Scanner, View};
use self::snapshot::Snapshot;
use self::status::{DirStatus, FlinkStatus};
use crate::cluster::Cluster;
use crate::format::{Report, locate};
use crate::keys;

const STATE_NAME: &str = "flink";
const STATE_VERSION: u32 = 1;
/// What is known counts as stale when a scan has taken this long.
const SCAN_TIMEOUT: Duration = Duration::from_secs(60);

/// The running watcher. It stops when this is dropped.
pub struct Checkpoints {
    shared: Arc<WatcherState>,
    _worker: Worker,
}

/// No lock is held during I/O.
struct WatcherState {
    service: Arc<MetadataService>,
    policy: Policy<Metadata>,
    state: StateDir,
    installation: Mutex<Installation>,
    views: Mutex<BTreeMap<Storage, View>>,
    /// The history as it is stored.
    jobs: Mutex<BTreeMap<Storage, Vec<Job>>>,
}

/// A bucket's URL, or `None` for all disks.
type Storage = Option<String>;

/// A snapshot that has been read.
pub struct Inspected {
    /// Its `_metadata`.
    pub file: weir_storage::Entry,
    /// What is in it.
    pub report: Report,
}

/// The verdict that the watcher would give on the last of these snapshots after seeing the others,
/// for a restore with this parallelism.
pub fn judge(
    history: &[Inspected],
    parallelism: Option<u32>,
    cluster: &Cluster,
    policy: Policy<Metadata>,
) -> Option<Verdict> {
    let mut latest: Option<(&Location, Snapshot)> = None;
    for Inspected { file, report } in history {
        let mut next =
            Snapshot::new(file.location.to_string(), file.modified_ms, report, parallelism);
        match &latest {
            Some((path, it)) if locate::are_of_one_job(path, &file.location) => next.follow(it),
            Some((_, previous)) => next.inherit(&[previous]),
            None => {}
        }
        latest = Some((&file.location, next));
    }
    let settings = policy.settings();
    let watch = tokio::sync::watch::channel(Arc::clone(&settings)).1;
    let service = MetadataService::new(policy, watch, Refusals::default());
    latest.map(|(_, snapshot)| snapshot.judge(cluster, &settings, &service))
}

impl Checkpoints {
    /// Fails only if its thread cannot start.
    pub fn start(
        service: Arc<MetadataService>,
        policy: Policy<Metadata>,
        state: StateDir,
    ) -> io::Result<Self> {
        let installation = Mutex::new(Installation::unread(&policy.settings()));
        let signal = Arc::<Signal>::default();
        let changes = Arc::clone(&signal);
        policy.on_change(move || changes.notify());
        let (views, jobs) = Default::default();
        let shared = Arc::new(WatcherState { service, policy, state, installation, views, jobs });
        let watching = Arc::clone(&shared);
        let worker = Worker::spawn("weir-flink", signal, move |it| watching.watch(it))?;
        Ok(Self { shared, _worker: worker })
    }

    /// `None` while no folder is set.
    pub fn status(&self, builder: &mut StatusBuilder) -> Option<FlinkStatus> {
        let installation = self.shared.installation.lock().clone();
        let views = self.shared.views.lock().clone();
        let settings = self.shared.policy.settings();
        let status = status_at(views, installation, &settings, clock::now(), clock::unix_ms())?;
        status.report(builder);
        Some(status)
    }
}

impl WatcherState {
    /// A scanner that has no folders left sleeps, and keeps its history.
    fn watch(self: &Arc<Self>, signal: &Signal) {
        let mut configs = ConfigReader::default();
        let mut scanners = BTreeMap::<Storage, Worker>::new();
        let mut woken = Woken::TimedOut;
        while woken != Woken::Stopping {
            let settings = self.policy.settings();
            let next = configs.read(&settings);
            let (clusters, mut is_polling) = (Arc::clone(&next.clusters), next.has_configs);
            let before = std::mem::replace(&mut *self.installation.lock(), next);
            if before.clusters != clusters || woken == Woken::Notified {
                scanners.values().for_each(Worker::notify);
            }
            for dir in clusters.dirs() {
                // The folder stays unknown until a later try succeeds.
                is_polling |= self.start_scanner(dir, &mut scanners).is_err();
            }
            woken = signal.wait(match is_polling {
                true => settings.get(&keys::SCAN_INTERVAL),
                false => Duration::MAX,
            });
        }
    }

    fn start_scanner(
        self: &Arc<Self>,
        dir: &Location,
        scanners: &mut BTreeMap<Storage, Worker>,
    ) -> io::Result<()> {
        if scanners.is_empty() {
            self.load();
        }
        if let Entry::Vacant(place) = scanners.entry(dir.store().map(str::to_owned)) {
            let scanner = Scanner { shared: Arc::clone(self), storage: place.key().clone() };
            place.insert(Worker::spawn("weir-flink-scan", Arc::default(), move |it| {
                scanner.run(it)
            })?);
        }
        Ok(())
    }

    /// The state folder reports its own failures, and history can be rebuilt from the files.
    fn load(&self) {
        let stored: Option<Vec<Job>> = self.state.load(STATE_NAME, STATE_VERSION).ok().flatten();
        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        for job in stored.unwrap_or_default() {
            let storage = job.folder().and_then(|folder| folder.store().map(str::to_owned));
            jobs.entry(storage).or_default().push(job);
        }
        *self.jobs.lock() = jobs;
    }

    /// This only queues the write. The lock keeps an older list from being queued after a newer.
    fn store(&self, storage: &Storage, its_jobs: Vec<Job>) {
        let mut jobs = self.jobs.lock();
        jobs.insert(storage.clone(), its_jobs);
        self.state.store(STATE_NAME, STATE_VERSION, &Vec::from_iter(jobs.values().flatten()));
    }
}

/// Joins the last scans, and brings them up to date with the clock and the settings.
fn status_at(
    views: BTreeMap<Storage, View>,
    installation: Installation,
    settings: &Settings,
    now: Instant,
    unix_ms: u64,
) -> Option<FlinkStatus> {
    let Installation { clusters, problems, has_configs } = installation;
    let dirs = Some(clusters.dirs()).filter(|dirs| has_configs || !dirs.is_empty())?;
    let mut status = FlinkStatus {
        frame_size_bytes: clusters.default_cluster().frame_size,
        max_bytes: settings.get_for(&metadata_keys::MAX_BYTES, snapshot::TARGET),
        problems,
        ..FlinkStatus::default()
    };
    let mut stuck = BTreeMap::new();
    for (storage, View { status: mut scanned, scanning_since }) in views {
        let scanning_for = scanning_since.map(|since| now.saturating_duration_since(since));
        if let Some(time) = scanning_for.filter(|&time| time >= SCAN_TIMEOUT) {
            scanned.jobs.iter_mut().for_each(|job| job.health = job.health.max(Health::Unknown));
            stuck.insert(storage, time);
        }
        status.merge(scanned);
    }
    let dirs = dirs.into_iter().map(|dir| {
        let path = dir.to_string();
        let problem = stuck.get(&dir.store().map(str::to_owned)).map(|&time| {
            let (time, cause) = (text::duration(time), dir.store().map_or("mount", |_| "store"));
            format!("the scan of `{path}` has not finished in {time}; check for a hung {cause}")
        });
        match status.dirs.iter().find(|dir| dir.path == path) {
            Some(scanned) if problem.is_none() => scanned.clone(),
            _ => DirStatus { path, health: Health::Unknown, problem, jobs: 0 },
        }
    });
    status.dirs = dirs.collect();
    for latest in status.jobs.iter_mut().filter_map(|job| job.latest.as_mut()) {
        latest.age_seconds = unix_ms.saturating_sub(latest.written_unix_ms) as f64 / 1000.0;
    }
    Some(status)
}

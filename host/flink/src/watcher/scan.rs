//! One scan of the folders: find files, read the new ones, and ask the policy about each in order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use weir_base::headroom::Health;
use weir_base::settings::Settings;
use weir_base::text;
use weir_engine::decision::metadata::{Input, Verdict};

use super::job::Job;
use super::snapshot::Snapshot;
use super::status::{DirStatus, FlinkStatus, Verdicts};
use crate::format::locate::{self, Found, JobKey};
use crate::keys;

/// The jobs with the newest files are followed. This bounds memory, stored state and label sets.
pub(super) const MAX_JOBS: usize = 200;
/// Jobs whose files are gone are kept for their successors to inherit from.
const MAX_GONE: usize = 50;
/// Files written closer together than this may be copies, whose times say nothing of their order.
const SAME_TIME_MS: u64 = 2000;

/// Asks the policy, and enforces the hard limits.
pub(super) type Ask<'a> = &'a dyn Fn(&mut Input) -> Verdict;

#[derive(Debug, Default)]
pub(super) struct Watcher {
    jobs: BTreeMap<JobKey, Job>,
    verdicts: Verdicts,
    unsaved: Unsaved,
}

/// What has happened since the jobs were last stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Unsaved {
    #[default]
    Nothing,
    Snapshot,
    Job,
}

impl Watcher {
    pub(super) fn resume(jobs: Vec<Job>) -> Self {
        let jobs = jobs.into_iter().map(|job| (job.key.clone(), job)).collect();
        Self { jobs, ..Self::default() }
    }

    /// Whether to store now. A routine checkpoint can wait until storing is due.
    pub(super) fn needs_store(&self, is_due: bool) -> bool {
        self.unsaved >= if is_due { Unsaved::Snapshot } else { Unsaved::Job }
    }

    pub(super) fn jobs_to_store(&mut self) -> Vec<&Job> {
        self.unsaved = Unsaved::Nothing;
        self.jobs.values().collect()
    }

    /// Has the next scan ask about each job's latest snapshot again, without reading it again.
    pub(super) fn forget_verdicts(&mut self) {
        self.jobs.values_mut().for_each(|job| job.verdict = None);
    }

    pub(super) fn scan(&mut self, settings: &Settings, now_ms: u64, ask: Ask) -> FlinkStatus {
        let dirs = settings.get(&keys::DIRS);
        let mut searches: Vec<_> = dirs.iter().map(|dir| locate::search(dir)).collect();
        let mut found = by_job(searches.iter_mut().flat_map(|search| search.found.drain(..)));
        let jobs_skipped = found.len().saturating_sub(MAX_JOBS);
        found.truncate(MAX_JOBS);

        self.jobs.values_mut().for_each(|job| job.missed = job.missed.saturating_add(1));
        let mut fresh = Vec::new();
        for (key, files) in found {
            let job = self.jobs.entry(key.clone()).or_insert_with(|| Job::new(key.clone()));
            fresh.extend(job.read_new(files, now_ms).into_iter().map(|new| (key.clone(), new)));
        }
        put_in_order(&mut fresh);
        for (key, snapshot) in fresh {
            self.add_snapshot(&key, snapshot, settings, ask);
        }
        for job in self.jobs.values_mut().filter(|job| job.verdict.is_none() && job.is_present()) {
            if let Some(latest) = &job.latest {
                job.set_verdict(ask(&mut latest.to_input(settings)));
            }
        }
        self.drop_long_gone();

        let dirs =
            dirs.iter().zip(searches).map(|(dir, search)| self.dir_status(dir, search.first_error));
        FlinkStatus {
            dirs: dirs.collect(),
            jobs: self.jobs.values().filter_map(|job| job.status(now_ms)).collect(),
            jobs_skipped,
            verdicts: self.verdicts,
            ..FlinkStatus::default()
        }
    }

    fn add_snapshot(
        &mut self,
        key: &JobKey,
        mut snapshot: Snapshot,
        settings: &Settings,
        ask: Ask,
    ) {
        let latest = self.jobs.get(key).and_then(|job| job.latest.as_ref());
        let is_late = latest.is_some_and(|latest| {
            snapshot.checkpoint_id < latest.checkpoint_id
                && snapshot.size.at_ms <= latest.size.at_ms
        });
        self.unsaved = self.unsaved.max(latest.map_or(Unsaved::Job, |_| Unsaved::Snapshot));
        match latest {
            Some(_) if is_late => {}
            Some(latest) => snapshot.follow(latest),
            None => self.inherit(&mut snapshot),
        }
        let verdict = ask(&mut snapshot.to_input(settings));
        self.verdicts.count(&verdict);

        let Some(job) = self.jobs.get_mut(key).filter(|_| !is_late) else { return };
        job.set_verdict(verdict);
        (job.latest, job.superseded) = (Some(snapshot), false);
    }

    fn inherit(&mut self, snapshot: &mut Snapshot) {
        let until_ms = snapshot.size.at_ms.saturating_add(SAME_TIME_MS);
        let jobs = self.jobs.values_mut();
        let others = jobs.filter_map(|job| Some((job.latest.as_ref()?, &mut job.superseded)));
        let mut others: Vec<_> = others.filter(|(other, _)| other.size.at_ms <= until_ms).collect();
        others.sort_by_key(|(other, _)| Reverse((other.size.at_ms, other.checkpoint_id)));
        let snapshots: Vec<_> = others.iter().map(|&(other, _)| other).collect();
        snapshot.inherit(&snapshots);
        // An unrelated job must not hide an alert. A restored one keeps its folder, and its
        // checkpoint ids keep rising.
        let predecessor = others.iter_mut().find(|(other, _)| snapshot.could_succeed(other));
        if let Some((other, superseded)) = predecessor {
            **superseded |= snapshot.checkpoint_id > other.checkpoint_id;
        }
    }

    fn drop_long_gone(&mut self) {
        let gone = self.jobs.values().filter(|job| job.missed > 0);
        let mut gone: Vec<_> = gone.map(|job| (job.missed, job.key.clone())).collect();
        gone.sort_unstable();
        for (_, key) in gone.iter().skip(MAX_GONE) {
            self.jobs.remove(key);
        }
    }

    /// A folder is healthy only on evidence: an unmounted volume looks like an empty folder.
    fn dir_status(&self, dir: &Path, first_error: Option<String>) -> DirStatus {
        let path = text::path(dir);
        let present = self.jobs.values().filter(|job| job.is_present());
        let snapshots = present.filter_map(|job| job.latest.as_ref());
        let jobs = snapshots.filter(|latest| Path::new(&latest.path).starts_with(&path)).count();
        let problem = match first_error {
            Some(why) => Some(format!("cannot read {why}; check the mount and its permissions")),
            None if jobs == 0 => Some(format!(
                "`{path}` holds no readable checkpoint or savepoint; check the path and the mount"
            )),
            None => None,
        };
        let health = if problem.is_some() { Health::Unknown } else { Health::Ok };
        DirStatus { path, health, problem, jobs }
    }
}

/// The job with the newest file first. Folders that overlap find a file twice.
fn by_job(found: impl Iterator<Item = Found>) -> Vec<(JobKey, Vec<Found>)> {
    let found: BTreeMap<_, _> = found.map(|file| (file.path.clone(), file)).collect();
    let mut jobs = BTreeMap::<_, Vec<_>>::new();
    for file in found.into_values() {
        jobs.entry(file.job()).or_default().push(file);
    }
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    jobs.sort_by_cached_key(|(_, files)| Reverse(files.iter().map(|file| file.modified_ms).max()));
    jobs
}

/// By time, and where the times are too close, by checkpoint id, which goes on rising across
/// restores.
fn put_in_order(fresh: &mut [(JobKey, Snapshot)]) {
    fresh.sort_by_key(|(_, snapshot)| snapshot.size.at_ms);
    let mut rest = fresh;
    while let Some(start_ms) = rest.first().map(|(_, first)| first.size.at_ms) {
        let count = rest.partition_point(|(_, next)| next.size.at_ms - start_ms < SAME_TIME_MS);
        let (together, later) = rest.split_at_mut(count);
        together.sort_by_key(|(_, snapshot)| snapshot.checkpoint_id);
        let mut at_ms = start_ms;
        for (_, snapshot) in together {
            at_ms = snapshot.size.at_ms.max(at_ms);
            snapshot.size.at_ms = at_ms;
        }
        rest = later;
    }
}

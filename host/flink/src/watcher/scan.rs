//! One scan of a storage's folders: find files, read the new ones, and ask the policy about each in order.
//!
//! `_metadata` does not say what a job was restored from. So a new job takes over each state's history
//! from the latest snapshot that has that operator id and state name. It also supersedes the latest
//! job with its largest part, if both write to one folder and its checkpoint id is higher. A
//! savepoint's name holds only six digits of the job's id, so jobs that share those look like one.
//!
//! An empty folder is `ok` if it is for savepoints by its name or by Flink's configuration, has a
//! job's empty folders, or held checkpoints earlier on the same device. One that never held any is
//! also `ok` if another on the same storage does.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_base::headroom::Health;
use weir_base::settings::Settings;
use weir_guards::metadata::MetadataService;
use weir_storage::{Entry, Location};

use super::job::Job;
use super::snapshot::Snapshot;
use super::status::{DirStatus, FlinkStatus, Verdicts};
use crate::cluster::Clusters;
use crate::format::locate::{self, JobKey, Search};

/// The jobs with the newest files are followed, and as many more for as long as they raise an alert.
/// This bounds memory, stored state and label sets.
pub(super) const MAX_JOBS: usize = 200;
/// A job that is not followed is worth an alert if it has written a file within this time.
const RECENT_MS: u64 = 3_600_000;
/// Jobs whose files are gone are kept for their successors to inherit from.
const MAX_GONE: usize = 50;
/// Files written closer together than this may be copies, whose times say nothing of their order.
const SAME_TIME_MS: u64 = 2000;

/// What one scan works with.
#[derive(Clone, Copy)]
pub(super) struct Scan<'a> {
    pub(super) dirs: &'a [&'a Location],
    pub(super) clusters: &'a Clusters,
    pub(super) settings: &'a Settings,
    pub(super) service: &'a MetadataService,
    pub(super) now_ms: u64,
}

#[derive(Debug, Default)]
pub(super) struct Watcher {
    jobs: BTreeMap<JobKey, Job>,
    verdicts: Verdicts,
    unsaved: Unsaved,
    /// The requests of the last scan that the next will make again.
    pub(super) repeated_requests: u64,
}

/// A job, and the files that a scan found of it.
type FoundJob = (JobKey, Vec<Entry>);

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

    pub(super) fn jobs_to_store(&mut self) -> Vec<Job> {
        self.unsaved = Unsaved::Nothing;
        self.jobs.values().cloned().collect()
    }

    /// Has the next scan ask about each job's latest snapshot again, without reading it again.
    pub(super) fn forget_verdicts(&mut self) {
        self.jobs.values_mut().for_each(|job| job.verdict = None);
    }

    pub(super) fn scan(&mut self, scan: Scan) -> FlinkStatus {
        let searches: Vec<_> = scan.dirs.iter().map(|dir| locate::search(dir)).collect();
        self.count_misses(&searches);
        self.renew_verdicts(scan);
        let found = searches.iter().flat_map(|search| search.found.iter().cloned());
        let (followed, skipped) = self.choose(by_job(locate::distinct(found.collect())));

        let mut fresh = Vec::new();
        for (key, files) in followed {
            let job = self.jobs.entry(key.clone()).or_insert_with(|| Job::new(key.clone()));
            let snapshots = job.read_new(files, scan.now_ms);
            fresh.extend(snapshots.into_iter().map(|new| (key.clone(), new)));
        }
        put_in_order(&mut fresh);
        for (key, snapshot) in fresh {
            self.add_snapshot(&key, snapshot, scan);
        }
        self.renew_verdicts(scan);
        self.drop_long_gone();

        let retries = self.jobs.values().filter(|job| job.missed == 0).map(Job::retries);
        let listings = searches.iter().map(|search| search.listings);
        self.repeated_requests = listings.sum::<u64>() + retries.sum::<usize>() as u64;
        let dirs = scan.dirs.iter().zip(&searches);
        FlinkStatus {
            dirs: dirs.map(|(dir, search)| self.dir_status(dir, search, scan.clusters)).collect(),
            jobs: self
                .jobs
                .values()
                .filter_map(|it| it.status(scan.clusters, scan.now_ms))
                .collect(),
            jobs_skipped: skipped.len(),
            verdicts: self.verdicts,
            problems: Vec::from_iter(too_many_jobs(&skipped, scan.now_ms)),
            ..FlinkStatus::default()
        }
    }

    /// A folder that cannot be listed says nothing of its jobs, so their alerts stand. Past a number
    /// that only a lasting fault brings about, they count as gone after all.
    fn count_misses(&mut self, searches: &[Search]) {
        let has_room = self.jobs.len() <= 4 * MAX_JOBS;
        let unreadable = || searches.iter().flat_map(|search| &search.unreadable);
        for job in self.jobs.values_mut() {
            job.is_unlisted = has_room && unreadable().any(|folder| job.is_in(folder));
            job.missed = job.missed.saturating_add((!job.is_unlisted).into());
        }
    }

    fn renew_verdicts(&mut self, scan: Scan) {
        for job in self.jobs.values_mut().filter(|job| job.verdict.is_none() && job.is_present()) {
            if let Some(latest) = &job.latest {
                job.set_verdict(latest.judge(
                    latest.cluster(scan.clusters),
                    scan.settings,
                    scan.service,
                ));
            }
        }
    }

    /// Gives the jobs to follow, and the rest.
    fn choose(&self, mut newest_first: Vec<FoundJob>) -> (Vec<FoundJob>, Vec<FoundJob>) {
        let mut older = newest_first.split_off(MAX_JOBS.min(newest_first.len()));
        let is_alerting =
            |(key, _): &mut FoundJob| self.jobs.get(key).is_some_and(Job::is_alerting);
        newest_first.extend(older.extract_if(.., is_alerting).take(MAX_JOBS));
        (newest_first, older)
    }

    fn add_snapshot(&mut self, key: &JobKey, mut snapshot: Snapshot, scan: Scan) {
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
        let verdict = snapshot.judge(snapshot.cluster(scan.clusters), scan.settings, scan.service);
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

    /// An empty folder is healthy only on evidence, since an unmounted volume looks the same.
    fn dir_status(&mut self, dir: &Location, search: &Search, clusters: &Clusters) -> DirStatus {
        let is_listed = |job: &&mut Job| job.missed == 0 && !job.is_unlisted && job.is_in(dir);
        self.jobs.values_mut().filter(is_listed).for_each(|job| job.device = Some(search.device));

        let present = || self.jobs.values().filter(|job| job.is_present() && job.latest.is_some());
        let jobs = present().filter(|job| job.is_in(dir)).count();
        let seen_here = self.jobs.values().filter(|job| job.latest.is_some() && job.is_in(dir));
        let is_known_place = match seen_here.min_by_key(|job| job.missed) {
            Some(last_seen) => last_seen.device == Some(search.device),
            None => clusters.is_for_savepoints(dir) || present().next().is_some(),
        };
        let problem = match (&search.first_error, dir.store()) {
            (Some(why), None) => {
                Some(format!("cannot read {why}; check the mount and its permissions"))
            }
            (Some(why), Some(_)) => Some(format!("cannot list {why}")),
            _ if jobs > 0 || is_known_place || search.has_job_folder => None,
            _ => Some(format!(
                "`{dir}` holds no readable checkpoint or savepoint; check the path and the mount"
            )),
        };
        let health = if problem.is_some() { Health::Unknown } else { Health::Ok };
        DirStatus { path: dir.to_string(), health, problem, jobs }
    }
}

/// The job with the newest file first.
fn by_job(found: Vec<Entry>) -> Vec<FoundJob> {
    let mut jobs = BTreeMap::<_, Vec<_>>::new();
    for file in found {
        jobs.entry(JobKey::of(&file.location)).or_default().push(file);
    }
    let mut jobs: Vec<_> = jobs.into_iter().collect();
    jobs.sort_by_cached_key(|(_, files)| Reverse(newest_ms(files)));
    jobs
}

fn newest_ms(files: &[Entry]) -> u64 {
    files.iter().map(|file| file.modified_ms).max().unwrap_or(0)
}

fn too_many_jobs(skipped: &[FoundJob], now_ms: u64) -> Option<String> {
    let (newest, files) = skipped.first()?;
    (now_ms.saturating_sub(newest_ms(files)) < RECENT_MS).then(|| {
        format!(
            "more than {MAX_JOBS} jobs have written in the last hour, so some are not watched, such \
             as those in `{}`: share the folders out among several hosts",
            weir_base::text::printable(&newest.folder, 512)
        )
    })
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

//! The watcher on real folders, with the built-in policy and a virtual clock.

mod headline;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use tempfile::TempDir;
use weir_base::settings::Schema;

use super::scan::{MAX_JOBS, Scan, Watcher};
use super::status::{JobStatus, SnapshotStatus};
use super::*;
use crate::cluster::Clusters;
use crate::format::testing::{Out, fixture};

const HOUR_MS: u64 = 3_600_000;

static SCHEMA: Schema = Schema {
    areas: &[("", keys::KEYS), ("", metadata_keys::KEYS), ("", weir_engine::decision::KEYS)],
    checks: &[keys::check],
};

fn parse(settings: &[(&str, &str)]) -> Arc<Settings> {
    Arc::new(SCHEMA.settings(settings.iter().copied()).unwrap())
}

struct Scene {
    dir: TempDir,
    settings: Arc<Settings>,
    service: Arc<MetadataService>,
    watcher: Watcher,
    now_ms: u64,
}

impl Scene {
    fn new() -> Self {
        let dir = TempDir::new().unwrap();
        let settings = parse(&[("weir.flink.dirs", dir.path().to_str().unwrap())]);
        let watch = tokio::sync::watch::channel(Arc::clone(&settings)).1;
        let policy = Policy::load(&parse(&[]), None).unwrap();
        let service = MetadataService::new(policy, watch, Refusals::default());
        Self { dir, settings, service, watcher: Watcher::default(), now_ms: 1_000 * HOUR_MS }
    }

    /// Writes a file an hour after the one before.
    fn write(&mut self, folder: &str, bytes: &[u8]) -> PathBuf {
        self.now_ms += HOUR_MS;
        self.write_at(folder, bytes, self.now_ms)
    }

    fn write_at(&self, folder: &str, bytes: &[u8], at_ms: u64) -> PathBuf {
        let file = self.dir.path().join(folder).join("_metadata");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, bytes).unwrap();
        File::open(&file).unwrap().set_modified(UNIX_EPOCH + Duration::from_millis(at_ms)).unwrap();
        file
    }

    fn checkpoint(&mut self, job: usize, id: i64, elements: usize) -> PathBuf {
        self.write(&format!("{job:032x}/chk-{id}"), &Out::union_checkpoint(id, elements))
    }

    fn scan(&mut self) -> FlinkStatus {
        let clusters = &Clusters::new(&self.settings, |_| None);
        let (dirs, service) = (&clusters.dirs(), &self.service);
        self.watcher.scan(Scan {
            dirs,
            clusters,
            settings: &self.settings,
            service,
            now_ms: self.now_ms,
        })
    }

    fn restart(&mut self) {
        let stored = serde_json::to_string(&self.watcher.jobs_to_store()).unwrap();
        self.watcher = Watcher::resume(serde_json::from_str(&stored).unwrap());
    }
}

fn savepoint(restores: usize) -> Vec<u8> {
    fs::read(fixture(&format!("v6-flink2.3.0-union-growth-savepoint-{restores}/_metadata")))
        .unwrap()
}

fn latest(job: &JobStatus) -> &SnapshotStatus {
    job.latest.as_ref().unwrap()
}

fn verdicts(status: &FlinkStatus) -> Vec<&str> {
    status.jobs.iter().map(|job| &*latest(job).verdict).collect()
}

#[test]
fn union_growth_is_named_by_the_third_savepoint_across_job_ids() {
    let mut scene = Scene::new();
    for restores in 0..5 {
        scene.write(&format!("savepoint-00000{restores}-0123456789ab"), &savepoint(restores));
        let status = scene.scan();
        assert_eq!(verdicts(&status), ["allow", "allow", "warn", "warn", "warn"][..=restores]);
        if restores == 2 {
            let third = latest(&status.jobs[2]);
            let message = third.message.as_ref().unwrap();
            assert_eq!((third.bytes, third.previous_bytes), (113_207, Some(36_407)));
            assert!(message.contains("`union-offsets` of `holder`"), "{message}");
            let forecast = "400, 1600, then 6400 elements. In about 4 restores";
            assert!(message.contains(forecast), "{message}");
        }
    }
    let mut builder = StatusBuilder::default();
    scene.scan().report(&mut builder);
    assert_eq!((builder.headroom.len(), builder.alerts.len()), (1, 1), "only the last job alerts");
    assert_eq!(builder.headroom[0].health, Health::Warning);
}

#[test]
fn copies_with_meaningless_times_are_ordered_by_checkpoint_id() {
    let mut scene = Scene::new();
    for (position, restores) in [3, 0, 4, 2, 1].into_iter().enumerate() {
        let at_ms = HOUR_MS + position as u64;
        scene.write_at(&format!("copy-{restores}"), &savepoint(restores), at_ms);
    }
    assert_eq!(verdicts(&scene.scan()), ["allow", "allow", "warn", "warn", "warn"]);
}

#[test]
fn the_warning_survives_routine_checkpoints_deleted_jobs_and_restarts_until_it_is_fixed() {
    let mut scene = Scene::new();
    let mut id = 0;
    for (job, elements, expected) in
        [(1, 500, "allow"), (2, 2000, "allow"), (3, 8000, "warn"), (4, 1500, "allow")]
    {
        for drift in 0..20 {
            id += 1;
            let file = scene.checkpoint(job, id, elements + drift);
            assert_eq!(verdicts(&scene.scan()).last(), Some(&expected), "checkpoint {id}");
            fs::remove_dir_all(file.parent().unwrap()).unwrap();
        }
        scene.scan();
        assert_eq!(scene.scan().jobs, []);
        scene.restart();
    }
}

#[test]
fn growth_by_the_same_amount_each_time_is_not_multiplying_even_if_scans_miss_some() {
    for ids in [[1, 2, 3, 4, 5], [1, 3, 8, 9, 20]] {
        let mut scene = Scene::new();
        for id in ids {
            scene.checkpoint(1, id, 1000 * id as usize);
            assert_eq!(verdicts(&scene.scan()), ["allow"], "at checkpoint {id}");
        }
    }
}

#[test]
fn doubling_at_each_failover_of_one_job_is_multiplying() {
    let mut scene = Scene::new();
    for (id, expected) in (1..).zip(["allow", "allow", "warn", "warn"]) {
        scene.checkpoint(1, id, 500 << id);
        assert_eq!(verdicts(&scene.scan()), [expected]);
    }
}

#[test]
fn jobs_that_share_an_operator_id_keep_their_own_histories() {
    let mut scene = Scene::new();
    for id in 1..6 {
        scene.checkpoint(1, id, 2000);
        scene.checkpoint(2, id, 20_000);
        assert_eq!(verdicts(&scene.scan()), ["allow", "allow"]);
    }
    assert!(scene.scan().jobs.iter().all(|job| !job.superseded));
}

#[test]
fn a_job_is_superseded_only_from_its_own_folder() {
    let mut scene = Scene::new();
    let mut superseded_after = |folder: &str, id, elements| {
        scene.write(folder, &Out::union_checkpoint(id, elements));
        let status = scene.scan();
        let mut builder = StatusBuilder::default();
        status.report(&mut builder);
        let superseded = status.jobs.into_iter().filter(|job| job.superseded);
        (superseded.map(|job| job.id).collect::<Vec<_>>(), builder.alerts.len())
    };
    let [old, unrelated, restored] = [1, 2, 3].map(|job| format!("{job:032x}"));
    // Its offsets alone are over the frame size.
    assert_eq!(superseded_after(&format!("a/{old}/chk-10"), 10, 1_400_000), (vec![], 1));
    assert_eq!(superseded_after(&format!("b/{unrelated}/chk-9000"), 9000, 10), (vec![], 1));
    assert_eq!(superseded_after(&format!("a/{restored}/chk-11"), 11, 10), (vec![old], 0));
}

#[test]
fn steady_growth_gets_a_forecast() {
    let mut scene = Scene::new();
    for id in 1..=3 {
        scene.checkpoint(1, id, 300_000 + 50_000 * id as usize);
    }
    let status = scene.scan();
    let latest = latest(&status.jobs[0]);
    let hours_left = ((10 << 20) - latest.restore_bytes) as f64 / 400_000.0;
    assert_eq!((&*latest.verdict, latest.bytes_per_second), ("warn", Some(400_000.0 / 3600.0)));
    assert!((latest.seconds_to_limit.unwrap() - hours_left * 3600.0).abs() < 1.0);
}

#[test]
fn each_file_is_read_once_even_across_a_restart() {
    let mut scene = Scene::new();
    let file = scene.checkpoint(1, 1, 10);
    assert_eq!(scene.scan().verdicts.allowed, 1);

    // Same size and time, so only a second read could tell.
    let garbage = vec![0; fs::read(&file).unwrap().len()];
    scene.write_at(&format!("{:032x}/chk-1", 1), &garbage, scene.now_ms);
    assert_eq!(scene.scan().verdicts.allowed, 1);
    scene.restart();
    assert_eq!(scene.scan().jobs[0].health, Health::Ok);
}

#[test]
fn a_long_backlog_is_not_read_as_its_newer_files_go() {
    let mut scene = Scene::new();
    let files: Vec<_> = (1..=20).map(|id| scene.checkpoint(1, id, 10)).collect();
    assert_eq!(scene.scan().verdicts.allowed, 16);
    fs::remove_file(&files[10]).unwrap();
    let status = scene.scan();
    assert_eq!((status.verdicts.allowed, latest(&status.jobs[0]).checkpoint_id), (16, 20));
}

#[test]
fn a_late_copy_of_an_old_checkpoint_is_judged_but_is_not_the_latest() {
    let mut scene = Scene::new();
    scene.checkpoint(1, 9, 10);
    scene.scan();
    scene.write_at(&format!("{:032x}/chk-3", 1), &Out::union_checkpoint(3, 10), HOUR_MS);
    let status = scene.scan();
    assert_eq!((status.verdicts.allowed, latest(&status.jobs[0]).checkpoint_id), (2, 9));
}

#[test]
fn deleting_the_latest_savepoint_brings_back_the_one_before() {
    let mut scene = Scene::new();
    scene.write("savepoint-abcdef-1", &Out::union_checkpoint(1, 10));
    let bloated = scene.write("savepoint-abcdef-2", &Out::union_checkpoint(2, 1_400_000));
    assert_eq!(verdicts(&scene.scan()), ["reject"]);
    fs::remove_file(bloated).unwrap();
    scene.scan();
    assert_eq!(verdicts(&scene.scan()), ["allow"]);
}

#[test]
fn a_stray_copy_hides_no_job_below_it() {
    let mut scene = Scene::new();
    scene.write("", &Out::union_checkpoint(1, 10));
    scene.checkpoint(1, 9, 1_400_000);
    assert!(verdicts(&scene.scan()).contains(&"reject"));
}

#[test]
fn a_file_being_written_is_awaited_and_one_that_stays_truncated_is_unknown() {
    let mut scene = Scene::new();
    scene.checkpoint(1, 1, 10);
    let (folder, whole) = (format!("{:032x}/chk-2", 1), Out::union_checkpoint(2, 10));
    scene.write(&folder, &whole[..100]);
    let job = &scene.scan().jobs[0];
    assert_eq!((job.health, latest(job).checkpoint_id), (Health::Ok, 1));

    scene.now_ms += 60_000;
    let job = &scene.scan().jobs[0];
    assert_eq!(job.health, Health::Unknown);
    assert!(job.problem.as_ref().unwrap().contains("cut short: it ends at offset 100"));

    scene.write(&folder, &whole);
    let job = &scene.scan().jobs[0];
    assert_eq!((job.health, latest(job).checkpoint_id), (Health::Ok, 2));
}

#[test]
fn a_file_that_vanishes_between_the_search_and_the_read_is_skipped() {
    let mut scene = Scene::new();
    let file = scene.checkpoint(1, 1, 10);
    let found = locate::distinct(locate::search(&scene.dir.path().into()).found);
    fs::remove_file(file).unwrap();
    let mut job = Job::new(locate::JobKey::of(&found[0].location));
    assert_eq!(job.read_new(found, 0), []);
    assert_eq!(job.status(&Clusters::new(&scene.settings, |_| None), HOUR_MS), None);
}

#[test]
fn a_folder_with_nothing_finished_or_readable_is_unknown() {
    let mut scene = Scene::new();
    let health = |scene: &mut Scene| scene.scan().dirs[0].health;
    assert_eq!(health(&mut scene), Health::Unknown);

    let (job, whole) = (format!("{:032x}", 1), Out::union_checkpoint(1, 10));
    let file = scene.write(&format!("{job}/chk-1"), &whole);
    fs::rename(&file, file.with_file_name("._metadata.inprogress.1234")).unwrap();
    scene.write(&format!("{job}/shared/decoy"), &whole);
    assert_eq!((health(&mut scene), scene.scan().jobs), (Health::Unknown, vec![]));

    scene.write(&format!("{job}/chk-2"), b"not metadata");
    assert_eq!(health(&mut scene), Health::Unknown);
    assert_eq!(scene.scan().jobs[0].health, Health::Unknown);

    scene.checkpoint(1, 3, 10);
    assert_eq!((health(&mut scene), scene.scan().jobs[0].health), (Health::Ok, Health::Ok));

    fs::remove_dir_all(scene.dir.path()).unwrap();
    assert!(scene.scan().dirs[0].problem.as_ref().unwrap().starts_with("cannot read"));
}

#[test]
fn jobs_are_bounded_and_the_newest_are_kept() {
    let mut scene = Scene::new();
    for round in 0..2 {
        for job in 0..MAX_JOBS + 5 {
            scene.checkpoint(1000 * round + job, 1, 1);
        }
        let status = scene.scan();
        assert_eq!((status.jobs_skipped, status.problems), (5 + round * 205, vec![]));
        assert_eq!(status.verdicts.allowed as usize, (1 + round) * MAX_JOBS);
        assert_eq!(scene.scan().jobs[0].id, format!("{:032x}", 1000 * round + 5));
    }
    assert_eq!(scene.watcher.jobs_to_store().len(), MAX_JOBS + 50);
}

#[test]
fn a_scan_that_hangs_makes_everything_unknown() {
    let mut scene = Scene::new();
    scene.checkpoint(1, 1, 10);
    let start = clock::now();
    let view = View { status: scene.scan(), scanning_since: Some(start) };
    let after = |seconds| {
        let now = start + Duration::from_secs(seconds);
        let (views, installation) =
            ([(None, view.clone())].into(), Installation::unread(&scene.settings));
        let status =
            status_at(views, installation, &scene.settings, now, scene.now_ms + 1000 * seconds);
        let FlinkStatus { dirs, jobs, .. } = status.unwrap();
        (dirs[0].health, jobs[0].health, latest(&jobs[0]).age_seconds)
    };
    assert_eq!(after(5), (Health::Ok, Health::Ok, 5.0));
    assert_eq!(after(90), (Health::Unknown, Health::Unknown, 90.0));
}

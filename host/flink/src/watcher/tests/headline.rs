//! Which folders and jobs an operator is shown first, and which alerts must not go away.

use std::os::unix::fs::symlink;

use super::*;
use crate::watcher::scanner::pause;

/// Its offsets alone are over the frame size.
const TOO_MANY: usize = 1_400_000;

impl Scene {
    /// The health and the end of the name of each row of headroom, and the number of alerts.
    fn shown(&mut self) -> (Vec<(Health, char)>, usize) {
        let mut builder = StatusBuilder::default();
        self.scan().report(&mut builder);
        let rows =
            builder.headroom.iter().map(|row| (row.health, row.name.chars().last().unwrap()));
        (rows.collect(), builder.alerts.len())
    }

    fn watch(&mut self, folders: &[&str]) {
        let paths = folders.iter().map(|name| self.dir.path().join(name));
        let paths = paths.inspect(|path| fs::create_dir_all(path).unwrap());
        let dirs = Vec::from_iter(paths.map(|path| text::path(&path))).join(",");
        self.settings = parse(&[("weir.flink.dirs", &dirs)]);
    }
}

#[test]
fn a_201st_job_clears_no_alert_even_across_a_restart() {
    let mut scene = Scene::new();
    scene.write("bloated/job/chk-1", &Out::union_checkpoint(1, TOO_MANY));
    scene.scan();
    for job in 0..=MAX_JOBS {
        scene.write_at(
            &format!("{job:032x}/chk-1"),
            &Out::union_checkpoint(1, 1),
            scene.now_ms + 1,
        );
    }
    for _ in 0..2 {
        scene.scan();
        let status = scene.scan();
        assert_eq!((status.jobs.len(), status.jobs_skipped), (MAX_JOBS + 1, 1));
        assert!(status.problems[0].starts_with("more than 200 jobs have written in the last hour"));
        assert_eq!(scene.shown().0[0], (Health::Critical, 'b'));
        scene.restart();
    }
}

#[test]
fn a_symbolic_link_is_not_another_job() {
    let mut scene = Scene::new();
    scene.watch(&["a", "b"]);
    let file = scene.write("b/job/chk-1", &Out::union_checkpoint(1, 10));
    let folder = |up| file.ancestors().nth(up).unwrap();
    for (target, link) in [(1, "b/latest"), (2, "b/current"), (3, "b/job/loop"), (1, "a/latest")] {
        symlink(folder(target), scene.dir.path().join(link)).unwrap();
    }
    let status = scene.scan();
    assert_eq!(Vec::from_iter(status.jobs.iter().map(|job| &*job.id)), ["job"]);
    assert_eq!(status.verdicts.allowed, 1);
}

#[test]
fn an_empty_folder_is_the_headline_only_if_it_may_be_the_wrong_one() {
    let mut scene = Scene::new();
    scene.watch(&["savepoints"]);
    assert_eq!(scene.shown(), (vec![(Health::Ok, 's')], 0));
    scene.watch(&["a", "b"]);
    assert_eq!(scene.shown(), (vec![(Health::Unknown, 'a'), (Health::Unknown, 'b')], 2));

    scene.write("a/job-1/chk-1", &Out::union_checkpoint(1, 10));
    assert_eq!(scene.shown(), (vec![(Health::Ok, '1')], 0));

    // Flink deletes a cancelled job's checkpoints, and leaves its folders of state.
    scene.watch(&["a"]);
    fs::remove_dir_all(scene.dir.path().join("a/job-1")).unwrap();
    scene.scan();
    assert_eq!(scene.shown(), (vec![(Health::Ok, 'a')], 0));
    scene.watcher = Watcher::default();
    for state in ["shared", "taskowned"] {
        fs::create_dir_all(scene.dir.path().join("a/job-1").join(state)).unwrap();
    }
    assert_eq!(scene.shown(), (vec![(Health::Ok, 'a')], 0));
}

#[test]
fn a_job_that_has_stopped_gives_way_to_a_running_one_unless_it_cannot_restore() {
    let mut scene = Scene::new();
    for (job, elements) in [(1, 900_000), (2, TOO_MANY)] {
        scene.write_at(
            &format!("{job}/{job:032x}/chk-1"),
            &Out::union_checkpoint(1, elements),
            job * 10_000,
        );
    }
    assert_eq!(scene.shown().0, [(Health::Critical, '2'), (Health::Ok, '1')]);
    scene.write(&format!("3/{:032x}/chk-1", 3), &Out::union_checkpoint(1, 10));
    assert_eq!(scene.shown().0, [(Health::Critical, '2'), (Health::Ok, '3')]);
}

#[test]
fn a_job_in_a_folder_that_cannot_be_listed_keeps_its_alert() {
    let mut scene = Scene::new();
    scene.write("a/job-1/chk-1", &Out::union_checkpoint(1, TOO_MANY));
    scene.write("b/job-2/chk-1", &Out::union_checkpoint(1, 10));
    scene.scan();
    // A loop of links fails for root too, as no permission does.
    let folder = scene.dir.path().join("a");
    symlink("_metadata", folder.join("_metadata")).unwrap();
    for _ in 0..3 {
        assert_eq!(scene.shown().0[1..], [(Health::Critical, '1'), (Health::Ok, '2')]);
    }
    fs::remove_dir_all(folder).unwrap();
    scene.scan();
    assert_eq!(scene.shown(), (vec![(Health::Ok, '2')], 0));
}

#[test]
fn history_without_bounds_or_from_another_device_is_not_taken_for_health() {
    let mut scene = Scene::new();
    scene.watch(&["savepoints"]);
    let file = scene.write("savepoints/savepoint-abcdef-1", &Out::union_checkpoint(1, 100));
    let fresh = scene.scan();
    let mut stored = serde_json::to_value(scene.watcher.jobs_to_store()).unwrap();
    let resume = |stored: &serde_json::Value| {
        Watcher::resume(serde_json::from_value(stored.clone()).unwrap())
    };

    // As release 1.0 stored it.
    stored[0]["latest"].as_object_mut().unwrap().remove("task").unwrap();
    scene.watcher = resume(&stored);
    assert_eq!(scene.scan().jobs, fresh.jobs);

    // As if it were unmounted during a restart.
    fs::remove_file(file).unwrap();
    stored[0]["device"] = u64::MAX.into();
    scene.watcher = resume(&stored);
    scene.scan();
    assert_eq!(scene.shown(), (vec![(Health::Unknown, 's')], 1));
}

#[test]
fn listings_stay_within_their_number_for_a_day() {
    let defaults = parse(&[]);
    for requests in [1, 5, 6, 21, 41, 200] {
        let scans = 86_400.0 / pause(&defaults, requests).as_secs_f64();
        assert!(scans * requests as f64 <= 100_000.5, "{requests} requests");
    }
    assert_eq!(pause(&defaults, 1), Duration::from_secs(5));
}

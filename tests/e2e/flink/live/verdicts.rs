//! What Weir says of a savepoint, beside what Flink does with it.

use std::path::Path;

use serde_json::Value;

use super::{INLINE, NEW, OLD, fresh};
use crate::flink::inspect;
use crate::support::Weir;
use crate::support::flink::{Flink, Launch, Outcome};

/// The job's arguments and settings, the parallelism of the restore, Weir's result, and whether
/// Flink restores the job and checkpoints it.
type Row<'a> = (&'a str, &'a str, u32, &'a str, bool);

fn agree(version: &str, frame_size: &str, rows: &[Row]) {
    let Some(flink) = Flink::start(version, frame_size) else { return };
    for &(arguments, settings, parallelism, result, works) in rows {
        let savepoint = flink.launch(fresh(arguments, settings)).into_savepoint("CANONICAL");
        let restore = checked(&flink, &savepoint, parallelism);
        let launch =
            Launch { parallelism, restore: Some(&savepoint), ..fresh(arguments, settings) };
        let outcome = flink.launch(launch).outcome();
        println!("{version}, {frame_size}, {arguments}, to {parallelism}: {outcome:?}, {restore}");

        let found = (restore["result"].as_str().unwrap(), outcome == Outcome::Checkpoints);
        assert_eq!(found, (result, works), "{arguments}, to {parallelism}");
        let (message, bytes) = match outcome {
            Outcome::Checkpoints => continue,
            Outcome::NotDeployed(bytes) => (&restore["deployment"], bytes),
            Outcome::NotAcknowledged(bytes) => (&restore["acknowledgement"], bytes),
        };
        let [lower, upper] = ["lower_bytes", "upper_bytes"].map(|it| message[it].as_u64().unwrap());
        assert!((lower..=upper).contains(&bytes), "{bytes} is not within {message}");
    }
}

/// Weir learns the version and the frame size from the cluster's own folders.
fn checked(flink: &Flink, savepoint: &Path, parallelism: u32) -> Value {
    let (conf, parallelism) = (flink.path("conf"), parallelism.to_string());
    let flags = ["--flink-config", conf.to_str().unwrap(), "--parallelism", &parallelism];
    let run = inspect(&[savepoint], &[&flags[..], &["--json", "--check"]].concat());
    let restore = run.json()["restore"].take();
    run.exits((restore["result"] != "fits").into());
    restore
}

#[test]
#[ignore = "needs real Flink"]
fn flink_1_20_with_a_small_frame() {
    agree(
        OLD,
        "524288b",
        &[
            ("n=12000", "", 4, "fits", true),
            ("n=15000", "", 4, "may_not_fit", true),
            ("n=15700", "", 4, "may_not_fit", false),
            ("n=17000", "", 4, "does_not_fit", false),
            ("n=6000 ops=3", "", 4, "may_not_fit", false),
            ("n=300 ops=30", "", 4, "may_not_fit", false),
            ("n=20000 type=split", "", 4, "fits", true),
            ("n=20000 type=split", "", 2, "fits", true),
            ("n=20000 type=split", "", 1, "does_not_fit", false),
            ("n=2400 type=split ops=4 more=yes", INLINE, 1, "may_not_fit", false),
        ],
    );
}

#[test]
#[ignore = "needs real Flink"]
fn flink_1_20_with_the_default_frame() {
    agree(
        OLD,
        "10MiB",
        &[
            ("n=140000 ops=3", INLINE, 4, "may_not_fit", false),
            ("n=360000 type=split", INLINE, 4, "fits", true),
            ("n=360000 type=split", INLINE, 1, "does_not_fit", false),
        ],
    );
}

#[test]
#[ignore = "needs real Flink"]
fn flink_2_3_deploys_any_state_but_must_acknowledge_it() {
    agree(
        NEW,
        "2MB",
        &[
            ("n=20000", "", 4, "fits", true),
            ("n=50000", "", 4, "fits", true),
            ("n=80000 keep=own", "", 4, "may_not_fit", true),
            ("n=80000", "", 4, "may_not_fit", false),
            ("n=80000 type=split", "", 2, "fits", true),
            ("n=80000 type=split", "", 1, "does_not_fit", false),
        ],
    );
}

#[test]
#[ignore = "needs real Flink"]
fn flink_2_3_with_a_frame_below_the_offload_size() {
    agree(
        NEW,
        "512k",
        &[
            ("n=20000 keep=own", "", 4, "does_not_fit", false),
            ("n=40000 keep=own", "", 4, "may_not_fit", true),
        ],
    );
}

#[test]
#[ignore = "needs real Flink"]
fn the_watcher_warns_one_restore_ahead_and_leaves_a_healthy_job_alone() {
    let Some(flink) = Flink::start(NEW, "2MB") else { return };
    let weir = Weir::new().set("weir.flink.config", flink.path("conf").display());
    let weir = weir.set("weir.flink.scan-interval", "100ms").start();
    let seen = |id: &str| {
        let find = |status: &Value| {
            let mut jobs = status["flink"]["jobs"].as_array()?.iter();
            jobs.find(|job| job["id"] == id && job["latest"].is_object()).cloned()
        };
        find(&weir.wait_for_status("the job", |status| find(status).is_some())).unwrap()
    };

    let healthy = flink.launch(fresh("n=80000 keep=own", ""));
    let job = seen(&healthy.id);
    assert!(job["latest"]["restore_bytes"].as_u64().unwrap() > 2_000_000);
    assert_eq!((&job["health"], &job["flink_version"]), (&"ok".into(), &"2.3".into()));
    assert_eq!(job["frame_size_bytes"], 2_000_000);
    drop(healthy);

    let (mut savepoint, mut verdicts) = (None::<std::path::PathBuf>, Vec::new());
    let launch = Launch { parallelism: 8, ..fresh("n=600", "") };
    for _ in 0..3 {
        let job = flink.launch(Launch { restore: savepoint.as_deref(), ..launch });
        let latest = seen(&job.id)["latest"].take();
        verdicts.push(format!(
            "{} {}",
            latest["union_elements"],
            latest["verdict"].as_str().unwrap()
        ));
        savepoint = Some(job.into_savepoint("CANONICAL"));
    }
    assert_eq!(verdicts, ["4800 allow", "38400 warn", "307200 reject"]);
    let outcome = flink.launch(Launch { restore: savepoint.as_deref(), ..launch }).outcome();
    assert!(matches!(outcome, Outcome::NotAcknowledged(_)), "{outcome:?}");
}

//! The watcher inside `weir run`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use super::{publish, savepoint};
use crate::support::Weir;

fn watching(dir: &Path) -> Weir {
    Weir::new().set("weir.flink.dirs", dir.display()).set("weir.flink.scan-interval", "50ms")
}

/// Publishes a savepoint under a job id of its own, and waits for the verdict on it.
fn take_savepoint(weir: &Weir, dir: &Path, restores: usize) -> Value {
    publish(&savepoint(restores), &dir.join(format!("savepoint-00000{restores}-0123456789ab")));
    let is_ours = |job: &&Value| job["id"] == format!("00000{restores}");
    let ours = |status: &Value| {
        Some(status["flink"]["jobs"].as_array()?.iter().find(is_ours)?["latest"].clone())
    };
    ours(&weir.wait_for_status("the savepoint", |status| ours(status).is_some())).unwrap()
}

#[test]
fn union_growth_is_named_by_the_third_savepoint_and_a_restart_forgets_nothing() {
    let dir = TempDir::new().unwrap();
    let mut weir = watching(dir.path()).start();
    for restores in 0..2 {
        assert_eq!(take_savepoint(&weir, dir.path(), restores)["verdict"], "allow");
    }
    weir.stop();
    for restores in 0..2 {
        fs::remove_dir_all(dir.path().join(format!("savepoint-00000{restores}-0123456789ab")))
            .unwrap();
    }
    weir.restart();

    let third = take_savepoint(&weir, dir.path(), 2);
    assert_eq!((&third["verdict"], &third["bytes"]), (&"warn".into(), &113_207.into()));
    assert!(third["message"].as_str().unwrap().contains("`union-offsets`"), "{third}");
    let alerts = weir.status()["alerts"].take();
    assert!(alerts.as_array().unwrap().iter().any(|alert| alert["message"] == third["message"]));
    weir.wait_for_log("`union-offsets`");

    let metric = |name: &str, more: &str| {
        let folder = dir.path().display();
        weir.metric(&format!(r#"weir_flink_{name}{{job_id="000002",folder="{folder}"{more}}}"#))
    };
    let holder = r#",operator_id="996b6a87ee8aaf9605e65217f0f9304b""#;
    assert_eq!(metric("metadata_bytes", ""), Some(113_207.0));
    assert_eq!(metric("metadata_change_bytes", ""), Some(76_800.0));
    assert_eq!(metric("verdict", r#",verdict="warn""#), Some(1.0));
    let operator = format!(r#"{holder},operator="holder""#);
    assert_eq!(metric("operator_bytes", &operator), Some(106_741.0));
    let state = format!(r#"{holder},state="union-offsets""#);
    assert_eq!(metric("union_state_elements", &state), Some(6400.0));
    assert!(metric("metadata_age_seconds", "").is_some_and(|age| age < 600.0));

    for restores in 3..5 {
        assert_eq!(take_savepoint(&weir, dir.path(), restores)["verdict"], "warn");
    }
}

#[test]
fn an_empty_or_missing_folder_is_unknown_until_a_checkpoint_comes() {
    let root = TempDir::new().unwrap();
    let dir = root.path().join("checkpoints");
    let weir = watching(&dir).start();
    let unknown = || weir.metric(&format!(r#"weir_flink_dir_unknown{{dir="{}"}}"#, dir.display()));
    let wait_for_problem = |text: &str| {
        let has_it = |status: &Value| {
            status["flink"]["dirs"][0]["problem"].as_str().is_some_and(|p| p.contains(text))
        };
        let status = weir.wait_for_status(text, has_it);
        let is_unknown =
            |entry: &Value| entry["kind"] == "checkpoint" && entry["health"] == "unknown";
        assert!(status["headroom"].as_array().unwrap().iter().any(is_unknown));
        assert_eq!(unknown(), Some(1.0));
    };
    wait_for_problem("No such file");
    fs::create_dir(&dir).unwrap();
    wait_for_problem("holds no readable checkpoint");

    publish(&savepoint(0), &dir.join("a".repeat(32)).join("chk-2"));
    weir.wait_for_status("health", |status| status["flink"]["dirs"][0]["health"] == "ok");
    assert_eq!(unknown(), Some(0.0));
}

#[test]
fn folders_and_limits_can_change_while_it_runs() {
    let dir = TempDir::new().unwrap();
    publish(&savepoint(4), &dir.path().join("chk-10"));
    let weir = Weir::new().set("weir.flink.scan-interval", "1h").start();
    assert_eq!(weir.status()["flink"], Value::Null);

    for (setting, verdict) in [
        ("", "allow"),
        ("weir.flink.frame-size: 512kb", "reject"),
        ("weir.policy.metadata.warn-ratio: 5%", "warn"),
        ("weir.metadata.flink.max-bytes: 800kb", "reject"),
    ] {
        weir.write_config(&format!("weir.flink.dirs: {}\n{setting}\n", dir.path().display()));
        let status = weir.wait_for_status(verdict, |status| {
            status["flink"]["jobs"][0]["latest"]["verdict"] == verdict
        });
        assert_eq!(status["flink"]["verdicts"]["allowed"], 1, "the file is read once");
    }
}

#[test]
fn a_url_of_another_storage_is_refused_with_advice_on_mounting() {
    let mut weir = Weir::new().set("weir.flink.dirs", "hdfs://name/checkpoints");
    weir.try_start().unwrap_err().says("mount that storage");
}

#[test]
fn flinks_configuration_gives_the_folders_and_the_frame_size_and_is_followed() {
    let home = TempDir::new().unwrap();
    publish(&savepoint(4), &home.path().join(format!("checkpoints/{:032x}/chk-10", 1)));
    fs::create_dir(home.path().join("sp")).unwrap();
    let configure = |frame_size: &str| {
        let home = home.path().display();
        let text = format!(
            "pekko.framesize: {frame_size}\nstate:\n  checkpoints.dir: file://{home}/checkpoints\n  \
             savepoints.dir: file://{home}/sp\n"
        );
        fs::write(format!("{home}/next"), text).unwrap();
        fs::rename(format!("{home}/next"), format!("{home}/config.yaml")).unwrap();
    };
    configure("524288b");
    let weir = Weir::new().set("weir.flink.config", home.path().display());
    let weir = weir.set("weir.flink.scan-interval", "50ms").start();
    let status = weir.wait_for_alert("over the limit of 524288 (pekko.framesize in");
    assert_eq!(status["flink"]["dirs"][1]["health"], "ok");

    configure("[");
    assert_eq!(weir.wait_for_alert("cannot use Flink's configuration")["health"], "critical");
    configure("2MB");
    let is_judged = |status: &Value| status["flink"]["jobs"][0]["frame_size_bytes"] == 2_000_000;
    weir.wait_for_status("the larger frame", |it| {
        is_judged(it) && it["flink"]["jobs"][0]["health"] == "ok"
    });
}

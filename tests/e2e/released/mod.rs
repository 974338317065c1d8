//! An earlier release's API and names, what it stored, and modules built for it still work.

#[rustfmt::skip]
mod api;
mod names;
mod v1_1;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use weir::policy::DecisionKind;

use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, Weir, has_alert, repository, run, sha256, weir};

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/v1").join(name)
}

fn module(decision: DecisionKind) -> PathBuf {
    fixture(&format!("modules/{decision}.wasm"))
}

fn server() -> Weir {
    Weir::new()
        .set("tablet-server.id", 1)
        .set("tablet-server.advertised-resource.memory-size", "1gb")
}

#[test]
fn each_module_loads_and_replays_its_log_with_no_difference() {
    for &decision in DecisionKind::ALL {
        let [module, log] = [module(decision), fixture("state")].map(PathBuf::into_os_string);
        let report =
            weir(["policy".into(), "replay".into(), "--json".into(), module, log]).success().json();
        assert!(report["replayed"].as_u64() > Some(0), "{decision}: {report}");
        assert_eq!([&report["different"], &report["unreadable"]], [0, 0], "{decision}");
    }
}

#[test]
fn a_state_folder_gives_back_its_lock_modules_rollback_overrides_and_reservations() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    disk.fill_to(0.82);
    let host = server().on(&disk);
    run(Command::new("cp").arg("-r").arg(fixture("state")).arg(host.state_dir())).success();
    let flink = host.path("flink");
    let history = fs::read_to_string(fixture("state/flink.json")).unwrap();
    fs::write(
        host.state_dir().join("flink.json"),
        history.replace("/srv/flink", flink.to_str().unwrap()),
    )
    .unwrap();
    // With the files broken, only the state folder can supply the modules.
    DecisionKind::ALL
        .iter()
        .for_each(|decision| host.write_policy(&format!("{decision}.wasm"), b""));
    // Two savepoints on, the growth is known only if the first is remembered.
    for step in [1, 2] {
        let savepoint = flink.join(format!("savepoint-bbbbb{step}-000000000000"));
        let sample =
            format!("tests/fixtures/flink/v6-flink2.3.0-union-growth-savepoint-{step}/_metadata");
        fs::create_dir_all(&savepoint).unwrap();
        fs::copy(repository().join(sample), savepoint.join("_metadata")).unwrap();
    }

    let host = host.set("weir.flink.dirs", flink.display()).start();
    let status = host
        .wait_for_status("the union state's growth", |status| has_alert(status, "union-offsets"));
    assert!(
        status["alerts"].as_array().unwrap().iter().all(|alert| alert["source"] != "state"),
        "{status}"
    );
    assert_eq!(status["disk"]["locked"], true);
    assert_eq!(status["cluster"]["kv_leader_replica_count"], 120);
    assert_eq!(status["cluster"]["kv_leader_replica_capacity"], 128);
    for &decision in DecisionKind::ALL {
        let policy = &status["policies"][decision.name()];
        if decision == DecisionKind::Metadata {
            assert_eq!(
                [&policy["source"], &policy["override"]["kind"]],
                ["builtin", "rolled_back"]
            );
        } else {
            assert_eq!(policy["source"], "file");
            assert_eq!(policy["sha256"], sha256(&fs::read(module(decision)).unwrap()));
        }
    }
}

#[test]
fn znodes_give_back_their_settings_and_reservations() {
    let Some(ensemble) = Ensemble::start() else { return };
    let stored: Value = serde_json::from_slice(&fs::read(fixture("znodes.json")).unwrap()).unwrap();
    let znodes = Znodes::connect(&ensemble.address());
    stored.as_object().unwrap().iter().for_each(|(path, data)| znodes.put(path, data));

    let host = server().args(["--zookeeper", &ensemble.address()]).start();
    host.wait_for_status("the stored count and limit", |status| {
        let cluster = &status["cluster"];
        json!([cluster["kv_leader_replica_count"], cluster["kv_leader_replica_capacity"]])
            == json!([16, 128])
    });
}

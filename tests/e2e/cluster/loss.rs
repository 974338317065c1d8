//! ZooKeeper comes back empty, or from an older copy.

use std::fs;

use serde_json::{Value, json};

use super::{MEMORY, RESERVED, admit, assert_told_to_retry, await_gauges, final_verdict};
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, Weir, has_alert};
use crate::write::{LIMIT, wait_for_verdict};

const ALERT: &str = "ZooKeeper has lost data";

/// Adds 64 places once the limit is on. A server refuses a session that has seen more than it has,
/// so the timeout is how long a host takes to come back.
fn host(ensemble: &Ensemble, id: u32) -> Weir {
    let config = format!("tablet-server.id: {id}\n{MEMORY}: 64mb\n");
    let weir = Weir::new().config(&config).set("weir.zookeeper.session-timeout", "6s");
    weir.args(["--zookeeper", &ensemble.address()])
}

#[track_caller]
fn share(host: &Weir, settings: &[String]) {
    host.wait_for_status("ZooKeeper", |status| status["cluster"]["stale"] == false);
    host.cli(["config", "set"].into_iter().chain(settings.iter().map(String::as_str))).success();
}

fn remembered(host: &Weir) -> Value {
    let file = fs::read(host.state_dir().join("cluster.json")).unwrap_or_default();
    serde_json::from_slice::<Value>(&file).unwrap_or_default()["data"]["shared"].take()
}

#[test]
fn an_empty_ensemble_changes_no_setting_and_admits_nothing_until_it_is_restored() {
    let (Some(mut ensemble), Some(disk)) = (Ensemble::start(), Disk::new(16 << 20)) else { return };
    let (mut first, second) = (host(&ensemble, 1).on(&disk).start(), host(&ensemble, 2).start());
    share(&first, &[format!("{RESERVED}=1mb"), format!("{LIMIT}=0.95")]);
    disk.fill_to(0.9);
    await_gauges(&first, 0, 128);
    assert_eq!(final_verdict(&first, "db.old", 100)["verdict"], "allow");
    await_gauges(&second, 100, 128);
    let before = remembered(&first);
    assert_eq!(before["lasting"][LIMIT], "0.95");

    ensemble.restart_from(None);
    first.wait_for_alert(ALERT);
    first.restart();
    let newcomer = host(&ensemble, 3).start();
    for host in [&first, &second, &newcomer] {
        let status = host.wait_for_alert(ALERT);
        assert_eq!(status["cluster"]["zookeeper"]["loss"]["settings"], true);
        assert_told_to_retry(&admit(host, "db.huge", 100_000), "weir cluster recover");
        assert_eq!(host.metric("weir_cluster_data_lost"), Some(1.0));
    }
    assert_eq!(first.verdict("client")["verdict"], "allow");
    assert_eq!(remembered(&first), before);
    first.cli(["config", "set", "weir.admission.timeout=9s"]).fails_with("weir cluster recover");
    let (address, archive) = (ensemble.address(), first.path("archive").display().to_string());
    let trim = ["zk", "trim", "--zookeeper", &address, "--apply", "--archive-dir", &archive];
    first.cli(trim).fails_with("ZooKeeper has lost some: `weir status` says how");

    let recovered = newcomer.cli(["cluster", "recover", "--restore"]).success();
    recovered.says(&format!("{LIMIT}: 0.95")).says("Lost reservations do not count");
    for host in [&first, &second, &newcomer] {
        assert!(!has_alert(&await_gauges(host, 0, 192), ALERT));
    }
    assert_eq!(final_verdict(&second, "db.huge", 100_000)["code"], 71);
    assert_eq!(final_verdict(&second, "db.old", 100)["verdict"], "allow");
    second.cli(["cluster", "recover", "--accept"]).success().says("nothing was changed");
}

#[test]
fn an_older_copy_is_noticed_and_its_settings_apply_only_once_the_loss_is_accepted() {
    let (Some(mut ensemble), Some(disk)) = (Ensemble::start(), Disk::new(16 << 20)) else { return };
    let weir = host(&ensemble, 1).on(&disk).start();
    share(&weir, &[format!("{RESERVED}=1mb")]);
    assert_eq!(final_verdict(&weir, "db.kept", 10)["verdict"], "allow");
    let older = ensemble.backup();
    share(&weir, &[format!("{LIMIT}=0.95")]);
    assert_eq!(final_verdict(&weir, "db.lost", 50)["verdict"], "allow");
    let latest = ensemble.backup();
    disk.fill_to(0.9);

    ensemble.restart_from(Some(&older));
    let loss = weir.wait_for_alert(ALERT)["cluster"]["zookeeper"]["loss"].take();
    assert_eq!(json!([loss["ledger"], loss["settings"]]), json!([true, true]));
    assert_told_to_retry(&admit(&weir, "db.new", 50), ALERT);
    assert_eq!(weir.verdict("client")["verdict"], "allow");

    // The right copy needs no command.
    ensemble.restart_from(Some(&latest));
    assert!(!has_alert(&await_gauges(&weir, 60, 64), ALERT));

    ensemble.restart_from(Some(&older));
    weir.wait_for_alert(ALERT);
    weir.cli(["cluster", "recover", "--accept"]).success();
    await_gauges(&weir, 10, 64);
    wait_for_verdict(&weir, "reject");
}

//! ZooKeeper paused, without a quorum, gone at the start, and a session that expires.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    RESERVED, SESSION_TIMEOUT, TIMEOUT, admit, assert_told_to_retry, await_gauges, final_verdict,
    member,
};
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, Weir};

fn await_stale(host: &Weir) -> Value {
    host.wait_for_status("a stale view", |status| status["cluster"]["stale"] == true)
}

#[test]
fn a_paused_ensemble_gives_retriable_refusals_and_the_disk_is_still_guarded() {
    let (Some(ensemble), Some(disk)) = (Ensemble::start(), Disk::new(16 << 20)) else { return };
    let host = member(&ensemble, 1, "100mb")
        .on(&disk)
        .set("server.data-disk.write-limit-ratio", "0.85")
        .set("server.data-disk.check-interval", "100ms")
        .set(SESSION_TIMEOUT, "6s")
        .set(TIMEOUT, "500ms")
        .start();
    assert_eq!(final_verdict(&host, "db.a", 40)["verdict"], "allow");

    ensemble.pause();
    assert_told_to_retry(&admit(&host, "db.b", 40), "ask again");
    assert_eq!(await_stale(&host)["cluster"]["kv_leader_replica_count"], 40);
    assert_eq!(host.metric("weir_cluster_stale"), Some(1.0));
    assert_told_to_retry(&admit(&host, "db.b", 40), "ZooKeeper");
    host.delete("/v1/admit/db.a").refused(503, "ask again");
    let log_table = host.post("/v1/admit", json!({"name": "db.l", "kind": "log"})).ok();
    assert_eq!(log_table["verdict"], "allow");
    disk.fill_to(0.9);
    host.wait_for_status("the lock", |status| status["disk"]["locked"] == true);
    let leaders = host.post("/v1/leaders", json!({"candidates": [1]})).ok();
    assert_eq!(json!([leaders["eligible"], leaders["stale"]]), json!([[], true]));

    host.cli(["config", "set", &format!("{RESERVED}=0")]).fails_with("--local");
    host.cli(["config", "set", "--local", &format!("{RESERVED}=0")]).success();
    assert_eq!(admit(&host, "db.c", 999), json!({"verdict": "allow", "counted": false}));
    host.cli(["config", "unset", "--local", RESERVED]).success();

    ensemble.resume();
    assert_eq!(final_verdict(&host, "db.b", 40)["verdict"], "allow");
    assert_eq!(await_gauges(&host, 80, 100)["cluster"]["zookeeper"]["hosts"], 1);
}

#[test]
fn a_lost_quorum_is_survived_and_a_restart_meanwhile_keeps_the_shared_limit() {
    let Some(mut ensemble) = Ensemble::builder().members(3).start() else { return };
    let mut host = member(&ensemble, 1, "100mb").set(RESERVED, "0").set(TIMEOUT, "500ms").start();
    await_gauges(&host, 0, -1);
    host.cli(["config", "set", &format!("{RESERVED}=2mb")]).success();
    assert_eq!(final_verdict(&host, "db.a", 50)["verdict"], "allow");

    let leader = ensemble.kill_leader();
    ensemble.kill((leader + 1) % 3);
    await_stale(&host);
    assert_told_to_retry(&admit(&host, "db.b", 1), "ZooKeeper");
    host.restart();
    assert_eq!(host.get("/readyz").status, 200);
    host.wait_for_alert("cannot reach ZooKeeper");
    assert_told_to_retry(&admit(&host, "db.b", 1), "cannot reach ZooKeeper");

    ensemble.restart(leader);
    assert_eq!(await_gauges(&host, 50, 50)["cluster"]["zookeeper"]["hosts"], 1);
    assert_eq!(final_verdict(&host, "db.b", 1)["code"], 71);
}

#[test]
fn a_host_whose_session_expires_registers_again_and_sees_what_it_missed() {
    let Some(ensemble) = Ensemble::start() else { return };
    let steady = member(&ensemble, 1, "100mb").start();
    let frozen = member(&ensemble, 2, "100mb").set(SESSION_TIMEOUT, "4s").start();
    let session = |status: Value| status["cluster"]["zookeeper"]["session_id"].clone();
    let first_session = session(await_gauges(&frozen, 0, 200));
    await_gauges(&steady, 0, 200);

    frozen.signal(Signal::STOP);
    await_gauges(&steady, 0, 100);
    assert_eq!(admit(&steady, "db.a", 100)["verdict"], "allow");
    steady.cli(["config", "set", &format!("{RESERVED}=2mb")]).fails_with("(server 2): missing");
    frozen.signal(Signal::CONT);

    assert_eq!(final_verdict(&frozen, "db.b", 1)["code"], 71);
    assert_ne!(session(await_gauges(&frozen, 100, 100)), first_session);
    await_gauges(&steady, 100, 100);
    // The new session has its watches.
    assert_eq!(steady.delete("/v1/admit/db.a").ok()["released"], true);
    await_gauges(&frozen, 0, 100);
}

#[test]
fn a_host_that_starts_in_an_outage_waits_for_the_others_before_it_admits_without_a_limit() {
    let Some(mut ensemble) = Ensemble::start() else { return };
    ensemble.kill(0);
    let coordinator = Weir::new().args(["--zookeeper", &ensemble.address()]);
    let coordinator = coordinator.set(RESERVED, "1mb").set(SESSION_TIMEOUT, "10min").start();
    coordinator.wait_for_alert("cannot reach ZooKeeper");
    ensemble.restart(0);
    await_gauges(&coordinator, 0, -1);
    assert_told_to_retry(&admit(&coordinator, "db.t", 1000), "still registering");
    let _server = member(&ensemble, 1, "100mb").start();
    assert_eq!(final_verdict(&coordinator, "db.t", 1000)["code"], 71);
}

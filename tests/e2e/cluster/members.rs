//! Registration, leadership and shared settings.

use serde_json::{Value, json};
use weir::admission::Kind;

use super::{MEMORY, RESERVED, TIMEOUT, admit, assert_told_to_retry, await_gauges, member};
use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, Run, Weir, has_alert, wait_until};

#[test]
fn three_servers_of_32gb_and_one_unknown_hold_16384_and_membership_is_followed() {
    let Some(ensemble) = Ensemble::start() else { return };
    let bare = || Weir::new().args(["--zookeeper", &ensemble.address()]).set(RESERVED, "8mb");
    let mut known = [1, 2, 3].map(|id| member(&ensemble, id, "32gb").set(RESERVED, "8mb").start());
    // A sidecar's own cgroup says nothing of its server, and a host with no id is no server.
    let unknown = bare().set("weir.server-id", 4).start();
    let coordinator = bare().set(MEMORY, "1tb").start();
    let cluster = await_gauges(&coordinator, 0, 16384)["cluster"].take();
    assert_eq!(json!([cluster["live_servers"], cluster["servers_with_memory"]]), json!([4, 3]));
    assert_eq!(cluster["zookeeper"]["hosts"], 5);

    known[2].stop();
    await_gauges(&coordinator, 0, 12288);
    known[1].stop();
    coordinator.wait_for_alert("1 of 2 live servers report memory");
    await_gauges(&coordinator, 0, -1);

    let pid = format!("weir.resources.pid={}", std::process::id());
    unknown.cli(["config", "set", "--local", &pid]).success();
    let detected = unknown.cli(["resources", "--json"]).success().json()["memory_bytes"].as_i64();
    await_gauges(&coordinator, 0, (detected.unwrap() + (32 << 30)) / (8 << 20));
}

#[test]
fn an_embedded_host_needs_no_runtime_and_advertises_its_own_memory() {
    let Some(ensemble) = Ensemble::start() else { return };
    let sidecar = member(&ensemble, 1, "100mb").start();
    let embedded = weir::Host::builder()
        .set("zookeeper.address", ensemble.address())
        .set("weir.server-id", "2")
        .set(TIMEOUT, "60s")
        .build()
        .unwrap();
    let verdict = embedded.admission().admit_blocking("db.t", Kind::Kv, 7).unwrap();
    assert_eq!(verdict.rejection(), None);
    let own = sidecar.cli(["resources", "--json"]).success().json()["memory_bytes"].as_i64();
    await_gauges(&sidecar, 7, 100 + (own.unwrap() >> 20));
    drop(embedded);
    await_gauges(&sidecar, 7, 100);
}

#[test]
fn a_duplicate_id_is_reported_and_a_crash_leaves_none_behind() {
    let Some(ensemble) = Ensemble::start() else { return };
    let mut first = member(&ensemble, 1, "100mb").start();
    let mut twin = member(&ensemble, 1, "100mb").start();
    let status = first.wait_for_alert("server id `1` is claimed by more than one host");
    assert_eq!(status["cluster"]["zookeeper"]["duplicate_ids"], json!(["1"]));
    assert_eq!(status["cluster"]["kv_leader_replica_capacity"], 100);
    twin.stop();

    assert_eq!(admit(&first, "db.t", 60)["verdict"], "allow");
    first.restart();
    let status = await_gauges(&first, 60, 100);
    assert_eq!(status["cluster"]["zookeeper"]["hosts"], 1);
    assert!(!has_alert(&status, "claimed"));
}

#[test]
fn znodes_that_are_deleted_come_back_and_those_of_a_later_version_are_left_alone() {
    let Some(ensemble) = Ensemble::start() else { return };
    let (host, znodes) =
        (member(&ensemble, 1, "100mb").start(), Znodes::connect(&ensemble.address()));
    assert_eq!(admit(&host, "db.t", 60)["verdict"], "allow");
    let registration = format!("/fluss-weir/hosts/{}", znodes.children("/fluss-weir/hosts")[0]);
    znodes.delete(&registration);
    wait_until("the registration to come back", || znodes.get(&registration)["server_id"] == "1");

    let later = json!({"version": 2});
    let page = format!("/fluss-weir/ledger/{}", znodes.children("/fluss-weir/ledger")[0]);
    let paths = [&*page, "/fluss-weir/ledger", "/fluss-weir/settings"];
    for path in paths {
        znodes.put(path, &later);
        assert_told_to_retry(&admit(&host, "db.t", 60), "format version 2");
    }
    assert_eq!(host.status()["cluster"]["stale"], true);
    host.cli(["config", "set", &format!("{RESERVED}=2mb")]).fails_with("format version 2");
    assert!(paths.iter().all(|path| znodes.get(path) == later));

    znodes.delete("/fluss-weir/ledger");
    assert!(!has_alert(&await_gauges(&host, 0, 100), "cannot use the ledger"));
    assert_eq!(admit(&host, "db.other", 100)["verdict"], "allow");
}

#[test]
fn a_server_with_a_full_disk_is_refused_kv_leadership_until_the_delay_has_passed() {
    let (Some(ensemble), Some(disk)) = (Ensemble::start(), Disk::new(16 << 20)) else { return };
    let coordinator = member(&ensemble, 1, "100mb").start();
    let _filling = member(&ensemble, 2, "100mb")
        .on(&disk)
        .set("server.data-disk.write-limit-ratio", "0.85")
        .set("server.data-disk.check-interval", "100ms")
        .start();
    let ask = |kind| {
        coordinator.post("/v1/leaders", json!({"kind": kind, "candidates": [2, "1", 9]})).ok()
    };
    let await_locked = |servers| {
        coordinator
            .wait_for_status("the disk's state", |s| s["cluster"]["servers_locked"] == servers)
    };
    await_gauges(&coordinator, 0, 200);
    assert_eq!(ask("kv")["eligible"], json!(["2", "1"]));

    disk.fill_to(0.9);
    await_locked(1);
    let answer = ask("kv");
    let refused: Value =
        answer["refused"].as_array().unwrap().iter().map(|r| json!([r["id"], r["code"]])).collect();
    assert_eq!((&answer["eligible"], refused), (&json!(["1"]), json!([["2", 70], ["9", 1001]])));
    assert_eq!(ask("log")["eligible"], json!(["2", "1"]));

    coordinator.cli(["config", "set", "coordinator.offline-leader.retry-delay=1h"]).success();
    disk.free();
    await_locked(0);
    assert!(ask("kv")["refused"][0]["message"].as_str().unwrap().contains("not offered again"));
    coordinator.cli(["config", "set", "coordinator.offline-leader.retry-delay=200ms"]).success();
    wait_until("the delay to pass", || ask("kv")["eligible"] == json!(["2", "1"]));
}

#[test]
fn config_set_reaches_every_host_and_says_which_applied_it() {
    let Some(ensemble) = Ensemble::start() else { return };
    let recover = "server.data-disk.write-recover-ratio";
    let first = member(&ensemble, 1, "100mb").start();
    let second = member(&ensemble, 2, "100mb").set(recover, "0.9").start();
    await_gauges(&first, 0, 200);
    let outcomes = |run: &Run| -> Value {
        let hosts = run.json()["hosts"].take();
        hosts.as_array().unwrap().iter().map(|h| json!([h["server_id"], h["outcome"]])).collect()
    };

    let set = first.cli(["config", "set", "--json", &format!("{RESERVED}=2mb")]).success();
    assert_eq!(outcomes(&set), json!([["1", "applied"], ["2", "applied"]]));
    assert_eq!(second.status()["cluster"]["kv_leader_replica_capacity"], 100);
    let late = member(&ensemble, 3, "100mb").start();
    await_gauges(&late, 0, 150);
    drop(late.cli(["config", "set", &format!("{RESERVED}=-1mb")]).exits(1));

    // The second host's own recover ratio is above this limit.
    let limit = "server.data-disk.write-limit-ratio";
    let set = first.cli(["config", "set", "--json", &format!("{limit}=0.85")]).exits(1);
    assert_eq!(outcomes(&set), json!([["1", "applied"], ["2", "refused"], ["3", "applied"]]));
    assert_eq!(second.status()["disk"]["limit_ratio"], 1.0);
    second.cli(["config", "unset", limit]).success();

    first.cli(["config", "set", "--for", "2s", &format!("{RESERVED}=0")]).success();
    await_gauges(&second, 0, 150);
    await_gauges(&first, 0, 150);
    late.cli(["config", "unset", RESERVED]).success();
    assert_eq!(first.status()["cluster"]["kv_leader_replica_capacity"], 300);
}

#[test]
fn a_host_that_has_refused_the_shared_limit_does_not_admit_without_it() {
    let Some(ensemble) = Ensemble::start() else { return };
    let first = member(&ensemble, 1, "100mb").set(RESERVED, 0).start();
    await_gauges(&first, 0, -1);
    let limit = "server.data-disk.write-limit-ratio=0.88";
    first.cli(["config", "set", &format!("{RESERVED}=1mb"), limit]).success();

    let recover = "server.data-disk.write-recover-ratio";
    let mut second = member(&ensemble, 2, "100mb").set(RESERVED, 0).set(recover, 0.9).start();
    assert_told_to_retry(&admit(&second, "db.t", 5000), "this host has refused config set");
    second.cli(["config", "set", "--local", &format!("{recover}=0.8")]).success();
    assert_eq!(admit(&second, "db.t", 5000)["code"], 71);

    // What it has taken in the end is what it starts with.
    let kept = second.state_dir().join("cluster.json");
    wait_until("the state folder", || std::fs::read_to_string(&kept).unwrap().contains(RESERVED));
    second.stop();
}

//! One host with no ZooKeeper.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use super::{MEMORY, RESERVED, admit, await_gauges, server};
use crate::support::{Disk, Weir, has_alert, wait_until};

#[test]
fn the_limit_refuses_in_flusss_words_and_changes_without_a_restart() {
    let host = server(1, "100mb").start();
    assert_eq!(admit(&host, "shop.orders", 96), json!({"verdict": "allow", "counted": true}));
    assert_eq!(
        admit(&host, "shop.days.mon", 5),
        json!({
            "verdict": "reject", "error": "INSUFFICIENT_KV_LEADER_REPLICA_CAPACITY", "code": 71,
            "retriable": false,
            "message": "Not enough KV leader replica capacity. observedKvLeaderReplicaCount=96, \
                        requestedKvLeaderReplicaCount=5, kvLeaderReplicaCapacity=100.",
        })
    );
    let log = host.post("/v1/admit", json!({"name": "shop.clicks", "kind": "log", "buckets": 999}));
    assert_eq!(log.ok(), json!({"verdict": "allow", "counted": false}));
    assert_eq!(host.metric("weir_kv_leader_replicas"), Some(96.0));
    assert_eq!(host.metric("weir_kv_leader_replica_capacity"), Some(100.0));
    assert_eq!(host.metric(r#"weir_admissions_total{verdict="reject"}"#), Some(1.0));
    assert_eq!(host.status()["refusals"][0]["subject"], "shop.days.mon");

    host.cli(["config", "set", &format!("{RESERVED}=-8mb")]).fails_with(RESERVED);
    assert_eq!(admit(&host, "shop.days.mon", 5)["code"], 71);
    host.cli(["config", "set", &format!("{RESERVED}=0")]).success();
    assert_eq!(admit(&host, "shop.days.mon", 5)["verdict"], "allow");
    assert_eq!(host.metric("weir_kv_leader_replica_capacity"), Some(-1.0));
    host.cli(["config", "set", &format!("{RESERVED}=512kb")]).success();
    await_gauges(&host, 101, 200);
}

#[test]
fn a_negative_reserve_is_refused_at_the_start() {
    Weir::new().set(RESERVED, "-1mb").try_start().unwrap_err().fails_with(RESERVED);
}

#[test]
fn detected_memory_is_what_weir_resources_says_and_status_names_its_source() {
    let host = Weir::new().set(RESERVED, "1mb").start();
    let detected = host.cli(["resources", "--json"]).success().json();
    let status = await_gauges(&host, 0, detected["memory_bytes"].as_i64().unwrap() >> 20);
    assert_eq!(status["cluster"]["resources"]["memory_source"], detected["memory_source"]);
    host.cli(["config", "set", "--local", &format!("{MEMORY}=7mb")]).success();
    assert_eq!(await_gauges(&host, 0, 7)["cluster"]["resources"]["memory_source"], MEMORY);
}

#[test]
fn a_name_is_reserved_once_until_it_is_released() {
    let host = server(1, "100mb").start();
    for _ in 0..3 {
        assert_eq!(admit(&host, "shop.days/é 1", 100)["verdict"], "allow");
    }
    let other_size = json!({"name": "shop.days/é 1", "kind": "kv", "buckets": 4});
    host.post("/v1/admit", &other_size).refused(409, "already has 100 KV buckets, not 4");
    assert_eq!(host.delete("/v1/admit/shop.days/%C3%A9%201").ok(), json!({"released": true}));
    assert_eq!(host.delete("/v1/admit/shop.days%2F%C3%A9%201").ok(), json!({"released": false}));
    assert_eq!(host.post("/v1/admit", &other_size).ok()["verdict"], "allow");
    await_gauges(&host, 4, 100);
}

#[test]
fn bad_requests_name_their_cause_and_reserve_nothing() {
    let host = server(1, "100mb").start();
    let long = "x".repeat(1025);
    for (body, cause) in [
        (json!({"kind": "kv", "buckets": 1}), "name"),
        (json!({"name": "", "kind": "kv", "buckets": 1}), "is empty"),
        (json!({"name": long, "kind": "kv", "buckets": 1}), "the limit is 1024"),
        (json!({"name": "a\nb", "kind": "kv", "buckets": 1}), "control character"),
        (json!({"name": "a.b", "kind": "pk", "buckets": 1}), "`kv` or `log`"),
        (json!({"name": "a.b", "kind": "kv"}), "needs `buckets`"),
        (json!({"name": "a.b", "kind": "kv", "buckets": -1}), "buckets"),
        (json!({"name": "a.b", "kind": "kv", "buckets": u64::MAX}), "too many"),
        (json!({"name": "a.b", "kind": "kv", "bucket": 1}), "unknown field"),
    ] {
        host.post("/v1/admit", body).refused(400, cause);
    }
    host.delete("/v1/admit/%FF").refused(400, "UTF-8");
    host.post("/v1/leaders", json!({"candidates": vec![1; 1025]})).refused(400, "at most 1024");
    host.post("/v1/leaders", json!({"candidates": [true]})).refused(400, "a server id");
    await_gauges(&host, 0, 100);
}

#[test]
fn every_reservation_that_was_granted_survives_sigkill() {
    let mut host = server(1, "1gb").start();
    let granted = AtomicU64::new(0);
    for kill_after in [5, 20, 40] {
        let http = host.http();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let name = || format!("db.t{}", granted.load(Ordering::SeqCst));
                let body = || json!({"name": name(), "kind": "kv", "buckets": 1}).to_string();
                let ask = || http.send("POST", "/v1/admit", &body());
                while ask().is_ok_and(|reply| reply.ok()["verdict"] == "allow") {
                    granted.fetch_add(1, Ordering::SeqCst);
                }
            });
            wait_until("some grants", || granted.load(Ordering::SeqCst) >= kill_after);
            host.kill();
        });
        host.restart();
        // The request in flight may have been stored, and asking again settles it.
        let in_flight = granted.fetch_add(1, Ordering::SeqCst);
        assert_eq!(admit(&host, &format!("db.t{in_flight}"), 1)["verdict"], "allow");
        assert_eq!(host.status()["cluster"]["kv_leader_replica_count"], in_flight + 1);
    }
}

#[test]
fn on_a_full_state_disk_the_limit_holds_and_the_ledger_is_stored_later() {
    let Some(disk) = Disk::new(4 << 20) else { return };
    let mut host = server(1, "100mb").seeing(&disk).state_in(disk.path().join("state")).start();
    disk.fill_to(1.0);
    assert_eq!(admit(&host, "db.a", 100)["verdict"], "allow");
    assert_eq!(admit(&host, "db.b", 1)["code"], 71);
    host.wait_for_alert("reservations-");
    disk.free();
    host.wait_for_status("the ledger to be stored", |status| !has_alert(status, "reservations-"));
    host.restart();
    await_gauges(&host, 100, 100);
}

#[test]
fn a_page_that_cannot_be_read_is_not_taken_for_empty() {
    let mut host = server(1, "100mb").start();
    assert_eq!(admit(&host, "shop.orders", 100)["verdict"], "allow");
    host.stop();
    let page = host.state_dir().join("reservations-3.json");
    std::fs::rename(&page, host.path("away")).unwrap();
    std::os::unix::fs::symlink(&page, &page).unwrap();
    host.restart();
    super::assert_told_to_retry(&admit(&host, "shop.carts", 100), "cannot read");

    std::fs::rename(host.path("away"), &page).unwrap();
    assert_eq!(admit(&host, "shop.carts", 100)["code"], 71);
}

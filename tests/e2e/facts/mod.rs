//! Facts: fed in, measured, read by a policy, logged and replayed.

mod examples;

use std::fs::{self, File};
use std::io::Write;

use serde_json::{Value, json};
use weir::Host;

use crate::guests::Guest;
use crate::support::{Cgroup, Weir, announce_skip, wait_for, wait_until};

fn delay(weir: &Weir, bucket: u32) -> Value {
    let retry =
        json!({"bucket": format!("7/{bucket}"), "error": "DISK_WRITE_LOCKED", "attempt": 0});
    weir.post("/v1/backoff", retry).ok()["delay_ms"].take()
}

fn fact(weir: &Weir, name: &str) -> Option<f64> {
    weir.status()["facts"][name]["value"].as_f64()
}

#[test]
fn a_fed_fact_is_unknown_then_known_then_stale_and_each_reading_replays_exactly() {
    let weir = Weir::new().start();
    let module = Guest::delaying_by_fact("lag").build();
    weir.serve("backoff", &module);
    assert_eq!(delay(&weir, 0), 1);
    weir.cli(["fact", "set", "lag=12", "other=85%", "--for", "1h"]).success().says("other = 0.85");
    assert_eq!(delay(&weir, 1), 12);
    assert_eq!(weir.metric(r#"weir_fact{name="lag"}"#), Some(12.0));
    weir.cli(["fact", "set", "lag=7", "--for", "1ms"]).success();
    weir.wait_for_status("its expiry", |status| status["facts"]["lag"]["stale"] == true);
    assert_eq!(delay(&weir, 2), 1007);
    weir.cli(["fact", "list", "lag"]).success().says("stale");
    weir.cli(["fact", "unset", "lag"]).success();
    assert_eq!(delay(&weir, 3), 1);

    let read = wait_for("four lines in the log", || {
        let log = fs::read_to_string(weir.state_dir().join("decisions.jsonl")).ok()?;
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let lines = lines.filter(|line| line["decision"] == "backoff");
        Some(Vec::from_iter(lines.map(|line| line["read"]["facts"].clone())))
            .filter(|it| it.len() == 4)
    });
    let values = [json!(null), json!(12.0), json!({"stale": 7.0}), json!(null)];
    assert_eq!(read, values.map(|value| json!({"lag": value})));
    weir.cli(["policy", "replay", "policies/backoff.wasm"]).success().says("0 of 4");

    // The log lacks what another module reads, but a shadow is given it.
    weir.write_policy("backoff.shadow.wasm", &Guest::delaying_by_fact("memory.used-bytes").build());
    weir.cli(["policy", "replay", "policies/backoff.shadow.wasm"])
        .exits(1)
        .says("replayed as unknown: `memory.used-bytes`");
    weir.wait_for_policy("backoff", "the shadow", |it| it["shadow"]["sha256"].is_string());
    delay(&weir, 4);
    let policy = weir.wait_for_policy("backoff", "its answer", |it| it["shadow"]["disagreed"] == 1);
    let seen = &policy["shadow"]["recent_disagreements"][0];
    assert_eq!(
        seen["shadow"]["delay_ms"].as_f64(),
        seen["read"]["facts"]["memory.used-bytes"].as_f64()
    );

    let eval = ["policy", "eval", "policies/backoff.wasm", "{}"];
    weir.cli(eval).success().says("`lag`, which is unknown");
    weir.cli(eval.iter().chain(&["--fact", "lag=40"])).success().says(r#"{"delay_ms":40}"#);
}

#[test]
fn bad_facts_are_refused_whole_and_only_the_owner_or_the_token_may_feed_any() {
    let weir = Weir::new();
    fs::write(weir.path("token"), "0123456789abcdef0123456789abcdef").unwrap();
    let weir = weir.args(["--token-file", "token"]).start();
    weir.cli(["fact", "set", "lag=1"]).exits(2).says("--for");
    weir.cli(["fact", "set", "lag=5s", "--for", "1m"]).exits(2).says("with no unit");
    weir.cli(["fact", "set", "lag=1", "memory.used-ratio=0", "--for", "1m"])
        .fails_with("the host's own");
    weir.cli(["fact", "unset", "time.utc-offset-seconds"]).fails_with("measured by the host");
    assert_eq!(fact(&weir, "lag"), None);

    let feed = json!({"set": {"lag": 3, "frozen": true}, "for": "1m"});
    weir.post("/v1/facts", &feed).refused(403, "token");
    let admin = weir.header("Authorization", "Bearer 0123456789abcdef0123456789abcdef");
    admin.post("/v1/facts", json!({"set": {"lag": 3}})).refused(400, "must expire");
    admin.post("/v1/facts", &feed).ok();
    assert_eq!([fact(&weir, "lag"), fact(&weir, "frozen")], [Some(3.0), Some(1.0)]);
}

#[test]
fn memory_is_that_of_the_servers_cgroup_and_the_offset_that_of_the_hosts_zone() {
    let Some(cgroup) = Cgroup::with_memory(512 << 20) else { return };
    let server = Weir::new().within(&cgroup).start();
    let weir = Weir::new().set("weir.resources.pid", server.pid()).env("TZ", "IST-5:30").start();
    assert_eq!(fact(&weir, "time.utc-offset-seconds"), Some(19_800.0));
    assert_eq!(fact(&weir, "memory.limit-bytes"), Some(f64::from(512 << 20)));
    let used = fact(&weir, "memory.used-bytes").unwrap();
    assert!((1e6..200e6).contains(&used), "{used}");
    assert_eq!(fact(&weir, "memory.used-ratio"), Some(used / f64::from(512 << 20)));
    let has_stalls = fs::read("/proc/pressure/io").is_ok();
    assert_eq!(fact(&weir, "pressure.io.some.avg10").is_some(), has_stalls);

    let lost = Weir::new().env("TZ", "Nowhere/Town").start();
    assert_eq!(fact(&lost, "time.utc-offset-seconds"), None);
}

#[test]
fn the_library_counts_a_class_and_the_kernel_the_device_under_a_volume() {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let host =
        Host::builder().data_dir(dir.path()).set("weir.write.classes", "bulk").build().unwrap();
    let device = &host.status().disk.volumes[0].device_number;
    let mut wanted = vec!["class.replication.bytes-per-second".to_owned()];
    if fs::exists(format!("/sys/dev/block/{device}")).unwrap() {
        let names = ["write-bytes-per-second", "write-latency-ms"];
        wanted.extend(names.map(|name| format!("volume.{}.{name}", dir.path().display())));
    } else {
        announce_skip("the build folder is on no block device");
    }
    let file = File::create(dir.path().join("log")).unwrap();
    let mut paced = weir::write::Paced::new(&file, host.write_gate("replication").unwrap());
    wait_until("the rates", || {
        paced.write_all(&[1; 64 << 10]).and_then(|()| file.sync_data()).unwrap();
        let facts = host.facts();
        wanted.iter().all(|name| facts.get(name).is_some_and(|fact| fact.value > 0.0))
    });
    assert!(!host.facts().contains_key("class.bulk.bytes-per-second"), "nothing counts it");
}

//! The decision log, replay, shadows, promotion and rollback, on a running host.

use std::cell::Cell;
use std::fs;

use serde_json::{Value, json};

use crate::guests::{Guest, SPIN};
use crate::support::{Disk, Weir, run, sha256, wait_until};

/// The delay that a bucket with no history is given.
fn delay(weir: &Weir, attempt: u32) -> u64 {
    thread_local!(static BUCKET: Cell<u32> = const { Cell::new(0) });
    let bucket = format!("7/{}", BUCKET.replace(BUCKET.get() + 1));
    let failure = json!({"bucket": bucket, "error": "DISK_WRITE_LOCKED", "attempt": attempt});
    weir.post("/v1/backoff", failure).ok()["delay_ms"].as_u64().unwrap()
}

fn logged(weir: &Weir, decision: &str) -> Vec<Value> {
    let log = fs::read_to_string(weir.state_dir().join("decisions.jsonl")).unwrap_or_default();
    let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    entries.filter(|entry| entry["decision"] == decision).collect()
}

#[test]
fn a_log_replays_alike_on_its_own_module_and_differently_on_another() {
    let weir = Weir::new().start();
    let delays: Vec<_> = (0..5).map(|attempt| delay(&weir, attempt)).collect();
    weir.cli(["config", "set", "client.writer.disk-write-locked.backoff=2s"]).success();
    delay(&weir, 0);
    wait_until("the log", || logged(&weir, "backoff").len() == 6);
    let log = logged(&weir, "backoff");
    assert_eq!([&log[4]["version"], &log[4]["input"]["attempt"]], [1, 4]);
    assert_eq!(log[4]["answer"]["delay_ms"], delays[4]);
    assert!(log[4]["input"]["unix_ms"].as_u64() > Some(0));
    assert!(log[5]["generation"].as_u64() > log[4]["generation"].as_u64());

    let replay = |args: &[&str]| weir.cli(["policy", "replay"].iter().chain(args));
    replay(&["backoff"]).success().says("0 of 6 `backoff` decisions differ");
    replay(&["backoff", "--set", "client.writer.disk-write-locked.backoff=1s"])
        .fails_with("1 of 6");
    replay(&["backoff", "--config", "server.yaml"]).fails_with("1 of 6");
    fs::write(weir.path("other.wasm"), Guest::delaying(7).build()).unwrap();
    let report =
        replay(&["other.wasm", "state/decisions.jsonl", "--limit", "2", "--json"]).exits(1).json();
    assert_eq!(report["different"], 6);
    assert_eq!(report["differences"].as_array().unwrap().len(), 2);
    assert_eq!(report["differences"][0]["logged"]["delay_ms"], delays[0]);
    assert_eq!(report["differences"][0]["replayed"]["delay_ms"], 7);
    replay(&["backoff", "--set", "weir.flink.frame-size=1kb"]).exits(2).says("is not given");
    replay(&["backoff", "--set", "weir.policy.backoff.x=1"]).success().says("does not read");
    replay(&["retention"]).fails_with("no `retention` decisions");

    weir.post("/v1/backoff", json!({"bucket": "orders/3", "pressure": 0.5})).ok();
    wait_until("the topic's name", || {
        logged(&weir, "backoff").iter().any(|entry| entry["input"]["table_name"] == "orders")
    });
}

#[test]
fn the_log_passes_over_unchanged_disk_samples_and_stays_within_its_size() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).set("server.data-disk.check-interval", "1ms").start();
    let is_logged =
        |verdict| logged(&weir, "write").iter().any(|e| e["answer"].to_string().contains(verdict));
    wait_until("the first sample", || is_logged("allow"));
    (0..200).for_each(|_| drop(weir.status()));
    assert_eq!(logged(&weir, "write").len(), 1);
    disk.fill_to(0.9);
    wait_until("the lock", || is_logged("reject"));
    weir.cli(["policy", "replay", "write"]).success();

    weir.cli(["config", "set", "weir.decision-log.max-bytes=16kb"]).success();
    let size = |name| fs::metadata(weir.state_dir().join(name)).map_or(0, |file| file.len());
    (0..300).for_each(|attempt| assert!(delay(&weir, attempt) > 0));
    wait_until("the last decision", || {
        logged(&weir, "backoff").iter().any(|e| e["input"]["attempt"] == 299)
    });
    assert!(size("decisions.jsonl") + size("decisions.1.jsonl") <= 16 << 10);
}

#[test]
fn a_shadow_is_compared_and_never_changes_an_answer() {
    let weir = Weir::new();
    weir.write_policy("backoff.wasm", &Guest::delaying(5000).build());
    let weir = weir.start();
    let shadow = |module: Guest| {
        let module = module.build();
        weir.write_policy("backoff.shadow.wasm", &module);
        weir.wait_for_policy("backoff", "the shadow", |it| {
            it["shadow"]["sha256"] == sha256(&module)
        });
    };

    shadow(Guest::delaying(5000).on_attempt_13(SPIN));
    assert_eq!([0, 13, 1].map(|attempt| delay(&weir, attempt)), [5000; 3]);
    weir.wait_for_policy("backoff", "its tally", |it| {
        it["shadow"]["agreed"] == 2 && it["shadow"]["faults"] == 1
    });

    weir.cli(["policy", "promote", "backoff"]).success().says("faulted 1 times");
    weir.cli(["policy", "rollback", "backoff"]).success();

    shadow(Guest::delaying(7));
    assert_eq!(delay(&weir, 3), 5000);
    let policy =
        weir.wait_for_policy("backoff", "a disagreement", |it| it["shadow"]["disagreed"] == 1);
    let seen = &policy["shadow"]["recent_disagreements"][0];
    assert_eq!(seen["input"]["attempt"], 3);
    assert_eq!([&seen["serving"]["delay_ms"], &seen["shadow"]["delay_ms"]], [5000, 7]);
}

#[test]
fn promotion_and_rollback_hold_on_a_read_only_folder_until_the_file_changes() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let put = |name: &str, ms| {
        disk.remount("rw");
        fs::write(disk.outside().join(name), Guest::delaying(ms).build()).unwrap();
        disk.remount("ro");
    };
    put("backoff.wasm", 5000);
    put("backoff.shadow.wasm", 6000);
    let weir = Weir::new().seeing(&disk);
    fs::remove_dir(weir.policy_dir()).unwrap();
    std::os::unix::fs::symlink(disk.path(), weir.policy_dir()).unwrap();
    run(disk.command("touch").arg(weir.policy_dir().join("probe"))).exits(1);
    let mut weir = weir.start();
    weir.wait_for_policy("backoff", "the shadow", |it| it["shadow"]["sha256"].is_string());

    for (command, kind, expected) in
        [("promote", "promoted", 6000), ("rollback", "rolled_back", 5000)]
    {
        weir.cli(["policy", command, "backoff"]).success().says("now decides `backoff`");
        assert_eq!(delay(&weir, 0), expected);
        weir.restart();
        assert_eq!(delay(&weir, 0), expected);
        assert_eq!(weir.status()["policies"]["backoff"]["override"]["kind"], kind);
    }

    put("backoff.wasm", 7000);
    let policy = weir.wait_for_policy("backoff", "the new file", |it| it["override"].is_null());
    assert_eq!(delay(&weir, 0), 7000);
    let history = policy["history"].to_string();
    for why in ["promoted the shadow", "rolled back", "the policy file changed"] {
        assert!(history.contains(why), "{history}");
    }
}

#[test]
fn a_rollout_with_nothing_to_roll_or_no_right_to_is_refused() {
    let weir = Weir::new().start();
    weir.cli(["policy", "promote", "write"]).fails_with("write.shadow.wasm");
    weir.cli(["policy", "rollback", "write"]).fails_with("built-in");
    assert!(matches!(weir.post("/v1/policies/write/rollback", "").status, 401 | 403));
}

#[test]
fn a_promotion_that_cannot_be_stored_serves_and_says_so() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().seeing(&disk).state_in(disk.path().join("state"));
    weir.write_policy("backoff.shadow.wasm", &Guest::delaying(6000).build());
    let weir = weir.start();
    weir.wait_for_policy("backoff", "the shadow", |it| it["shadow"]["sha256"].is_string());
    disk.fill_to(1.0);
    weir.cli(["policy", "promote", "backoff"])
        .success()
        .says("this change will be lost at a restart");
    assert_eq!(delay(&weir, 0), 6000);
}

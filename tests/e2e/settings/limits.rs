//! Each built-in policy works at each stated limit, and input past a limit is refused by name.

use std::fs::{self, File};

use serde_json::{Value, json};
use weir::policy::DecisionKind;

use crate::support::{Weir, has_alert};

const MAX_KEYS: usize = 4096;
const MAX_ENTRIES: usize = 200_000;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

fn entries(count: usize) -> Vec<Value> {
    (0..count).map(|id| json!({"id": id, "bytes": 10})).collect()
}

/// The answer of a built-in policy, which must not fault.
fn eval(weir: &Weir, decision: &str, input: &Value) -> Value {
    fs::write(weir.path("input.json"), input.to_string()).unwrap();
    let kind = DecisionKind::ALL.iter().find(|kind| kind.name() == decision).unwrap();
    fs::write(weir.path("module.wasm"), kind.builtin()).unwrap();
    let args = ["policy", "eval", "--json", "--config", "server.yaml", "module.wasm", "input.json"];
    weir.cli(args).success().json()["answer"].take()
}

#[test]
fn retention_takes_the_most_floors_and_the_longest_list() {
    let floors =
        |count| lines(count, |id| format!("weir.policy.retention.earliest-snapshot.{id}: 1000"));
    let weir = Weir::new().config(&floors(MAX_KEYS)).set("weir.server-id", 1).start();
    for name in ["0", "221", "4095"] {
        let list = json!({"name": name, "budget_bytes": 1000, "entries": entries(MAX_ENTRIES)});
        let plan = weir.post("/v1/retain", list).ok();
        assert_eq!((plan["drop"].as_array().unwrap().len(), &plan["fault"]), (1000, &json!(false)));
    }
    let list = json!({"name": "free", "budget_bytes": 1000, "entries": entries(MAX_ENTRIES)});
    assert_eq!(weir.post("/v1/retain", list).ok()["bytes_after"], 500);

    let mut past = Weir::new().config(&floors(MAX_KEYS + 1));
    past.try_start().unwrap_err().fails_with("more than 4096 keys");
}

#[test]
fn every_policy_takes_the_most_keys_the_longest_keys_and_the_longest_values() {
    for decision in DecisionKind::ALL.iter().map(|kind| kind.name()) {
        let family = if decision == "retention" { "earliest-snapshot." } else { "" };
        let key = |n: usize, bytes: usize| {
            let prefix = format!("weir.policy.{decision}.{family}");
            format!("{prefix}{n:x>width$}", width = bytes - prefix.len())
        };
        // Each file is just under 1 MiB, or has as many keys as it may.
        for file in [
            lines(MAX_KEYS, |n| format!("{}: 1", key(n, 250))),
            lines(2000, |n| format!("{}: 1", key(n, 512))),
            lines(63, |n| format!("{}: {:0>16384}", key(n, 64), 1)),
        ] {
            let weir = Weir::new().config(&file).start();
            let status = weir.status();
            assert_eq!(status["policies"][decision]["last_error"], Value::Null);
            assert!(has_alert(&status, "more warnings"), "{decision}");
        }
    }
}

#[test]
fn write_takes_the_most_classes_and_folders() {
    let classes: Vec<_> = (0..14).map(|n| format!("{n:c>32}")).collect();
    let dirs: Vec<_> = (0..110).map(|n| format!("/dev/shm/{n:d>130}")).collect();
    let weir = Weir::new().set("weir.write.classes", classes.join(","));
    let weir = weir.set("data.dirs", dirs.join(",")).set("weir.server-id", "s".repeat(128)).start();
    assert_eq!(weir.status()["policies"]["write"]["faults"]["count"], 0);

    // As many as one value can name, with the last one full.
    let volume = |n: u64| {
        let available = if n == 3999 { 0 } else { 500 };
        json!({"dirs": ["d".repeat(4096)], "total_bytes": 1000, "available_bytes": available})
    };
    let volumes: Vec<_> = (0..4000).map(volume).collect();
    let ruling = eval(&weir, "write", &json!({"server_id": "s".repeat(128), "volumes": volumes}));
    assert_eq!(ruling["verdict"]["reject"]["cause"], "space");
}

#[test]
fn admission_takes_the_longest_name_the_most_buckets_and_a_full_ledger() {
    let weir = Weir::new().config("kv.leader-replica.memory-reserved: 1b");
    let server = |id: u32| json!({"id": format!("{id:0>128}"), "memory_bytes": 1_000_000});
    let servers: Vec<_> = (0..1024).map(server).collect();
    let databases: Vec<_> =
        (0..100_000).map(|n| json!({"name": n.to_string(), "in_use": 1})).collect();
    let create = json!({"create": {"name": "t".repeat(1024), "kind": "kv", "buckets": i32::MAX}});
    let input = json!({"request": create, "servers": servers, "databases": databases});
    let ruling = eval(&weir, "admission", &input);
    assert_eq!(ruling["verdict"]["reject"]["cause"], "capacity");

    let candidates = json!({"candidates": Vec::from_iter(0..1024)});
    let weir = weir.set("weir.server-id", 1023).start();
    assert_eq!(weir.post("/v1/leaders", candidates).ok()["eligible"], json!(["1023"]));
}

#[test]
fn backoff_takes_the_longest_bucket_and_any_attempt() {
    let weir = Weir::new().start();
    let report = json!({"bucket": "b".repeat(272), "error": 70, "attempt": u32::MAX});
    assert!(weir.post("/v1/backoff", report).ok()["delay_ms"].as_u64() >= Some(8000));
    assert_eq!(weir.status()["policies"]["backoff"]["faults"]["count"], 0);
}

#[test]
fn metadata_takes_the_most_runs_batches_and_states() {
    let weir = Weir::new().set("weir.metadata.log.max-records", 1).start();
    for items in [json!(vec![json!({}); 100_000]), json!([{"count": 100_000}])] {
        let commit =
            json!({"target": "log", "name": "n".repeat(1024), "atomic": false, "items": items});
        let plan = weir.post("/v1/commit", commit).ok();
        assert_eq!(plan["batches"].as_array().map(Vec::len), Some(100_000), "{plan}");
    }

    let part = |n: u32| json!({"name": n.to_string(), "kind": "union", "records": 5000});
    let parts: Vec<_> = (0..100_000).map(part).collect();
    let checkpoint = json!({"occasion": "artifact", "bytes": 1 << 30, "parts": parts});
    assert!(eval(&weir, "metadata", &checkpoint)["warn"].is_object());
}

#[test]
fn a_huge_file_is_refused_by_its_limit() {
    let weir = Weir::new();
    File::create(weir.path("huge")).unwrap().set_len(10 << 30).unwrap();
    for file in ["huge", "/dev/zero"] {
        weir.cli(["run", "--token-file", file]).fails_with("over the limit of 16.0 KiB");
        let status = ["status", "--address", "127.0.0.1:1", "--token-file", file];
        weir.cli(status).fails_with("over the limit of 16.0 KiB");
        let login =
            ["zk", "scan", "--zookeeper", "127.0.0.1:1", "--set", "weir.zookeeper.digest=a"];
        let password = format!("weir.zookeeper.password-file={file}");
        weir.cli(login.iter().chain(&["--set", &password])).fails_with("over the limit of 4.0 MiB");
    }

    let mut long_token = Weir::new().env("WEIR_TOKEN", "t".repeat(40_000));
    long_token.try_start().unwrap_err().fails_with("is over 16.0 KiB");

    fs::write(weir.path("module.wasm"), DecisionKind::Retention.builtin()).unwrap();
    let refuses = |json: String, limit: &str| {
        fs::write(weir.path("input.json"), json).unwrap();
        weir.cli(["policy", "eval", "module.wasm", "input.json"]).fails_with(limit);
        weir.cli(["policy", "test", "input.json"]).fails_with(limit);
    };
    let list = |items| format!("[{}{{}}]", "{},".repeat(items - 1));
    refuses(format!(r#"{{"entries": {}}}"#, list(20_000_000)), "limit of 200000 entries");
    refuses(format!("[{}]", vec![list(MAX_ENTRIES); 11].join(",")), "limit of 2000000 values");
    let longest = json!({"entries": entries(MAX_ENTRIES), "budget_bytes": 1});
    assert!(eval(&weir, "retention", &longest)["drop"].is_array());
}

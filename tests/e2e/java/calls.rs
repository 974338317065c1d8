//! Admission, backoff and commits, over HTTP.

use rustix::process::Signal;

use super::start_jvm;
use crate::support::{Dialogue, Weir};

fn connect(jvm: &mut Dialogue, weir: &Weir, options: &[&str]) {
    let address = format!("http://{}/", weir.address());
    jvm.expect(&[&["connect", &address], options].concat(), "ok");
}

#[test]
fn admission_reserves_refuses_and_releases() {
    let Some(mut jvm) = start_jvm() else { return };
    let weir = Weir::new()
        .set("weir.server-id", 1)
        .set("tablet-server.advertised-resource.memory-size", "800mb")
        .set("kv.leader-replica.memory-reserved", "8mb")
        .set("server.data-disk.write-limit-ratio", "1.0")
        .start();
    connect(&mut jvm, &weir, &["60000"]);

    let awkward = "db.t$day=a/b c+é%20\"";
    for _ in 0..2 {
        jvm.expect(&["admit", awkward, "KV", "100"], "ok");
    }
    jvm.expect(&["admit", awkward, "KV", "99"], "RequestException HTTP 409: ");
    let refusal = "refused 71 INSUFFICIENT_KV_LEADER_REPLICA_CAPACITY false ";
    jvm.expect(&["admit", "db.u", "KV", "1"], refusal);
    jvm.expect(&["admit", "db.log", "LOG", "1"], "ok");
    assert_eq!(jvm.ask(&["leaders", "1"]), "[1]");
    jvm.expect(&["release", awkward], "ok");
    jvm.expect(&["admit", "db.u", "KV", "1"], "ok");
}

#[test]
fn backoff_and_commits_get_their_answers() {
    let Some(mut jvm) = start_jvm() else { return };
    let weir = Weir::new().start();
    connect(&mut jvm, &weir, &["60000"]);

    let mut wait = |words: &[&str]| jvm.ask(words).parse::<u64>().unwrap();
    assert!(wait(&["error", "7/0", "DISK_WRITE_LOCKED"]) > 0);
    assert_eq!(wait(&["pressure", "7/1", "0"]), 0);
    assert!(wait(&["pressure", "7/2", "0.5"]) > 0);
    assert_eq!(wait(&["pressure", "7/3", "NaN"]), 0);
    jvm.expect(&["advice", "DISK_WRITE_LOCKED"], "true false");
    jvm.expect(&["advice", "NOT_LEADER_OR_FOLLOWER"], "true true");
    jvm.expect(&["advice", "TABLE_NOT_EXIST"], "false false");
    jvm.expect(&["error", "7/0", "DISK_WRITE_LOCKD"], "RequestException HTTP 400: ");

    assert_eq!(jvm.ask(&["atomic", "kraft", "10"]), "[10]");
    jvm.expect(&["atomic", "kraft", "4900"], "[4900] ");
    jvm.expect(&["atomic", "kraft", "19266"], "refused 1002 METADATA_TOO_LARGE false ");
    let batches: Vec<u64> =
        serde_json::from_str(&jvm.ask(&["splittable", "kraft", "19266"])).unwrap();
    assert_eq!(batches.iter().sum::<u64>(), 19_266);
    assert!(batches.iter().all(|&items| items <= 5000), "{batches:?}");
}

#[test]
fn a_release_that_may_be_tried_again_is_no_wrong_request() {
    let Some(mut jvm) = start_jvm() else { return };
    let weir = Weir::new();
    std::fs::create_dir_all(weir.state_dir()).unwrap();
    std::fs::write(weir.state_dir().join("reservations-0.json"), r#"{"version":2}"#).unwrap();
    let weir = weir.start();
    connect(&mut jvm, &weir, &["60000"]);
    jvm.expect(&["release", "db.t"], "IOException HTTP 503: cannot release now");
}

#[test]
fn a_wrong_token_a_paused_host_and_a_dead_one_are_told_apart() {
    let Some(mut jvm) = start_jvm() else { return };
    let mut weir = Weir::new().env("WEIR_TOKEN", "a-token-that-is-long-enough").start();
    let ask = ["pressure", "7/0", "0"];
    connect(&mut jvm, &weir, &["60000", "wrong"]);
    jvm.expect(&ask, "RequestException HTTP 401: ");
    connect(&mut jvm, &weir, &["60000", "a-token-that-is-long-enough"]);
    jvm.expect(&ask, "0");

    weir.restart();
    jvm.wait_for(&ask, "0");
    weir.kill();
    jvm.expect(&ask, "IOException cannot reach Weir at http://127.0.0.1:");

    weir.restart();
    weir.signal(Signal::STOP);
    connect(&mut jvm, &weir, &["300"]);
    jvm.expect(&ask, "HttpTimeoutException ");
    let refusal = "IllegalArgumentException `localhost:9347` is not a valid address";
    jvm.expect(&["connect", "localhost:9347", "300"], refusal);
}

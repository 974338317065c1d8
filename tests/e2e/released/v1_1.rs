//! The formats that are new in 1.1 still open. A unit test reads `write-override`, which has expired.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::server;
use crate::support::fleet::copy_folder;
use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Weir, repository, weir};

const WRITE: &str = "f3fbcfc12f1926a918b6b5fc4ba9649ee737e51ed2373dd6f7bc324a6364f286";
const BACKOFF: &str = "c3df18d516fccb4570362e1c34751fdb196d4effb76f437e73266600fee75c86";
const SHADOW: &str = "b1086d7637d3b26ed9e3ad5b2ef2ce8bc017801bf0d7c94f92a0124984d33b55";

fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/v1.1").join(name)
}

fn with_state(host: Weir) -> Weir {
    copy_folder(&fixture("state"), host.state_dir());
    host
}

fn following(store: &str) -> Weir {
    let host = server().set("weir.fleet.store", fixture(store).display());
    host.set("weir.policy.allowed-signers", fixture("allowed_signers").display())
}

/// An ensemble that holds those of the stored znodes whose paths pass.
fn ensemble_with(file: &str, is_kept: impl Fn(&str) -> bool) -> Option<(Ensemble, Znodes)> {
    let ensemble = Ensemble::start()?;
    let stored: Value = serde_json::from_slice(&fs::read(fixture(file)).unwrap()).unwrap();
    let znodes = Znodes::connect(&ensemble.address());
    for (path, data) in stored.as_object().unwrap().iter().filter(|(path, _)| is_kept(path)) {
        if path.ends_with("/reader") {
            znodes.put_ephemeral(path, data);
        } else {
            znodes.put(path, data);
        }
    }
    Some((ensemble, znodes))
}

fn wait_for_the_published_modules(host: &Weir) -> Value {
    host.wait_for_status("the published modules", |status| {
        let Value::Object(policies) = &status["policies"] else { return false };
        [
            &policies["write"]["sha256"],
            &policies["backoff"]["sha256"],
            &policies["backoff"]["shadow"]["sha256"],
        ] == [WRITE, BACKOFF, SHADOW]
    })
}

#[test]
fn a_signed_store_gives_its_modules_and_its_rollout() {
    let host = following("store").start();
    let store = &wait_for_the_published_modules(&host)["fleet"]["store"];
    assert_eq!(store["serial"], 3);
    assert!(store["signer"].as_str().unwrap().starts_with("release"), "{store}");
    host.cli(["history"]).says("with weir.policy.backoff.note=first").says("an older module");
}

#[test]
fn a_refused_module_is_not_compiled_again() {
    let host = with_state(server()).set("weir.compile.max-memory", "1mb");
    host.write_policy(
        "retention.wasm",
        &fs::read(super::fixture("modules/retention.wasm")).unwrap(),
    );
    // The compiler would refuse it in the same words, so they are changed.
    let record = host.state_dir().join("refused-modules.json");
    fs::write(
        &record,
        fs::read_to_string(&record).unwrap().replace("make it smaller", "as stored"),
    )
    .unwrap();
    host.start().wait_for_alert("as stored");
}

#[test]
fn a_state_folder_gives_back_what_was_published_changed_and_refused() {
    let host = with_state(following("no-such-store")).start();
    let status = wait_for_the_published_modules(&host);
    assert_eq!(status["fleet"]["store"]["serial"], 3);
    assert!(
        status["alerts"].as_array().unwrap().iter().all(|it| it["source"] != "state"),
        "{status}"
    );
    assert!(status["refusals"].to_string().contains("shop.huge"), "{status}");
    host.cli(["history"]).says("lock, by user root: freeing space").says("try the limit");
}

#[test]
fn the_decision_log_replays_with_the_facts_that_were_read() {
    let [module, log] =
        [&format!("store/modules/{WRITE}.wasm"), "state"].map(|it| fixture(it).into_os_string());
    let report =
        weir(["policy".into(), "replay".into(), "--json".into(), module, log]).success().json();
    assert!(report["replayed"].as_u64() > Some(4), "{report}");
    assert_eq!([&report["different"], &report["unreadable"]], [0, 0]);
}

#[test]
fn the_znodes_give_back_a_missing_host_the_ledger_and_who_shared_a_setting() {
    let Some((ensemble, _session)) = ensemble_with("znodes.json", |path| !path.contains("/hosts/"))
    else {
        return;
    };
    let host = Weir::new()
        .set("weir.fleet.name", "later")
        .args(["--zookeeper", &ensemble.address()])
        .start();
    let status = host.wait_for_status("the stored count, host and reader", |status| {
        let found = [
            &status["cluster"]["kv_leader_replica_count"],
            &status["fleet"]["missing"],
            &status["retention"]["reader"],
        ];
        json!(found) == json!([16, 1, "ts-1"])
    });
    assert_eq!(status["cluster"]["zookeeper"]["passed_over_count"], 0);
    host.cli(["fleet", "status"]).says("missing").says("write f3fbcfc12f19");
    host.cli(["history"]).says("by user root on host 1: turn the limit on");
}

#[test]
fn a_loss_is_known_from_its_record_and_from_the_state_folder() {
    // The record alone, and then what the host remembers alone.
    for has_record in [true, false] {
        let is_kept = |path: &str| has_record && path.ends_with("/recovery");
        let Some((ensemble, _session)) = ensemble_with("znodes-after-loss.json", is_kept) else {
            return;
        };
        let host = if has_record { server() } else { with_state(server()) };
        let host = host.args(["--zookeeper", &ensemble.address()]).start();
        host.wait_for_alert("ZooKeeper has lost data");
        let recovered = host.cli(["cluster", "recover", "--restore", "--json"]).success().json();
        assert_eq!(
            recovered["recovered"]["settings"],
            json!({"kv.leader-replica.memory-reserved": "8mb"})
        );
    }
}

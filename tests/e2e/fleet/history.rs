//! Who changed what, and what `config set` says of each host.

use serde_json::{Value, json};

use super::{RESERVED, agreeing, history};
use crate::support::fleet::{Fleet, TOKEN};
use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Run, Weir, sha256, wait_until};

fn value(host: &Weir) -> Value {
    host.cli(["config", "show", "--json", RESERVED]).success().json()["settings"][RESERVED].take()
}

fn set(host: &Weir, value: &str, flags: &[&str]) -> Run {
    host.cli([&["config", "set", &format!("{RESERVED}={value}")], flags].concat())
}

#[test]
fn config_set_counts_masked_and_missing_hosts_and_a_dry_run_changes_nothing() {
    let Some(ensemble) = Ensemble::start() else { return };
    let mut fleet = Fleet::start(3, Some(&ensemble));
    set(&fleet[0], "1mb", &[]).success().says("applied on 3 of 3 hosts");
    set(&fleet[1], "9mb", &["--local"]).success();
    set(&fleet[0], "2mb", &[]).fails_with("(server 1): masked").says("applied on 2 of 3 hosts");
    fleet.hosts[2].stop();
    fleet.wait_for_view("the host to go", |view| view["hosts"][0]["missing"].is_string());

    let dry = set(&fleet[0], "3mb", &["--dry-run"]).fails_with("2mb -> 3mb");
    dry.says("(server 2): missing").says("would apply on 1 of 3 hosts");
    set(&fleet[0], "-3mb", &["--dry-run"]).fails_with(RESERVED);
    set(&fleet[0], "3mb", &["--dry-run", "--local"]).success().says("(none) -> 3mb");
    assert_eq!((value(&fleet[0]), history(&fleet[0], "setting").len()), (json!("2mb"), 2));

    let hosts = set(&fleet[0], "3mb", &["--json"]).exits(1).json()["hosts"].take();
    let outcome = |host: &Value| json!([host["outcome"], host["masked"], host["missing"]]);
    let outcomes: Value = hosts.as_array().unwrap().iter().map(outcome).collect();
    let expected =
        json!([["applied", [], false], ["refused", [RESERVED], false], ["no_answer", [], true]]);
    assert_eq!(outcomes, expected);
}

#[test]
fn any_host_knows_who_changed_a_shared_value_and_can_return_to_the_one_before() {
    let Some(ensemble) = Ensemble::start() else { return };
    let mut fleet = Fleet::start(2, Some(&ensemble));
    fleet[0].cli(["config", "rollback"]).fails_with("nothing to return to");
    set(&fleet[0], "8mb", &[]).success();
    fleet.hosts[1].kill();
    fleet.hosts[1].restart();
    let request = json!({"set": {RESERVED: "1mb"}, "reason": "a load test"});
    fleet[0].header("authorization", &format!("Bearer {TOKEN}")).post("/v1/config", request).ok();
    wait_until("the change", || value(&fleet[1]) == "1mb");
    let latest = &history(&fleet[1], "setting")[0];
    assert_eq!(latest["by"], "the token, from 127.0.0.1 on host 0");
    assert_eq!(latest["reason"], "a load test");
    assert_eq!(
        latest["changes"],
        json!([{"subject": RESERVED, "old": "8mb", "new": "1mb", "lasting": "8mb"}])
    );

    fleet[1].cli(["config", "rollback"]).success().says("1mb -> 8mb");
    fleet[0].cli(["config", "rollback"]).success().says("nothing to change");
    assert_eq!(value(&fleet[0]), "8mb");

    // As the first release writes it, with no word of who did.
    let znodes = Znodes::connect(&ensemble.address());
    znodes.put("/fluss-weir/settings", json!({"version": 1, "lasting": {RESERVED: "4mb"}}));
    wait_until("the change", || value(&fleet[1]) == "4mb");
    fleet[1].cli(["history", RESERVED]).says("by an older Weir").says("8mb -> 4mb");
    fleet[1].cli(["config", "rollback", RESERVED]).success();
    assert_eq!(value(&fleet[0]), "8mb");
}

#[test]
fn each_kind_of_change_is_recorded_with_its_author_and_outlives_a_crash() {
    let mut host = Weir::new().config(&format!("{RESERVED}: 1mb")).start();
    let [first, second] = [1, 2].map(agreeing);
    host.serve("backoff", &first);
    host.serve("backoff", &second);
    let back = ["policy", "rollback", "backoff", "--reason", "too slow", "--to", &sha256(&first)];
    for _ in 0..2 {
        assert_eq!(
            host.cli([&back[..], &["--json"]].concat()).success().json()["sha256"],
            sha256(&first)
        );
    }
    host.cli(["policy", "rollback", "backoff", "--to", "abcdef"]).fails_with("has no module");
    host.cli(["config", "set", "weir.policy.write.token=hunter2", "--reason", "a\nb"]).success();
    host.cli(["lock", "--reason", "moving data"]).success();
    host.cli(["unlock", "--reason", "done"]).success();
    host.kill();
    host.write_config(&format!("{RESERVED}: 2mb"));
    host.restart();

    let user = crate::support::run(std::process::Command::new("id").arg("-un")).stdout;
    let listed = host.cli(["history"]).success();
    let lines =
        listed.stdout.lines().map(|line| line.split_once("Z  ").map_or(line.trim(), |it| it.1));
    let lines: Vec<_> = lines.collect();
    let [first, second] = [first, second].map(|module| format!("{:.12}", sha256(&module)));
    let expected = [
        ("setting, by --set", "weir.listen: 127.0.0.1:0 -> ".into(), ""),
        ("setting, by the settings file", format!("{RESERVED}: 1mb -> 2mb"), ""),
        ("lock, by user", "writes: locked until".into(), ": done"),
        ("lock, by user", "writes: (none) -> locked until".into(), ": moving data"),
        ("local setting, by user", "weir.policy.write.token: (none) -> (hidden)".into(), r": a\nb"),
        ("policy, by user", format!("backoff: {second} -> {first}"), ": too slow"),
        ("policy, by the policy folder", format!("backoff: {first} -> {second}"), ""),
        ("policy, by the policy folder", format!("backoff: built-in -> {first}"), ""),
    ];
    assert_eq!(lines.len(), 2 * expected.len(), "{lines:#?}");
    for (pair, (start, change, reason)) in lines.chunks(2).zip(expected) {
        assert!(pair[0].starts_with(start) && pair[0].ends_with(reason), "{pair:?}");
        assert_eq!(pair[0].contains(user.trim()), start.ends_with("user"), "{pair:?}");
        assert!(pair[1].starts_with(&change), "{pair:?}");
    }
}

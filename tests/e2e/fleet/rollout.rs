//! The stages of a rollout, and how it halts.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::{agreeing, eager, history};
use crate::guests::Guest;
use crate::support::fleet::{Fleet, ask_backoff, with_released_state, with_traffic};
use crate::support::zookeeper::Ensemble;
use crate::support::{Process, has_alert, sha256, wait_until};

/// `WEIR_FLEET_HOSTS` sets the size. Every third host starts from the first release's state folder.
fn only_a_good_policy_reaches_all(ensemble: Option<&Ensemble>) {
    let count = std::env::var("WEIR_FLEET_HOSTS").map_or(3, |count| count.parse().unwrap());
    let fleet = Fleet::start_with(count, ensemble, |index, host| {
        let host = eager(index, host).set("server.data-disk.check-interval", "200ms");
        if index % 3 == 2 { with_released_state(host) } else { host }
    });

    let good = agreeing(1);
    let published = with_traffic(&fleet, || fleet.publish(&good, "--auto 200ms --canary 1,2"));
    published.success().says(&format!("{count} of {count} hosts serve"));
    assert_eq!(fleet.serving("backoff", &good).len(), count);
    let mut served = fleet.served("backoff", &good);
    served.sort_by_key(|(_, since)| *since);
    assert!(served[..2].iter().all(|(host, _)| [1, 2].contains(host)), "{served:?}");

    let refusing = Guest::rejecting("no", 2).build();
    let halted = fleet.publish(&refusing, "--auto 0s --min-decisions 1");
    halted.fails_with("was halted in its shadow stage").says("it disagreed on");
    assert_eq!(fleet.served("write", &refusing), []);
    assert!(fleet.iter().all(|host| host.verdict("client")["verdict"] == "allow"));

    // No command watches this one, so the canary has to go back by itself.
    let faulty = Guest::new("backoff").on_attempt_13("unreachable").build();
    with_traffic(&fleet, || {
        fleet.publish(&faulty, "--canary 1").success().says("in its shadow stage");
        fleet.run("advance").success().says("in its canary stage");
    });
    assert_eq!(fleet.serving("backoff", &faulty), [1]);
    assert!(ask_backoff(&fleet[1], 13)["delay_ms"].is_u64(), "the fallback answers");
    fleet[1].wait_for_alert("has halted in its canary stage on host `1`: a call failed");
    wait_until("the canary to go back", || fleet.serving("backoff", &good).len() == count);
    let unseen = format!("advance --force --state-dir nowhere --store {}", fleet.store().display());
    fleet.run(&unseen).fails_with("may have halted the rollout");
    fleet.run("advance --force").fails_with("was halted in its canary stage");
    assert_eq!(fleet.served("backoff", &faulty).iter().map(|it| it.0).collect::<Vec<_>>(), [1]);
    assert_eq!(fleet.serving("backoff", &good).len(), count);
    assert!(fleet.iter().all(|host| !has_alert(&host.status(), "has halted")));
}

#[test]
fn with_zookeeper_only_a_good_policy_reaches_all() {
    let Some(ensemble) = Ensemble::start() else { return };
    only_a_good_policy_reaches_all(Some(&ensemble));
}

#[test]
fn without_zookeeper_only_a_good_policy_reaches_all() {
    only_a_good_policy_reaches_all(None);
}

#[test]
fn a_rollout_outlives_its_command_and_its_canary_and_can_be_halted_and_rolled_back() {
    let mut fleet = Fleet::start_with(2, None, eager);
    let [first, second, third] = [1, 2, 3].map(agreeing);
    fleet.publish(&first, "--stage all").success();
    fleet
        .publish(&second, "--canary 7")
        .fails_with("no live host has that name): choose from 0, 1");

    let words = format!("{} --auto 0s --stage canary --canary 1", fleet.publishing(&second));
    let command = Process::spawn(fleet.command(&words).stderr(Stdio::null()));
    wait_until("the canary", || fleet.serving("backoff", &second) == [1]);
    drop(command);
    fleet.hosts[1].restart();
    assert_eq!(fleet.serving("backoff", &second), [1]);
    with_traffic(&fleet, || fleet.run("resume")).success().says("2 of 2 hosts serve");

    fleet.publish(&third, "--stage canary --canary 50%").success();
    assert_eq!(fleet.serving("backoff", &third).len(), 1);
    fleet.run("halt --reason slow").success().says("was halted by user");
    assert_eq!(fleet.serving("backoff", &second), [0, 1]);

    let back = format!("rollback --json --to {:.8}", sha256(&first));
    let serials = [(); 2].map(|()| fleet.run(&back).success().json()["serial"].take());
    assert_eq!(serials[0], serials[1]);
    assert_eq!(fleet.serving("backoff", &first), [0, 1]);
    fleet.run(&format!("rollback --to {}", sha256(&third))).fails_with("has never been stable");
    fleet.run("rollback --to builtin").success().says("2 of 2 hosts serve built-in");
    assert!(history(&fleet[1], "rollout").iter().any(|entry| entry["reason"] == "slow"));
}

#[test]
fn settings_travel_with_their_policy_and_what_is_local_wins() {
    const KEY: &str = "weir.policy.retention.max-entries";
    let mut fleet = Fleet::start_with(3, None, eager);
    let module = Guest::new("retention").build();
    fleet.publish(&module, "--stage all --set weir.sandbox.fuel=9999999").exits(2).says("travel");
    fleet.publish(&module, &format!("--stage all --set {KEY}=many")).fails_with("would refuse it");
    fleet.publish(&module, &format!("--stage all --set {KEY}=5")).success();
    fleet[1].cli(["config", "show", KEY]).says(": 5").says("published with the policy");
    assert_eq!(fleet[1].status()["alerts"], json!([]));

    fleet[1].cli(["config", "set", &format!("{KEY}=9")]).success().says("do not get this change");
    let differs = format!("hosts differ in `{KEY}`: 5 on 0, 2; 9 on 1");
    fleet.wait_for_view("the drift", |view| view["differences"] == json!([differs]));
    fleet[1].cli(["config", "rollback"]).success().says("9 -> (none)");

    let own = Guest::new("retention").padded(1).build();
    fleet[2].serve("retention", &own);
    fleet[2].wait_for_alert("does not follow the published `retention` policy: a file in its");
    fleet.publish(&module, "--stage all").success().says("2 of 3 hosts").says("2: a file in its");
    fs::remove_file(fleet[2].policy_dir().join("retention.wasm")).unwrap();
    wait_until("the store to decide", || fleet.serving("retention", &module) == [0, 1, 2]);

    // An operator's choice holds against a later publication and a restart.
    for _ in 0..2 {
        fleet[2].cli(["policy", "rollback", "retention", "--to", "builtin"]).success();
    }
    fleet.publish(&own, "--stage all").success().says("2: an operator's");
    fleet.hosts[2].restart();
    assert_eq!(fleet[2].status()["policies"]["retention"]["source"], "builtin");
    fleet[2].cli(["policy", "reset", "retention"]).success();
    wait_until("the store to decide", || fleet.serving("retention", &own) == [0, 1, 2]);
}

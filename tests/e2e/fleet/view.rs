//! All hosts side by side.

use serde_json::{Value, json};

use super::{RESERVED, agreeing};
use crate::page::browser::Browser;
use crate::support::fleet::{Fleet, TOKEN};
use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Weir, has_alert, wait_until};

fn names(view: &Value) -> Vec<&str> {
    view["hosts"].as_array().unwrap().iter().map(|host| host["name"].as_str().unwrap()).collect()
}

/// Host 4 goes down, 3 gets a laxer limit and a policy of its own, and 2 is locked.
fn what_is_wrong_comes_first(ensemble: Option<&Ensemble>) -> Fleet {
    let mut fleet = Fleet::start_with(5, ensemble, |_, host| host.set(RESERVED, "8mb"));
    fleet.wait_for_view("all to agree", |view| view["words"] == "5 hosts");
    fleet.hosts[4].stop();
    fleet[3].cli(["config", "set", "--local", &format!("{RESERVED}=0")]).success();
    fleet[3].serve("backoff", &agreeing(1));
    fleet[2].cli(["lock", "--reason", "<b>moving</b>"]).success();

    let words = "5 hosts; 1 missing (host 4); 1 different (host 3); 1 locked (host 2)";
    let view = fleet.wait_for_view("every change", |view| {
        view["words"] == words && view["differences"].as_array().unwrap().len() == 2
    });
    assert_eq!(names(&view)[..3], ["4", "3", "2"]);
    fleet[0].cli(["status"]).says(words);
    let shown = fleet.run("status").success().says("writes locked until");
    shown.says(&format!("{RESERVED}=0")).says("hosts differ in the `backoff` policy: built-in on");
    assert_eq!(fleet[0].metric(r#"weir_fleet_hosts{state="missing"}"#), Some(1.0));
    wait_until("the alert", || {
        fleet[0].get("/v1/fleet").ok();
        has_alert(&fleet[0].status(), &format!("hosts differ in `{RESERVED}`: 8mb on 0, 1, 2; 0"))
    });
    fleet
}

#[test]
fn zookeeper_shows_who_is_missing_locked_different_or_older() {
    let Some(ensemble) = Ensemble::start() else { return };
    let mut fleet = what_is_wrong_comes_first(Some(&ensemble));
    fleet.hosts[0].restart();
    fleet.wait_for_view("a new process to know as much", |view| {
        names(view) == ["4", "3", "2", "0", "1"] || names(view) == ["4", "3", "2", "1", "0"]
    });
    fleet.run("forget 1").fails_with("no missing host is named `1`");
    fleet.run("forget 4").success();

    let znodes = Znodes::connect(&ensemble.address());
    let older = json!({"version": 1, "hostname": "old", "server_id": "9", "disk_locked": true});
    znodes.put("/fluss-weir/hosts/0000000000000001", older);
    fleet.wait_for_view("the older host", |view| {
        view["words"] == "5 hosts; 1 different (host 3); 2 locked (hosts 9, 2)"
    });
    wait_until("old records to go", || znodes.children("/fluss-weir/fleet").len() == 4);
}

#[test]
fn a_list_shows_the_same_and_so_does_the_page() {
    let Some(browser) = Browser::start() else { return };
    let fleet = what_is_wrong_comes_first(None);
    browser.open(&format!("http://{}/", fleet[0].address()));
    browser.wait_for_text("#fleet", "1 missing (host 4)");
    browser.wait_for_text("#fleet tbody tr:nth-child(4)", "differs in the backoff policy");
    browser.wait_for_text("#fleet tbody tr:nth-child(6)", "<b>moving</b>");
    browser.screenshot("fleet");
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn a_name_is_looked_up_and_a_host_with_another_token_is_not_believed_to_be_there() {
    let guarded = |token| Weir::new().env("WEIR_TOKEN", token).set("weir.token-required", true);
    let [friend, stranger] =
        [TOKEN, "other"].map(|token| guarded(token).set("weir.fleet.name", token).start());
    let by_name = friend.address().replace("127.0.0.1", "localhost");
    let listed = format!("{by_name},{},{}", friend.address(), stranger.address());
    let host = guarded(TOKEN).set("weir.fleet.name", "a").set("weir.fleet.hosts", listed).start();
    let view = host.cli(["fleet", "status", "--json"]).success().json();
    assert_eq!(names(&view), [stranger.address(), "a", TOKEN]);
    assert!(view["hosts"][0]["missing"].as_str().unwrap().ends_with("it has another token"));
}

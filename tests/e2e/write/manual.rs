//! `weir lock` and `weir unlock`.

use serde_json::json;

use super::{LIMIT, wait_for_verdict};
use crate::guests::Guest;
use crate::support::{Disk, Weir, has_alert};

#[test]
fn an_unlock_overrules_a_policy_survives_a_restart_on_a_full_disk_and_ends_by_itself() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let mut weir = Weir::new().on(&disk).state_in(disk.path().join("state")).start();
    weir.serve("write", &Guest::rejecting("closed", 6).build());
    weir.cli(["config", "set", &format!("{LIMIT}=1.0")]).success();
    wait_for_verdict(&weir, "reject");
    disk.fill_to(1.0);
    weir.cli(["unlock"]).fails_with("the policy holds the lock").says("--for 2h");

    let unlocked = weir.cli(["unlock", "--for", "2h", "--reason", "deleting topics"]).success();
    assert_eq!(unlocked.says("has unlocked writes until").stderr, "");
    assert_eq!(weir.verdict("client")["verdict"], "allow");

    weir.restart();
    assert_eq!(weir.verdict("client")["verdict"], "allow");
    let status = weir.status();
    assert_eq!(status["disk"]["override"]["reason"], "deleting topics");
    assert!(has_alert(&status, "The policy would refuse client writes now"));
    assert_eq!(weir.metric(r#"weir_disk_override{kind="unlock"}"#), Some(1.0));
    weir.cli(["status"]).says("unlocked by an operator until");

    weir.cli(["unlock", "--cancel"]).success().says("it refuses writes");
    weir.cli(["unlock", "--for", "300ms"]).success();
    assert_eq!(wait_for_verdict(&weir, "reject")["message"], "closed");
    assert_eq!(weir.status()["disk"]["override"], json!(null));
}

#[test]
fn a_lock_survives_a_restart_and_ends_by_command_or_by_itself_however_seldom_the_host_samples() {
    let seldom = "server.data-disk.check-interval: 1h\nserver.data-disk.write-limit-ratio: 1.0";
    let mut weir = Weir::new().config(seldom).start();
    weir.cli(["lock", "--reason", "new disk"]).success().says("has locked writes until");
    weir.restart();
    let refusal = weir.verdict("client");
    assert_eq!(refusal["code"], 70);
    assert!(refusal["message"].as_str().unwrap().ends_with("(new disk)"), "{refusal}");
    assert_eq!(weir.verdict("replication")["verdict"], "allow");
    weir.cli(["status"]).says("locked by an operator until");

    weir.cli(["unlock"]).success().says("it allows writes");
    assert_eq!(weir.status()["disk"]["override"], json!(null));
    assert_eq!(weir.cli(["lock", "--for", "300ms", "--json"]).success().json()["locked"], true);
    wait_for_verdict(&weir, "allow");

    weir.cli(["lock", "--for", "60d"]).fails_with("up to 30d");
    weir.cli(["lock", "--for", "2"]).exits(2).says("has no unit");
    weir.post("/v1/lock", json!({"for": "1h"})).refused(403, "token");
}

//! When a host or a command that is told to trim must not.

use std::fs;

use weir::policy::DecisionKind;
use zookeeper_client::{Acl, AuthId, Permission};

use super::fluss::{Fluss, path};
use super::{ROOT, TABLE, incident, keeper, table, wait_for_lead};
use crate::guests::Guest;
use crate::support::znodes::Znodes;
use crate::support::{Weir, has_alert, sha256, wait_until};

const WEIR_ROOT: &str = "/own-root";
const SETTINGS: &str = "/own-root/settings";
const NEWER: &str = r#"{"version":99}"#;

/// Commits `count` entries, and sees that the host takes note of them and drops none.
#[track_caller]
fn assert_held(weir: &Weir, fluss: &mut Fluss, count: usize, alert: &str) {
    let (entries, archives) = (fluss.read().len() + count, fluss.archives());
    fluss.commit(count);
    let status = weir.wait_for_status("the hold", |status| {
        has_alert(status, alert)
            && status["retention"]["role"] == "observer"
            && table(status)["entries"] == entries
    });
    assert!(table(&status)["would_drop"].as_u64() > Some(0));
    assert_eq!((fluss.read().len(), fluss.archives()), (entries, archives));
}

#[test]
fn the_built_in_policy_does_not_trim_in_place_of_a_file_that_fails() {
    const ALERT: &str = "until `retention.wasm` is fixed or removed";
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let weir = keeper(&fluss, &fluss.address()).set("weir.retention.interval", "1h");
    let file = weir.policy_dir().join("retention.wasm");
    fs::create_dir_all(weir.policy_dir()).unwrap();
    fs::write(&file, "not a module").unwrap();
    let weir = weir.start();
    assert_held(&weir, &mut fluss, 1, ALERT);
    fs::remove_file(&file).unwrap();
    fluss.wait_for_room();
    assert!(!has_alert(&weir.status(), ALERT));

    // A leader finds out before its next trim.
    weir.write_policy("retention.wasm", b"nor is this");
    weir.wait_for_alert("is not in service");
    assert_held(&weir, &mut fluss, 1_700, ALERT);
    weir.write_policy("retention.wasm", &Guest::new(DecisionKind::Retention).build());
    fluss.wait_for_room();
    fluss.assert_nothing_lost();
}

#[test]
fn nothing_is_written_while_the_shared_settings_cannot_be_read() {
    const ALERT: &str = "until it can read the shared settings";
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let root = format!("weir.zookeeper.root={WEIR_ROOT}");
    for (data, fix) in [("{", "fix it, or delete it"), (NEWER, "upgrade Weir")] {
        fluss.put(SETTINGS, data);
        fluss.trim(&["--set", &root]).success().says("the shared settings are ignored");
        let applied = fluss.trim(&["--set", &root, "--apply"]);
        applied.fails_with("`--apply` needs the shared settings").says(fix);
    }
    assert_eq!((fluss.read().len(), fluss.archives().len()), (4_500, 0));

    let weir = keeper(&fluss, &fluss.address()).set("weir.zookeeper.root", WEIR_ROOT).start();
    assert_held(&weir, &mut fluss, 1, ALERT);
    let fence = r#"{"version":1,"lasting":{"weir.policy.retention.earliest-snapshot.42":"21"}}"#;
    fluss.put(SETTINGS, fence);
    weir.wait_for_status("a trim", |status| status["retention"]["trims"] == 1);
    assert_eq!(fluss.read().len(), 4_491, "the fixed settings apply to the first trim");

    fluss.put(SETTINGS, NEWER);
    let restore = ["--set", &root, "--unverified", "--apply"];
    fluss.restore(&fluss.archives()[0], &restore).fails_with("needs the shared settings");
}

#[test]
fn a_host_that_has_refused_the_shared_settings_does_not_trim_by_its_own() {
    let Some(mut fluss) = Fluss::with(incident::entries(100)) else { return };
    let weir = keeper(&fluss, &fluss.address()).set("weir.zookeeper.root", WEIR_ROOT).start();
    wait_for_lead(&weir);
    let pin = r#""weir.policy.retention.earliest-snapshot.42":"21""#;
    let unfit = r#""server.data-disk.write-limit-ratio":"0.5""#;
    fluss.put(SETTINGS, &format!(r#"{{"version":1,"lasting":{{{pin},{unfit}}}}}"#));
    assert_held(&weir, &mut fluss, 4_400, "until it has applied the shared settings");

    fluss.put(SETTINGS, &format!(r#"{{"version":1,"lasting":{{{pin}}}}}"#));
    weir.wait_for_status("a trim", |status| status["retention"]["trims"] == 1);
    assert_eq!(fluss.read().len(), 4_490);
}

#[test]
fn a_trim_by_hand_does_not_overlook_what_a_keeper_is_set_to_keep() {
    const PIN: &str = "weir.policy.retention.earliest-snapshot.42";
    let Some(fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let weir = keeper(&fluss, &fluss.address()).set(PIN, 0).start();
    wait_for_lead(&weir);
    let stale = weir.path("stale.yaml");
    fs::write(&stale, format!("{PIN}: 8000\n")).unwrap();
    for args in [&["--apply"][..], &["--apply", "--config", stale.to_str().unwrap()]] {
        fluss.trim(args).fails_with(&format!("a keeper has `{PIN}=0`"));
    }
    assert_eq!(fluss.read().len(), 4_500);
    fluss.trim(&["--apply", "--set", &format!("{PIN}=21")]).success().says("dropped 10 entries");
}

#[test]
fn a_write_that_is_refused_is_retried_on_the_tick_and_not_at_each_commit() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let acl = |permission| [Acl::new(permission, AuthId::anyone())];
    fluss.set_acls(&path(TABLE), &acl(Permission::READ | Permission::ADMIN));
    let config =
        |interval| format!("weir.retention.mode: enforce\nweir.retention.interval: {interval}");
    let weir = keeper(&fluss, &fluss.address()).config(&config("1h")).start();
    weir.wait_for_alert("ACL denies access");
    wait_for_lead(&weir);

    // A keeper that tried again would now succeed.
    fluss.set_acls(&path(TABLE), &acl(Permission::ALL));
    for entries in 4_501..=4_503 {
        fluss.commit(1);
        weir.wait_for_status("the commit", |status| table(status)["entries"] == entries);
    }
    assert_eq!((fluss.read().len(), fluss.archives().len()), (4_503, 1));

    weir.write_config(&config("1s"));
    fluss.wait_for_room();
    fluss.assert_nothing_lost();
}

#[test]
fn nothing_is_trimmed_while_the_policy_folder_is_missing() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let weir = keeper(&fluss, &fluss.address());
    fs::remove_dir(weir.policy_dir()).unwrap();
    let weir = weir.start();
    assert_held(&weir, &mut fluss, 1, "does not trim until its policy folder is back");
    fs::create_dir(weir.policy_dir()).unwrap();
    fluss.wait_for_room();
    fluss.assert_nothing_lost();
}

#[test]
fn a_leader_holds_a_trim_that_another_keeper_would_not_make() {
    const FLOOR: &str = "weir.policy.retention.earliest-snapshot.42";
    let Some(mut fluss) = Fluss::with(incident::entries(10)) else { return };
    let start = |name| {
        let host = keeper(&fluss, &fluss.address()).set("weir.retention.interval", "1h");
        host.set("weir.fleet.name", name).start()
    };
    let leader = start("lax");
    wait_for_lead(&leader);
    let strict = start("strict");
    strict.wait_for_status("the election", |status| status["retention"]["role"] == "standby");
    let znodes = Znodes::connect(&fluss.address());
    let await_candidate = |text: &str| {
        let folder = format!("{ROOT}-weir/retention/keepers");
        wait_until("the standby's znode", || {
            let mut names = znodes.children(&folder).into_iter();
            names.any(|name| znodes.get(&format!("{folder}/{name}")).to_string().contains(text))
        });
    };

    let module = Guest::new(DecisionKind::Retention).build();
    strict.serve("retention", &module);
    await_candidate(&sha256(&module));
    leader.cli(["config", "set", "--local", "weir.policy.retention.max-entries=5"]).success();
    leader.wait_for_alert("the keeper on host `strict` has another `retention` module");

    strict.cli(["config", "set", "--local", &format!("{FLOOR}=0")]).success();
    await_candidate(FLOOR);
    strict.cli(["policy", "rollback", "retention"]).success();
    leader.wait_for_alert("table 42 cannot be trimmed: the keeper on host `strict` would keep");
    fluss.commit(1);
    leader.wait_for_status("the commit", |status| table(status)["entries"] == 11);
    assert_eq!((fluss.read().len(), fluss.archives().len()), (11, 0));

    // The two still differ, but the other would drop these entries too.
    strict.cli(["config", "set", "--local", "weir.policy.retention.max-entries=4"]).success();
    strict.cli(["config", "unset", "--local", FLOOR]).success();
    leader.wait_for_status("the trim", |status| status["retention"]["trims"] == 1);
    assert_eq!(fluss.read().len(), 5);
}

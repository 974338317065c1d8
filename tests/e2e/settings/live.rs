//! Changes to the settings of a running host.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{LIMIT, RECOVER};
use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, Weir, run, wait_until};

fn shown(weir: &Weir, key: &str) -> [Value; 2] {
    let view = weir.cli(["config", "show", "--json"]).success().json();
    [view["settings"][key].clone(), view["sources"][key].clone()]
}

fn wait_for_value(weir: &Weir, key: &str, value: &str) {
    wait_until(&format!("`{key}` to be {value}"), || shown(weir, key)[0] == value);
}

#[test]
fn an_override_wins_survives_a_kill_and_ends_with_unset() {
    let mut weir = Weir::new().config(&format!("{LIMIT}: 0.9\n")).set(LIMIT, "0.91").start();
    weir.cli(["config", "set", &format!("{LIMIT}=92%")]).success().says("applied on this host");
    weir.restart();
    assert_eq!(shown(&weir, LIMIT), ["0.92", "config set --local"]);
    weir.cli(["config", "unset", LIMIT]).success();
    assert_eq!(shown(&weir, LIMIT), ["0.91", "--set"]);
}

#[test]
fn a_change_is_applied_whole_or_not_at_all() {
    let weir = Weir::new().start();
    let set = |other: &str| weir.cli(["config", "set", &format!("{LIMIT}=0.9"), other]);
    set(&format!("{RECOVER}=0.95")).fails_with("Invalid disk write-limit configuration");
    set("kv.leader-replica.memory-reserved=-1mb").fails_with("cannot be negative");
    set("server.data-disk.check-intervall=1s").fails_with("did you mean");
    set("data.dirs=/elsewhere").fails_with("restart Weir");
    weir.cli(["config", "unset", "weir.retention.mod"]).fails_with("did you mean");
    assert_eq!(shown(&weir, LIMIT), ["0.85", "default"]);
    assert_eq!(weir.status()["settings"]["generation"], 1);
    set("weir.policy.write.fastest-fil=1gb")
        .success()
        .says("warning: `weir.policy.write.fastest-fil`");
}

#[test]
fn the_open_port_neither_shows_nor_changes_settings() {
    let weir = Weir::new().start();
    let replies = [weir.get("/v1/config"), weir.post("/v1/config", json!({"set": {LIMIT: 1}}))];
    assert!(replies.iter().all(|reply| matches!(reply.status, 401 | 403)), "{replies:?}");
    assert_eq!(shown(&weir, LIMIT)[0], "0.85");
}

#[test]
fn an_emergency_override_opens_a_full_disk_that_holds_the_state_and_then_expires() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).state_in(disk.path().join("state")).start();
    disk.fill_to(1.0);
    let wait_for_lock =
        |locked| weir.wait_for_status("the lock", |s| s["disk"]["locked"] == locked);
    wait_for_lock(true);

    let open =
        |time| weir.cli(["config", "set", "--local", "--for", time, &format!("{LIMIT}=1.0")]);
    open("2h").success().says("a restart would forget this").says("until 2");
    wait_for_lock(false);
    open("200ms").success();
    wait_for_lock(true);
    assert_eq!(shown(&weir, LIMIT), ["0.85", "default"]);
}

#[test]
fn an_override_is_stored_once_the_disk_has_room() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let mut weir = Weir::new().on(&disk).state_in(disk.path().join("state")).start();
    disk.fill_to(1.0);
    weir.cli(["config", "set", &format!("{LIMIT}=0.99")]).success().says("would forget");
    disk.free();
    wait_until("it to be stored", || disk.outside().join("state/overrides.json").exists());
    weir.restart();
    assert_eq!(shown(&weir, LIMIT)[0], "0.99");
}

#[test]
fn the_file_is_followed_and_a_bad_one_leaves_the_values_alone() {
    let weir = Weir::new().config(&format!("{LIMIT}: 0.9\n")).start();
    fs::write(weir.config_file(), format!("{LIMIT}: 0.91\n")).unwrap();
    wait_for_value(&weir, LIMIT, "0.91");

    for (file, alert) in [("", "the file is empty"), (&format!("{LIMIT}: 0.5\n"), "Invalid disk")] {
        weir.write_config(file);
        weir.wait_for_alert(alert);
        assert_eq!(shown(&weir, LIMIT)[0], "0.91");
    }

    weir.write_config(&format!("{LIMIT}: 0.92\nweir.server-id: 7\n"));
    weir.wait_for_alert("restart Weir to apply `weir.server-id`");
    assert_eq!(shown(&weir, LIMIT)[0], "0.92");
    assert_eq!(shown(&weir, "weir.server-id")[0], Value::Null);
    assert_eq!(weir.status()["settings"]["refused"], json!({}));
}

#[test]
fn a_config_map_s_swap_is_followed() {
    let weir = Weir::new();
    let publish = |weir: &Weir, version: &str, limit: &str| {
        fs::create_dir(weir.path(version)).unwrap();
        fs::write(weir.path(version).join("server.yaml"), format!("{LIMIT}: {limit}\n")).unwrap();
        symlink(version, weir.path("..data_tmp")).unwrap();
        fs::rename(weir.path("..data_tmp"), weir.path("..data")).unwrap();
    };
    publish(&weir, "..1", "0.9");
    fs::remove_file(weir.config_file()).unwrap();
    symlink("..data/server.yaml", weir.config_file()).unwrap();
    let weir = weir.start();
    publish(&weir, "..2", "0.93");
    wait_for_value(&weir, LIMIT, "0.93");
}

#[test]
fn in_a_cluster_each_host_answers_for_itself_and_local_keys_stay_local() {
    let Some(ensemble) = Ensemble::start() else { return };
    let join = |id, limit| {
        let weir = Weir::new().set("weir.zookeeper.address", ensemble.address());
        weir.set("weir.server-id", id).set(LIMIT, limit).start()
    };
    let (roomy, strict) = (join(1, "0.95"), join(2, "0.85"));
    let share = |sets: &[&str]| roomy.cli(["config", "set"].iter().chain(sets));
    wait_until("both hosts", || {
        share(&[&format!("{RECOVER}=0.7")]).stdout.contains("on 2 of 2 hosts")
    });
    assert_eq!(shown(&strict, RECOVER), ["0.7", "config set"]);

    share(&[&format!("{RECOVER}=0.9")]).fails_with("(server 2): refused").says("on 1 of 2 hosts");
    assert_eq!([&shown(&roomy, RECOVER)[0], &shown(&strict, RECOVER)[0]], ["0.9", "0.7"]);

    share(&["--local", &format!("{RECOVER}=0.5")]).success();
    share(&[&format!("{RECOVER}=0.6")]).fails_with("(server 1): masked");

    let archive = "weir.retention.archive-dir";
    share(&[&format!("{archive}=/a"), &format!("{RECOVER}=0.7")]).fails_with("add --local");
    share(&[&format!("{archive}=/a")]).success().says("applied on this host");
    assert_eq!(shown(&strict, archive)[0], Value::Null);
}

#[test]
fn a_state_folder_that_hangs_stops_no_expire_and_no_reload() {
    let weir = Weir::new().start();
    run(Command::new("mkfifo").arg(weir.state_dir().join(".overrides.json.tmp"))).success();
    let set = ["config", "set", "--for", "1s", &format!("{LIMIT}=1.0")];
    weir.cli(set).success().says("would forget");
    wait_for_value(&weir, LIMIT, "0.85");
    weir.write_config(&format!("{LIMIT}: 0.9\n"));
    wait_for_value(&weir, LIMIT, "0.9");
}

#[test]
fn a_file_that_was_emptied_stops_the_next_start() {
    let mut weir = Weir::new().config(&format!("{LIMIT}: 0.9\n")).start();
    weir.write_config("");
    weir.try_start().unwrap_err().fails_with("the file is empty: restore it");
    weir.write_config("# the defaults\n");
    weir.restart();
}

#[test]
fn shared_overrides_expire_apart_and_count_at_the_next_start() {
    let Some(ensemble) = Ensemble::start() else { return };
    let mut weir = Weir::new().set("weir.zookeeper.address", ensemble.address()).start();
    let share = |sets: &[&str]| weir.cli(["config", "set"].iter().chain(sets)).success();
    share(&["client.writer.retry-backoff-max=5s", &format!("{RECOVER}=0.6")]);
    share(&["weir.zookeeper.max-request=1mb", "client.writer.retry-backoff=2s"]);
    // Each line of this is valid only with what is shared.
    weir.write_config(&format!(
        "{LIMIT}: 0.7\nweir.proxy.routes: 127.0.0.1:0={}\n",
        ensemble.address()
    ));
    wait_for_value(&weir, LIMIT, "0.7");
    weir.restart();
    assert_eq!([&shown(&weir, LIMIT)[0], &shown(&weir, RECOVER)[0]], ["0.7", "0.6"]);

    let share = |sets: &[&str]| weir.cli(["config", "set"].iter().chain(sets));
    // Only the longer wait makes room for the first one, so its expiry must fail.
    share(&["--for", "1h", "client.writer.retry-backoff-max=9s"]).success().says(", until 2");
    share(&["client.writer.retry-backoff=7s"]).fails_with("only until an override expires");
    share(&["--for", "2h", "client.writer.retry-backoff=7s"]).fails_with("only until");
    share(&["--local", "client.writer.retry-backoff=7s"]).success();
    // Another host, which knows nothing of that local override, cuts the time short.
    let (znodes, path) = (Znodes::connect(&ensemble.address()), "/fluss-weir/settings");
    let (mut shared, until) = (znodes.get(path), Timestamp::now() + Duration::from_secs(5));
    shared["lapsing"]["client.writer.retry-backoff-max"]["until"] = json!(until);
    shared["lapsing"][LIMIT] = json!({"value": "1.0", "until": until});
    znodes.put(path, shared);
    weir.wait_for_alert("was refused");
    wait_for_value(&weir, LIMIT, "0.7");
    assert_eq!(shown(&weir, "client.writer.retry-backoff-max")[0], "9s");
}

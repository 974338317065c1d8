//! What the keeper reports, and which host trims.

use std::fs;

use serde_json::json;

use super::fluss::{Fluss, path};
use super::incident::{self, BUDGET};
use super::{TABLE, keeper, observer, table};
use crate::support::has_alert;
use crate::support::zookeeper::Ensemble;

#[test]
fn an_observer_reports_every_table_and_changes_nothing() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let weir = keeper(&fluss, &fluss.address()).config("").start();
    weir.wait_for_status("the table", |status| table(status)["entries"] == 4_500);
    fluss.commit(1);
    let status = weir.wait_for_status("the commit", |status| table(status)["entries"] == 4_501);
    assert_eq!(status["retention"]["role"], "observer");
    assert!(has_alert(&status, "--table 42`, or set `weir.retention.mode`"));
    let mut rows = status["headroom"].as_array().unwrap().iter();
    let row = rows.find(|row| row["kind"] == "laketable").unwrap();
    assert_eq!((&row["name"], &row["health"]), (&json!(path(TABLE)), &json!("warning")));

    let metric =
        |name: &str| weir.metric(&format!(r#"weir_laketable_{name}{{table="42"}}"#)).unwrap();
    assert_eq!(metric("size_bytes"), fluss.bytes() as f64);
    assert_eq!(metric("headroom_bytes"), (BUDGET - fluss.bytes()) as f64);
    assert_eq!((metric("entries"), metric("stalled")), (4_501.0, 1.0));
    assert!(metric("growth_bytes_per_second") > 0.0 && metric("time_to_limit_seconds") > 0.0);
    let droppable = metric("droppable_entries") as usize;

    let others = [
        (1, r#"{"version":1,"snapshot_id":12,"table_id":1,"buckets":[]}"#),
        (2, r#"{"version":3,"lake_snapshots":[]}"#),
        (3, "{\x1b[2J"),
    ];
    others.iter().for_each(|(id, data)| fluss.put(&path(*id), data));
    let status = weir.wait_for_alert("table 3 cannot be trimmed");
    assert_eq!(status["retention"]["table_count"], 4);
    assert!(has_alert(&status, "table 2 cannot be trimmed: its version is `3`"));
    assert!(!has_alert(&status, "table 1 "));
    assert_eq!((fluss.read().len(), fluss.archives().len()), (4_501, 0));

    weir.write_config("weir.retention.mode: enforce");
    fluss.wait_for_room();
    assert_eq!(fluss.read().len(), 4_501 - droppable);
    others.iter().for_each(|(id, data)| assert_eq!(fluss.get(&path(*id)), *data));
    fluss.delete(&path(3));
    weir.wait_for_status("the dropped table to go", |s| s["retention"]["table_count"] == 3);
}

#[test]
fn a_stall_shows_on_a_host_that_never_saw_the_trimmed_entries() {
    let mut entries = incident::entries(150);
    entries[1] = entries[1].replace('}', r#","readable_offsets":"s3://lake/r.offsets"}"#);
    let Some(mut fluss) = Fluss::with(entries) else { return };
    fluss.trim(&["--apply", "--set", "weir.policy.retention.max-entries=5"]).success();
    fluss.commit(2);

    let weir = observer(&fluss.address()).start();
    let status = weir.wait_for_status("the table", |status| table(status)["entries"] == 7);
    assert_eq!(table(&status)["readable_snapshot_id"], "4");
    assert!(has_alert(&status, "table 42 has made 150 commits without a newer readable snapshot"));

    // It follows the table again after an outage, and sees what it missed.
    fluss.zookeeper.restart_all();
    fluss.reconnect();
    fluss.commit(1);
    weir.wait_for_status("the commit", |status| table(status)["commits_since_readable"] == 151);
}

#[test]
fn one_host_trims_and_gives_way_when_it_cannot_archive_or_stops() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let blocked = fluss.archive_dir().join("blocked");
    fs::write(&blocked, "a file, where a folder should be").unwrap();
    let first = keeper(&fluss, &fluss.address())
        .set("weir.retention.archive-dir", blocked.display())
        .set("weir.retention.interval", "1s")
        .start();
    first.wait_for_alert("cannot archive to");
    assert_eq!(fluss.read().len(), 4_500, "nothing is dropped that is not archived");

    let mut second = keeper(&fluss, &fluss.address()).start();
    fluss.wait_for_room();
    second.wait_for_status("its trim", |status| status["retention"]["trims"] == 1);
    first.wait_for_status("it to give way", |status| {
        status["retention"]["role"] == "standby" && !has_alert(status, "cannot be trimmed")
    });

    fs::remove_file(&blocked).unwrap();
    std::os::unix::fs::symlink(fluss.archive_dir(), &blocked).unwrap();
    fluss.commit(1_700);
    second.wait_for_status("its next trim", |status| status["retention"]["trims"] == 2);
    let totals = &first.status()["retention"];
    assert_eq!((&totals["trims"], &totals["conflicts"]), (&json!(0), &json!(0)));

    second.stop();
    fluss.commit(1_700);
    first.wait_for_status("it to take over", |status| status["retention"]["trims"] == 1);
    fluss.assert_nothing_lost();
}

#[test]
fn a_keeper_says_before_a_trim_is_due_that_it_has_no_tables_or_no_archive() {
    let Some(fluss) = Fluss::with(incident::entries(5)) else { return };
    let mount = fluss.archive_dir().join("mount");
    let weir = keeper(&fluss, &fluss.address())
        .set("zookeeper.path.root", "/later")
        .set("weir.retention.archive-dir", mount.join("archive").display())
        .set("weir.retention.interval", "100ms")
        .start();
    let alerts =
        |status: &_| ["no Fluss tables", "not mounted"].map(|text| has_alert(status, text));
    weir.wait_for_status("both alerts", |status| alerts(status) == [true; 2]);
    fs::create_dir(mount).unwrap();
    fluss.put("/later/tabletservers/tables/1", "");
    weir.wait_for_status("their end", |status| alerts(status) == [false; 2]);
}

#[test]
fn a_shared_setting_binds_the_command_and_a_keeper_that_has_only_just_started() {
    let Some(fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let first = observer(&fluss.address()).start();
    first.wait_for_status("the table", |status| table(status)["entries"] == 4_500);
    first.cli(["config", "set", "weir.policy.retention.earliest-snapshot.42=21"]).success();
    fluss.trim(&[]).says("would drop 10 entries");
    fluss.trim(&["--set", "weir.policy.retention.earliest-snapshot.42=11"]).says("drop 5 entries");

    let second = keeper(&fluss, &fluss.address()).start();
    second.wait_for_alert("the lake still retains");
    assert_eq!(fluss.read().len(), 4_490);
}

#[test]
fn a_server_without_persistent_watches_is_named_and_polled() {
    let manager = "org.apache.zookeeper.server.watch.WatchManagerOptimized";
    let ensemble = Ensemble::builder().jvm_flag(format!("-Dzookeeper.watchManagerName={manager}"));
    let Some(ensemble) = ensemble.start() else { return };
    let mut fluss = Fluss::on(ensemble, incident::entries(100));
    let weir = keeper(&fluss, &fluss.address()).start();
    let status =
        weir.wait_for_alert("the keeper polls, because ZooKeeper refuses persistent watches");
    assert!(has_alert(&status, "WatchManagerOptimized") && !has_alert(&status, "marshal"));
    weir.wait_for_status("the table", |status| table(status)["entries"] == 100);
    fluss.commit(4_400);
    fluss.wait_for_room();
    fluss.assert_nothing_lost();
}

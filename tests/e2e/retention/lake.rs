//! The lake's own boundary, on a table that pypaimon wrote.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::fluss::{Fluss, path};
use super::{ROOT, TABLE, incident, keeper, observer, table};
use crate::support::s3::{Bucket, Fault};
use crate::support::{has_alert, repository, run};

const SNAPSHOTS: &str = "shop.db/orders/snapshot";
const KEEP_RECENT: &str = "weir.policy.retention.keep-recent";

/// One for each of the table's 20 snapshots, which fill 93.7% of the node.
fn entries() -> Vec<String> {
    let entry = |id| {
        let file = format!("s3://remote/lake/shop/orders-{TABLE}/metadata/{id:0>49040}.offsets");
        format!(r#"{{"snapshot_id":{id},"tiered_offsets":"{file}"}}"#)
    };
    (1..=20).map(entry).collect()
}

fn stored_warehouse() -> TempDir {
    let warehouse = TempDir::new().unwrap();
    let stored = repository().join("tests/fixtures/paimon/warehouse/shop.db");
    run(Command::new("cp").arg("-r").arg(stored).arg(warehouse.path())).success();
    warehouse
}

/// pypaimon expires nothing by itself.
fn expire_before(warehouse: &Path, earliest: usize) {
    for id in 1..earliest {
        let _ = fs::remove_file(warehouse.join(SNAPSHOTS).join(format!("snapshot-{id}")));
    }
}

#[test]
fn what_the_lake_has_expired_goes_first_and_the_rest_only_near_the_limit() {
    prefers_expired_snapshots(stored_warehouse().path());
}

#[test]
#[ignore = "needs pypaimon"]
fn the_same_holds_for_a_table_that_pypaimon_writes_now() {
    let warehouse = TempDir::new().unwrap();
    let mut python = Command::new(repository().join(".tools/paimon/bin/python"));
    python.arg(repository().join("tests/fixtures/paimon/write_table.py")).arg(warehouse.path());
    run(&mut python).success();
    prefers_expired_snapshots(warehouse.path());
}

fn prefers_expired_snapshots(warehouse: &Path) {
    let Some(fluss) = Fluss::with(entries()) else { return };
    let url = format!("file://{}", warehouse.display());
    let plan =
        || fluss.trim(&["--warehouse", &url, "--set", &format!("{KEEP_RECENT}=1")]).success();
    plan().says("(93.7%)").says("from 1 on, of which 10 are dropped").says("can pause readable");
    expire_before(warehouse, 5);
    let planned = plan().says("snapshots 1 to 4").says("from 5 on, of which 0 are dropped");
    assert!(!planned.stdout.contains("can pause"), "{}", planned.stdout);

    // Under the key that Fluss's own file has.
    let weir = keeper(&fluss, &fluss.address()).set("datalake.paimon.warehouse", &url);
    let weir = weir.set(KEEP_RECENT, 1).start();
    let status = weir.wait_for_status("the trim", |status| table(status)["entries"] == 16);
    assert_eq!(fluss.read(), fluss.committed[4..]);
    assert!(!has_alert(&status, "retains"));

    // The lake expires no more, and the node fills again.
    let later = entries().into_iter().take(3).map(|it| it.replacen(':', ":10", 1));
    fluss.put(&path(TABLE), &incident::node(&[fluss.read(), later.collect()].concat()));
    weir.wait_for_alert(
        "a trim dropped 9 entries that the lake still retains (from snapshot 5 on)",
    );
    assert_eq!(weir.metric("weir_retention_dropped_retained_entries_total"), Some(9.0));
    assert_eq!(fluss.read().len(), 10);
    let archive = fs::read_to_string(&fluss.archives()[1]).unwrap();
    assert!(archive.contains("but 9 of those go too, as the list is too large with them"));
}

#[test]
fn an_expiry_is_noticed_without_a_commit_and_the_name_can_come_from_the_catalog() {
    let unnamed = entries().into_iter().map(|entry| entry.replace("/lake/", "/pond/"));
    let Some(fluss) = Fluss::with(unnamed.collect()) else { return };
    let registration = json!({"version": 1, "table_id": TABLE}).to_string();
    fluss.put(&format!("{ROOT}/metadata/databases/shop/tables/orders"), &registration);
    let warehouse = stored_warehouse();
    let weir =
        observer(&fluss.address()).set("weir.retention.warehouse", warehouse.path().display());
    let weir = weir.set(KEEP_RECENT, 1).set("weir.retention.interval", "100ms").start();
    for (earliest, would_drop) in [(1, 10), (6, 5)] {
        expire_before(warehouse.path(), earliest);
        let id = earliest.to_string();
        let is_found = |status: &_| table(status)["lake_earliest_snapshot_id"] == id;
        assert_eq!(
            table(&weir.wait_for_status("the boundary", is_found))["would_drop"],
            would_drop
        );
    }
}

#[test]
fn a_warehouse_in_a_store_is_read_and_one_that_fails_holds_up_no_trim() {
    let Some((fluss, bucket)) = Fluss::with(entries()).zip(Bucket::new()) else { return };
    let warehouse = stored_warehouse();
    expire_before(warehouse.path(), 5);
    bucket.upload(warehouse.path(), "lake");
    let weir = bucket.host(keeper(&fluss, &fluss.address())).set(KEEP_RECENT, 1);
    let weir = weir.set("datalake.paimon.warehouse", bucket.url("lake")).start();
    weir.wait_for_status("the trim", |status| table(status)["entries"] == 16);

    bucket.relay.set(Fault::Hang);
    fluss.put(&path(TABLE), &incident::node(&entries()));
    weir.wait_for_alert("was trimmed without the lake's boundary");
    assert_eq!(fluss.read().len(), 10);

    let hdfs = [
        "--set",
        "datalake.paimon.warehouse=hdfs://name/lake",
        "--set",
        "weir.policy.retention.max-entries=4",
    ];
    fluss
        .trim(&hdfs)
        .success()
        .says("would drop 6")
        .says("local path as `weir.retention.warehouse`");
}

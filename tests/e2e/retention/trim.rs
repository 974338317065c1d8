//! `weir zk trim`.

use std::fs;

use serde_json::json;

use super::fluss::{Fluss, path};
use super::incident::{self, BUDGET};
use super::{ROOT, TABLE, observer};
use crate::guests::Guest;
use crate::support::zookeeper::Ensemble;
use crate::support::{Weir, has_alert, weir, znodes};

#[test]
fn it_shows_its_plan_and_writes_only_with_apply() {
    let Some(mut fluss) = Fluss::with(incident::entries(incident::ENTRIES)) else { return };
    fluss
        .trim(&[])
        .success()
        .says("Table 42: would drop 2547 entries")
        .says("snapshots 2 to 5094")
        .says("can pause readable progress until a bucket flushes again")
        .says("Nothing was written");
    assert_eq!((fluss.bytes(), fluss.archives().len()), (incident::BYTES, 0));

    let fenced = fluss.trim(&["--json", "--set", "weir.policy.retention.earliest-snapshot.42=21"]);
    assert_eq!(fenced.success().json()["tables"][0]["dropped"], 10);
    let misspelt = "weir.policy.retention.earliest-snapshots.42=21";
    fluss.trim(&["--set", misspelt]).says("warning: `weir.policy.retention.earliest-snapshots.42`");
    fluss.trim(&["--apply", "--set", misspelt]).fails_with("nothing was written");
    let all_retained = fluss.trim(&["--set", "weir.policy.retention.earliest-snapshot.42=0"]);
    all_retained.fails_with("the next commit would not fit");

    fluss.zk(["trim", "--root", ROOT, "--apply"]).exits(2).says("needs `--archive-dir DIR`");
    fluss.zk(["trim"]).fails_with("try `--root /fluss-cluster-01`");
    fluss.trim(&["--table", "7"]).fails_with("there is no znode");
    weir(["zk", "trim"]).exits(2).says("--zookeeper");
    let unwritable = ["trim", "--root", ROOT, "--apply", "--archive-dir", "/dev/null/archive"];
    fluss.zk(unwritable).fails_with("cannot archive to");
    let policies = tempfile::tempdir().unwrap();
    fs::write(policies.path().join("retention.wasm"), "not a module").unwrap();
    let with_policy = fluss.trim(&["--apply", "--policy-dir", policies.path().to_str().unwrap()]);
    with_policy.fails_with("the retention policy cannot be used");
    assert_eq!(fluss.bytes(), incident::BYTES);

    let report = fluss.trim(&["--table", "42", "--apply", "--json"]).success().json();
    assert_eq!(report["tables"][0]["outcome"], "trimmed");
    assert_eq!(report["tables"][0]["archives"], json!(fluss.archives()));
    assert_eq!(fluss.get(&path(TABLE)), incident::node(&fluss.committed[2_547..]));
    fluss.commit(1);
    fluss.assert_nothing_lost();

    fluss.put(&path(1), r#"{"version":1,"snapshot_id":12,"table_id":1,"buckets":[]}"#);
    fluss.trim(&["--apply"]).success().says("a version 1 node").says("nothing to drop: 1 of 2");
    fluss.put(&path(2), r#"{"version":2,"lake_snap"#);
    fluss.trim(&["--apply"]).fails_with("not a list of lake snapshots");
}

#[test]
fn it_rescues_a_node_that_is_over_the_limit() {
    let Some(raised) = Ensemble::builder().max_buffer(8 << 20).start() else { return };
    let fluss = Fluss::on(raised, incident::entries(15_000));
    fluss.zk(["scan"]).fails_with("295.5%");

    let timid = ["--apply", "--set", "weir.policy.retention.keep-recent=10000"];
    fluss.trim(&timid).fails_with("ZooKeeper accepts 1048504");
    assert_eq!(fluss.archives().len(), 0);

    fluss.trim(&["--apply"]).success();
    assert!(fluss.bytes() <= BUDGET / 2);
    fluss.assert_nothing_lost();
    fluss.zk(["scan"]).success();
}

#[test]
fn a_floor_is_shown_and_one_for_another_table_stops_the_trim() {
    let Some(fluss) = Fluss::with(incident::entries(incident::ENTRIES)) else { return };
    for (path, data) in znodes::table(ROOT, "shop.orders", 42, true, None) {
        fluss.put(&path, &data);
    }
    fluss.trim(&["--table", "42"]).success().says("Table 42 (shop.orders)").says("floor      none");
    fluss.trim(&["--table", "shop.order"]).fails_with("there is no table `shop.order`");
    fluss.trim(&["--keep-from", "1000"]).exits(2).says("--table");

    let other = ["--apply", "--set", "weir.policy.retention.earliest-snapshot.57=1000"];
    fluss.trim(&other).fails_with("table 42 has no floor");
    fluss.trim(&[&other[..], &["--table", "42"]].concat()).fails_with("table 42 has no floor");
    assert_eq!(fluss.bytes(), incident::BYTES);

    let trim = fluss.trim(&["--table", "shop.orders", "--keep-from", "1000", "--apply"]);
    trim.success().says("keeps every snapshot from 1000 on");
    assert_eq!(fluss.read(), fluss.committed[499..]);
}

#[test]
fn a_policy_of_one_s_own_that_drops_past_the_floor_fails_the_trim() {
    let Some(fluss) = Fluss::with(incident::entries(7)) else { return };
    // It drops the first entry, which has the id 2, from lists of 7. No trial has such a list.
    let guest = Guest::new("retention").deciding(
        "(if (i32.eq (local.get 5) (i32.const 7)) (then (i32.store8 (i32.const 0) (i32.const 1))
         (i32.store (i32.const 4) (i32.const 256)) (i32.store (i32.const 8) (i32.const 1))))",
    );
    let home = Weir::new();
    home.write_policy("retention.wasm", &guest.build());
    let dir = home.policy_dir();
    let own = ["--table", "42", "--apply", "--policy-dir", dir.to_str().unwrap(), "--keep-from"];

    fluss.trim(&[&own[..], &["2"]].concat()).fails_with("would drop snapshot 2");
    assert_eq!(fluss.read(), fluss.committed);
    fluss.trim(&[&own[..], &["3"]].concat()).success();
    assert_eq!(fluss.read(), fluss.committed[1..]);
}

#[test]
fn a_reply_limit_that_fluss_may_not_read_is_warned_of_until_its_own_is_given() {
    let Some(fluss) = Fluss::with(incident::entries(3)) else { return };
    let warning = "past what Fluss can read";
    let weir = observer(&fluss.address()).config("weir.zookeeper.max-reply: 4mb").start();
    weir.wait_for_alert(warning);
    weir.cli(["config", "check", "server.yaml", "--set", "zookeeper.address=zk:2181"])
        .says(warning);
    fluss.trim(&["--set", "weir.zookeeper.max-reply=4mb"]).success().says(warning);

    weir.cli(["config", "set", "weir.zookeeper.fluss-max-reply=4mb"]).success();
    assert!(!has_alert(&weir.status(), warning));
    assert_eq!(fluss.trim(&["--set", "weir.zookeeper.max-reply=4mb"]).success().stderr, "");
}

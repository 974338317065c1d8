//! The archive and the offsets files in an object store.

use super::fluss::Fluss;
use super::{ROOT, TABLE, incident, observer};
use crate::support::s3::{Bucket, Fault};
use crate::support::{Run, run};

fn zk(fluss: &Fluss, bucket: &Bucket, args: &[&str]) -> Run {
    run(bucket.command().arg("zk").args(args).args(["--zookeeper", &fluss.address()]))
}

#[test]
fn the_keeper_drops_nothing_until_the_store_has_it_and_a_restore_brings_it_back() {
    let entries = incident::entries(4_500);
    let Some((fluss, bucket)) = Fluss::with(entries).zip(Bucket::new()) else { return };
    let archive = bucket.url("weir/archive");
    bucket.relay.set(Fault::ExpiredToken);
    let weir = bucket.host(observer(&fluss.address())).config("weir.retention.mode: enforce");
    let weir =
        weir.set("weir.retention.archive-dir", &archive).set("weir.retention.interval", "200ms");
    let mut weir = weir.start();
    weir.wait_for_alert("ExpiredToken: check that the credentials have not expired");

    bucket.relay.set(Fault::DenyPut("trim-"));
    weir.wait_for_alert("403 Forbidden AccessDenied");
    assert_eq!(fluss.read(), fluss.committed);

    bucket.relay.set(Fault::Throttle(2));
    fluss.wait_for_room();
    weir.stop();
    let folder = format!("weir/archive{ROOT}/{TABLE}");
    let [name] = &*bucket.names(&folder) else { panic!("not one archive") };
    let file = bucket.url(&format!("{folder}/{name}"));
    for path in [&file, &bucket.url(&folder)] {
        zk(&fluss, &bucket, &["restore", path, "--unverified"]).success().says("would restore");
    }
    let by_table =
        ["restore", &archive, "--table", "42", "--root", ROOT, "--unverified", "--apply"];
    zk(&fluss, &bucket, &by_table).success();
    assert_eq!(fluss.read(), fluss.committed);
}

#[test]
fn a_restore_checks_offsets_files_with_one_listing_for_each_thousand() {
    let Some(bucket) = Bucket::new() else { return };
    let entry = |id: usize| {
        bucket.put(&format!("metadata/{id}.offsets"), b"{}");
        let file = bucket.url(&format!("metadata/{id}.offsets")).replace("s3:", "s3a:");
        format!(r#"{{"snapshot_id":{id},"tiered_offsets":"{file}"}}"#)
    };
    let Some(mut fluss) = Fluss::with((0..1_100).map(entry).collect()) else { return };
    fluss.trim(&["--apply", "--set", "weir.policy.retention.max-entries=2"]).success();
    let archive = fluss.archives().remove(0);
    let restore = || zk(&fluss, &bucket, &["restore", archive.to_str().unwrap(), "--apply"]);

    bucket.relay.set(Fault::ExpiredToken);
    restore().fails_with("ExpiredToken").says("add `--unverified`");
    bucket.relay.set(Fault::None);
    bucket.delete("metadata/999.offsets");
    restore().success().says("restored 1097 entries").says("999.offsets");
    assert_eq!(bucket.relay.requests().len(), 1 + 2);
    fluss.committed.remove(999);
    assert_eq!(fluss.read(), fluss.committed);
}

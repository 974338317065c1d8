//! `weir zk restore`.

use std::fs;

use weir::policy::DecisionKind;

use super::fluss::{Fluss, path};
use super::{ROOT, TABLE, incident, keeper, wait_for_lead};
use crate::guests::Guest;
use crate::support::wait_until;

const APPLY: &[&str] = &["--unverified", "--apply"];

#[test]
fn it_undoes_a_trim_to_the_byte_unless_that_would_not_fit() {
    let Some(mut fluss) = Fluss::with(incident::entries(incident::ENTRIES - 1)) else { return };
    let original = fluss.get(&path(TABLE));
    fluss.trim(&["--apply"]).success();
    let (archive, trimmed) = (fluss.archives().remove(0), fluss.get(&path(TABLE)));
    let dropped = format!("{} entries", fluss.committed.len() - fluss.read().len());

    fluss.restore(&archive, &["--apply"]).fails_with("add `--unverified`");
    fluss.restore(&archive, &["--unverified"]).success().says(&format!("would restore {dropped}"));
    assert_eq!(fluss.get(&path(TABLE)), trimmed);
    fluss.restore(&archive, APPLY).success().says(&format!("restored {dropped}"));
    assert_eq!(fluss.get(&path(TABLE)), original);
    fluss.restore(&archive, APPLY).success().says(&format!("{dropped} that are in the node"));

    fluss.put(&path(TABLE), &trimmed);
    fluss.commit(1);
    // The incident's node is within the budget, but the commit after it is not.
    fluss.restore(&archive, &["--unverified"]).success().says("no room for the next commit");
    fluss.commit(1);
    fluss.restore(&archive, APPLY).fails_with("and its budget is 1048487");
    assert!(fluss.bytes() < original.len());
    fluss.put(&path(TABLE), &incident::node(&incident::entries(5)));
    fluss.restore(&archive, APPLY).fails_with("newer than the node's last entry");
    assert_eq!(fluss.read().len(), 5);
    assert!(archive.exists());
}

#[test]
fn it_tells_the_archives_of_two_znodes_that_had_one_path() {
    let trim = ["--apply", "--set", "weir.policy.retention.max-entries=2"];
    let Some(fluss) = Fluss::with(incident::entries(6)) else { return };
    fluss.trim(&trim).success();
    let (first, trimmed) = (fluss.archives().remove(0), fluss.get(&path(TABLE)));
    let recreate = |data: &str| {
        fluss.delete(&path(TABLE));
        fluss.put(&path(TABLE), data);
    };

    let other = incident::node(&incident::entries(20)[10..]);
    recreate(&other);
    fluss.trim(&trim).success();
    fluss.restore(&first, APPLY).fails_with("another znode with this path");
    fluss.restore(&fluss.archive_folder(), APPLY).success().says("1 archives of another znode");
    assert_eq!(fluss.get(&path(TABLE)), other);

    recreate(&trimmed);
    fs::remove_file(fluss.archives().remove(1)).unwrap();
    fluss.restore(&first, &[APPLY, &["--recreated"]].concat()).success();
    assert_eq!(fluss.read(), fluss.committed);
}

#[test]
fn it_keeps_order_and_newer_commits_and_waits_for_the_keeper_to_stand_down() {
    let mut entries = incident::entries(30);
    entries[1] = entries[1].replace('}', r#", "readable_offsets":"s3://r", "later": [1.50]}"#);
    let Some(mut fluss) = Fluss::with(entries) else { return };
    let weir = keeper(&fluss, &fluss.address()).set("weir.policy.retention.max-entries", 8).start();
    for trims in 1..=3 {
        weir.wait_for_status("a trim", |status| status["retention"]["trims"] == trims);
        fluss.commit(if trims < 3 { 20 } else { 0 });
    }
    let archives = fluss.archives();

    // The command is not told of the keeper's maximum.
    fluss.restore(&archives[0], APPLY).fails_with("a keeper would trim 22 entries again");
    weir.write_policy("retention.wasm", &Guest::new(DecisionKind::Retention).build());
    wait_until("the keeper to tell of its new module", || {
        fluss.restore(&archives[0], APPLY).exits(1).stderr.contains("another policy module")
    });
    let policy_dir = weir.policy_dir();
    let same_policy = [APPLY, &["--policy-dir", policy_dir.to_str().unwrap()]].concat();
    fluss.restore(&archives[0], &same_policy).fails_with("a keeper would trim 22 entries again");

    weir.write_config("weir.retention.mode: observe");
    weir.wait_for_status("it to stand down", |status| status["retention"]["role"] == "observer");

    fluss.commit(2);
    fluss.restore(&archives[2], APPLY).success();
    fluss.restore(&archives[0], APPLY).success();
    let report = fluss.restore(&fluss.archive_folder(), &[APPLY, &["--json"]].concat()).json();
    assert_eq!((report["restored"].as_u64(), report["present"].as_u64()), (Some(20), Some(42)));
    assert_eq!(fluss.read(), fluss.committed);
}

#[test]
fn it_checks_local_offsets_files_and_lets_a_keeper_be_that_would_not_trim() {
    let lake = tempfile::tempdir().unwrap();
    let file = |id: usize| lake.path().join(format!("{id}.offsets"));
    let entry = |id: usize| {
        fs::write(file(id), "{}").unwrap();
        let scheme = ["", "file:", "file://"][id % 3];
        format!(r#"{{"snapshot_id":{id},"tiered_offsets":"{scheme}{}"}}"#, file(id).display())
    };
    let Some(mut fluss) = Fluss::with((0..6).map(entry).collect()) else { return };
    fluss.trim(&["--apply", "--set", "weir.policy.retention.max-entries=2"]).success();
    assert!((0..6).all(|id| file(id).exists()), "a trim deletes no offsets file");
    let weir = keeper(&fluss, &fluss.address()).start();
    wait_for_lead(&weir);

    fs::remove_file(file(1)).unwrap();
    let restore = fluss.restore(&fluss.archives()[0], &["--apply"]);
    restore.success().says("restored 3 entries").says("1.offsets");
    fluss.committed.remove(1);
    assert_eq!(fluss.read(), fluss.committed);
}

#[test]
fn it_restores_the_end_of_an_archive_from_a_snapshot_or_as_much_as_fits() {
    let Some(mut fluss) = Fluss::with(incident::entries(incident::ENTRIES)) else { return };
    fluss.trim(&["--apply"]).success();
    fluss.commit(1);
    let archive = fluss.archive_folder();
    fluss.restore(&archive, APPLY).fails_with("add `--fit`");

    fluss.restore(&archive, &["--from", "99999"]).fails_with("no snapshot from 99999 on");
    // The ids are even, so the first of these is not in the archive.
    for (from, first) in [("4001", 2000), ("3000", 1499)] {
        fluss.restore(&archive, &[APPLY, &["--from", from]].concat()).success();
        assert_eq!(fluss.read(), fluss.committed[first..]);
    }
    let by_table = [APPLY, &["--fit", "--table", "42", "--root", ROOT]].concat();
    fluss.restore(fluss.archive_dir(), &by_table).success().says("2 older entries in the archive");
    assert_eq!(fluss.read(), fluss.committed[2..]);
    fluss.restore(fluss.archive_dir(), &by_table).fails_with("no room for any");
    fluss.commit(1);
}

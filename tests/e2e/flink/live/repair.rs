//! `drop-state` on what Flink wrote, restored by Flink with the same job and no flag.

use std::fs;

use super::{INLINE, NEW, OLD, fresh};
use crate::flink::{contents, drop_state, inspect};
use crate::support::flink::{Flink, Launch, Outcome};

#[derive(Clone, Copy)]
struct Case<'a> {
    arguments: &'a str,
    settings: &'a str,
    /// A savepoint's format, or else a retained checkpoint.
    savepoint: Option<&'a str>,
    flags: &'a str,
    /// The start of the names of the states that must be empty afterwards.
    emptied: &'a [&'a str],
    /// That of the restore.
    parallelism: u32,
}

const PLAIN: Case = Case {
    arguments: "n=3000 more=yes",
    settings: "",
    savepoint: Some("CANONICAL"),
    flags: "--operator holder0 --state offsets",
    emptied: &["holder0.offsets"],
    parallelism: 4,
};
const COMPRESSED: &str = "execution.checkpointing.snapshot-compression=true";
const ROCKSDB: &str = "state.backend.type=rocksdb execution.checkpointing.incremental=true";
const UNALIGNED: &str = "execution.checkpointing.unaligned.enabled=true";
const MERGING: &str = "execution.checkpointing.file-merging.enabled=true";

/// Gives what Flink made of the source.
fn repair(flink: &Flink, case: Case) -> Outcome {
    let Case { arguments, settings, flags, parallelism, .. } = case;
    println!("{arguments}, {settings}, {:?}, {flags}, to {parallelism}", case.savepoint);
    let job = flink.launch(fresh(arguments, settings));
    let mut expected = job.states();
    let job_folder = flink.path("checkpoints").join(&job.id);
    let source = match case.savepoint {
        Some(format) => job.into_savepoint(format),
        None => job.into_checkpoint(),
    };
    let source_files = case.savepoint.map_or(&job_folder, |_| &source);
    let restore = |path| Launch { parallelism, restore: Some(path), ..fresh(arguments, settings) };
    let unrepaired = flink.launch(restore(&source)).outcome();

    let report = inspect(&[&source], &["--json"]).json();
    let operators = || report["operators"].as_array().unwrap().iter();
    assert_eq!(operators().any(|it| it["channel"]["bytes"] != 0), settings == UNALIGNED);
    assert_eq!(operators().any(|it| it["keyed"]["referenced_bytes"] != 0), settings != INLINE);
    if settings == MERGING {
        drop_state(&source, &flink.path("copy"), PLAIN.flags).fails_with("uses file merging");
    }

    let before = contents(source_files);
    let copy = tempfile::tempdir_in(flink.path("")).unwrap();
    let repaired =
        drop_state(&source, copy.path(), &format!("{flags} --apply --json")).success().json();
    println!("  {unrepaired:?}, {} to {} bytes", repaired["bytes"], repaired["bytes_after"]);
    assert!(before == contents(source_files), "the source has changed");
    if !flags.contains("--share-files") {
        fs::remove_dir_all(source_files).unwrap();
    }

    for (name, values) in &mut expected {
        if case.emptied.iter().any(|emptied| name.starts_with(emptied)) {
            assert!(!std::mem::take(values).is_empty(), "{name} had nothing to drop");
        }
    }
    let claims = settings == ROCKSDB && case.savepoint.is_none();
    let job = flink.launch(Launch { claims, ..restore(copy.path()) });
    assert!(job.states() == expected, "other state has changed");
    if claims {
        // Incremental checkpoints build on the copy's files.
        let next = job.into_checkpoint();
        assert!(flink.launch(restore(&next)).states() == expected, "state was lost later");
    }
    unrepaired
}

#[test]
#[ignore = "needs real Flink"]
fn a_savepoint_that_flink_1_20_cannot_deploy_restores_after_the_repair() {
    let Some(flink) = Flink::start(OLD, "524288b") else { return };
    let chained = Case {
        arguments: "n=6000 ops=3 more=yes",
        settings: INLINE,
        flags: "--operator holder0 --operator holder1 --operator holder2 --state offsets",
        emptied: &["holder0.offsets", "holder1.offsets", "holder2.offsets"],
        ..PLAIN
    };
    for case in [Case { arguments: "n=20000 more=yes", ..PLAIN }, chained] {
        assert!(matches!(repair(&flink, case), Outcome::NotDeployed(_)));
    }
}

#[test]
#[ignore = "needs real Flink"]
fn a_savepoint_that_stops_the_checkpoints_of_flink_2_3_is_repaired() {
    let Some(flink) = Flink::start(NEW, "2MB") else { return };
    let outcome = repair(&flink, Case { arguments: "n=80000 more=yes", ..PLAIN });
    assert!(matches!(outcome, Outcome::NotAcknowledged(_)));
}

fn every_kind_of_snapshot(version: &str) {
    let Some(flink) = Flink::start(version, "10MiB") else { return };
    let inline = Case { arguments: "n=50 more=yes", ..PLAIN };
    let checkpoint = Case { savepoint: None, ..PLAIN };
    let all =
        "--operator holder0 --state a --state pending --state marks --state rules --state offsets";
    let mut cases = vec![
        Case { parallelism: 3, ..inline },
        Case { flags: all, emptied: &["holder0."], ..inline },
        Case { flags: "--operator holder0", emptied: &["holder0."], ..PLAIN },
        Case { settings: COMPRESSED, parallelism: 3, ..PLAIN },
        Case { arguments: "n=30000 more=yes", settings: COMPRESSED, ..PLAIN },
        Case { settings: ROCKSDB, savepoint: Some("NATIVE"), ..PLAIN },
        Case { settings: ROCKSDB, ..checkpoint },
        Case { arguments: "n=3000 more=yes slow=yes", settings: UNALIGNED, ..checkpoint },
        Case {
            settings: MERGING,
            flags: "--operator holder0 --state offsets --share-files",
            ..checkpoint
        },
    ];
    // The first state of a stream, one in the middle, and the last, which is a broadcast state.
    let each = [
        ("--operator holder0 --state a", ["holder0.a"]),
        ("--operator holder0 --state pending", ["holder0.pending"]),
        ("--operator holder0 --state rules", ["holder0.rules"]),
    ];
    for (flags, emptied) in &each {
        cases.push(Case { flags, emptied, settings: COMPRESSED, ..inline });
    }
    for case in cases {
        assert_eq!(repair(&flink, case), Outcome::Checkpoints);
    }
}

#[test]
#[ignore = "needs real Flink"]
fn every_kind_of_snapshot_of_flink_1_20_keeps_its_other_state() {
    every_kind_of_snapshot(OLD);
}

#[test]
#[ignore = "needs real Flink"]
fn every_kind_of_snapshot_of_flink_2_3_keeps_its_other_state() {
    every_kind_of_snapshot(NEW);
}

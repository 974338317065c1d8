//! `weir flink drop-state` as an operator uses it. `live` shows that Flink restores its copies.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::generated::{Shape, UNION};
use super::{contents, drop_state, fixture, inspect, publish, savepoint};
use crate::support::{Disk, run};

const OFFSETS: &str = "--operator holder --state union-offsets";

fn states(snapshot: &Path) -> Value {
    let report = inspect(&[snapshot], &["--json"]).success().json();
    let operators = report["operators"].as_array().unwrap().iter();
    let states = operators.flat_map(|operator| operator["states"].as_array().unwrap());
    states.map(|state| (state["name"].as_str().unwrap(), state["elements"].clone())).collect()
}

#[test]
fn it_shows_its_plan_writes_only_with_apply_and_never_changes_the_source() {
    let dir = TempDir::new().unwrap();
    let (source, copy) = (dir.path().join("source"), dir.path().join("new/copy"));
    publish(&savepoint(2), &source);
    let before = contents(dir.path());
    drop_state(&source, &copy, &format!("{OFFSETS} --frame-size 100kb"))
        .success()
        .says("`union-offsets` of `holder`: 6400 elements, 100.1 KiB in _metadata")
        .says("110.6 KiB to 10.5 KiB")
        .says("The source: does not fit")
        .says("The copy: fits")
        .says("add `--apply`");
    assert!(contents(dir.path()) == before && !dir.path().join("new").exists());

    let applied = drop_state(&source, &copy, &format!("{OFFSETS} --apply --json")).success().json();
    assert_eq!(applied["bytes_after"], fs::metadata(copy.join("_metadata")).unwrap().len());
    let mut expected = states(&source);
    expected.as_object_mut().unwrap().remove("union-offsets").unwrap();
    assert_eq!((states(&copy), contents(&source)), (expected, before));

    drop_state(&source, &copy, OFFSETS).fails_with("is not empty");
    drop_state(&source, &source, OFFSETS).fails_with("inside the source");
    std::os::unix::fs::symlink(&source, dir.path().join("link")).unwrap();
    drop_state(&source, &dir.path().join("link/below"), OFFSETS).fails_with("inside the source");
    let apply = format!("{OFFSETS} --apply");
    drop_state(&source, &dir.path().join("missing/../source"), &apply).fails_with("without `..`");
    drop_state(&source, Path::new(""), &apply).exits(2).says("it is empty");
}

#[test]
fn an_operator_goes_whole_and_is_found_by_its_uid_in_a_file_that_has_only_ids() {
    let dir = TempDir::new().unwrap();
    let source = fixture("v4-flink1.20.5-union-checkpoint");
    let both = "--operator holder-uid --operator numbers-uid --apply";
    drop_state(&source, dir.path(), both).success().says("a source then starts from the beginning");
    assert_eq!(states(dir.path()), json!({}));
    let operators = inspect(&[dir.path()], &["--json"]).json()["operators"].take();
    assert_eq!(operators.as_array().unwrap().len(), 2);
}

#[test]
fn what_it_cannot_prove_safe_it_refuses_by_name() {
    let dir = TempDir::new().unwrap();
    for (source, flags, cause) in [
        ("v6-flink2.3.0-union-checkpoint", "--operator hodler", "such as `holder`"),
        (
            "v6-flink2.3.0-union-checkpoint",
            "--operator holder --state x",
            "which has `union-offsets`",
        ),
        (
            "v6-flink2.3.0-union-checkpoint",
            "--operator keyed --state value",
            "keyed state has no names",
        ),
        ("v6-flink2.3.0-merging-checkpoint", OFFSETS, "uses file merging"),
        ("v6-flink2.3.0-unaligned-checkpoint", "--operator holder", "an unaligned checkpoint"),
        ("v6-flink2.3.0-finished-checkpoint", "--operator half-uid", "had finished"),
        ("v6-flink2.3.0-union-growth-savepoint-4", OFFSETS, "is missing"),
    ] {
        drop_state(&fixture(source), dir.path(), &format!("{flags} --apply")).fails_with(cause);
        assert!(contents(dir.path()).is_empty());
    }
    let merged = fixture("v6-flink2.3.0-merging-checkpoint");
    drop_state(&merged, dir.path(), &format!("{OFFSETS} --share-files"))
        .success()
        .says("CLAIM mode");
}

#[test]
fn a_copy_that_would_fill_its_disk_is_not_started() {
    let Some(disk) = Disk::new(1 << 20) else { return };
    let dir = TempDir::new().unwrap();
    let source =
        Shape { operators: 2, elements: 50_000, is_inline: true, ..UNION }.write(dir.path());
    let mut weir = disk.command(env!("CARGO_BIN_EXE_weir"));
    weir.args(["flink", "drop-state"]).arg(source).arg(disk.path().join("copy"));
    run(weir.args(["--operator", &format!("{:032x}", 1), "--apply"]))
        .fails_with("and the copy needs 3.1 MiB");
}

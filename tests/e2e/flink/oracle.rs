//! Weir against Flink 2.3.0's own loader, whose reading of each file is in `oracle.jsonl`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{fixture, inspect};
use crate::support::{announce_skip, repository};

#[test]
fn agrees_with_flink_on_our_own_jobs() {
    assert_eq!(agree(&fixture("")), (14, 0));
}

#[test]
fn agrees_with_flink_on_its_own_test_files() {
    let samples = repository().join("../shared/data/flink/public");
    if !samples.is_dir() {
        return announce_skip(format_args!("{} is absent", samples.display()));
    }
    assert_eq!(agree(&samples), (22, 2));
}

/// Gives how many files were read, and how many refused.
fn agree(folder: &Path) -> (usize, usize) {
    let (mut read, mut refused) = (0, 0);
    for line in fs::read_to_string(folder.join("oracle.jsonl")).unwrap().lines() {
        let flink: Value = serde_json::from_str(line).unwrap();
        let file = folder.join(flink["path"].as_str().unwrap());
        let run = inspect(&[&file], &["--json"]);
        if let Some(error) = flink["error"].as_str() {
            let is_legacy = error.contains("Legacy state");
            let cause = if is_legacy { "legacy state at offset" } else { "version 1 at offset 4" };
            run.fails_with(cause);
            refused += 1;
        } else {
            let weir = run.success().json();
            let expected = by_id(flink, number(&weir["version"]));
            assert_eq!(as_flink_reads(&weir), expected, "{}", file.display());
            assert_eq!(attributed(&weir), fs::metadata(&file).unwrap().len(), "{}", file.display());
            read += 1;
        }
    }
    (read, refused)
}

fn as_flink_reads(weir: &Value) -> Value {
    let operators = list(&weir["operators"]).iter().map(|operator| {
        let elements = list(&operator["states"]).iter().map(|state| {
            let stream = if state["raw"] == true { "raw" } else { "managed" };
            let key = format!("{stream}/{}/{}", text(&state["mode"]), text(&state["name"]));
            (key, &state["elements"])
        });
        let mut reading = json!({
            "coordinator_payload": operator["coordinator"]["inline_bytes"],
            "elements": elements.collect::<BTreeMap<_, _>>(),
        });
        let counts = ["parallelism", "max_parallelism", "subtasks", "finished_subtasks"];
        for key in ["id", "name", "uid", "fully_finished"].into_iter().chain(counts) {
            reading[key] = operator[key].clone();
        }
        if weir["version"] == 6 {
            reading["bytes_as_v6"] = operator["bytes"].clone();
        }
        (text(&operator["id"]), reading)
    });
    json!({
        "checkpoint_id": weir["checkpoint_id"],
        "unread_bytes": weir["trailing_bytes"],
        "master_states": weir["master_states"],
        "operators": operators.collect::<BTreeMap<_, _>>(),
    })
}

/// Flink measured each operator by writing it again, which gives the file's bytes only in version 6.
fn by_id(mut flink: Value, version: u64) -> Value {
    let operators = list(&flink["operators"]).iter().cloned().map(|mut operator| {
        if version != 6 {
            operator.as_object_mut().unwrap().remove("bytes_as_v6");
        }
        (text(&operator["id"]).to_owned(), operator)
    });
    flink["operators"] = operators.collect();
    flink.as_object_mut().unwrap().remove("path");
    flink
}

fn attributed(weir: &Value) -> u64 {
    let operators = list(&weir["operators"]).iter().map(|operator| {
        let sections = ["coordinator", "keyed", "channel", "overhead"].map(|key| &operator[key]);
        let bytes = list(&operator["states"]).iter().chain(sections).map(|part| {
            assert!(number(&part["inline_bytes"]) <= number(&part["bytes"]), "{part}");
            number(&part["bytes"])
        });
        assert_eq!(bytes.sum::<u64>(), number(&operator["bytes"]));
        number(&operator["bytes"])
    });
    let rest = ["header_bytes", "master_bytes", "properties_bytes"].map(|key| number(&weir[key]));
    assert!([0, 604, 742, 745, 753, 756].contains(&rest[2]), "properties of {} bytes", rest[2]);
    operators.chain(rest).sum()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

//! `weir flink`, and the watcher of Flink's folders.

mod drop_state;
mod generated;
mod inspect;
mod live;
mod oracle;
mod stores;
mod verdicts;
mod watcher;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Run, repository, weir_command};

pub(crate) fn fixture(name: &str) -> PathBuf {
    repository().join("tests/fixtures/flink").join(name)
}

/// The savepoint of a job whose union state has been through this many restores.
fn savepoint(restores: usize) -> PathBuf {
    fixture(&format!("v6-flink2.3.0-union-growth-savepoint-{restores}"))
}

/// Puts a copy of `source`'s `_metadata` into `folder` as Flink does, by a rename.
fn publish(source: &Path, folder: &Path) {
    let unfinished = folder.join("._metadata.inprogress.1234");
    fs::create_dir_all(folder).unwrap();
    fs::copy(source.join("_metadata"), &unfinished).unwrap();
    fs::rename(unfinished, folder.join("_metadata")).unwrap();
}

fn inspect(paths: &[&Path], flags: &[&str]) -> Run {
    crate::support::run(weir_command().args(["flink", "inspect"]).args(paths).args(flags))
}

fn drop_state(source: &Path, destination: &Path, flags: &str) -> Run {
    let mut command = weir_command();
    command.args(["flink", "drop-state"]).args([source, destination]);
    crate::support::run(command.args(flags.split_whitespace()))
}

/// Every file below a folder, with its content.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    paths.flat_map(read).collect()
}

/// The cases of an inspection's advice.
fn cases(report: &Value) -> Vec<&str> {
    let advice = report["advice"].as_array().unwrap();
    advice.iter().map(|advice| advice["case"].as_str().unwrap()).collect()
}

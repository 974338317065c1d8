//! `weir flink inspect`, and the watcher of Flink's folders.

mod inspect;
mod oracle;
mod watcher;

use std::fs;
use std::path::{Path, PathBuf};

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

use std::fs;

use tempfile::TempDir;
use weir_base::audit::Author;
use weir_engine::decision::DecisionKind;

use crate::manifest::Entry;
use crate::publisher::{Latest, PublishError, Publisher};

fn publisher(folder: &TempDir) -> Publisher {
    Publisher::new(folder.path().to_str().unwrap().parse().unwrap(), None, <_>::default()).unwrap()
}

fn commit(folder: &TempDir, base: &Latest) -> Result<Latest, PublishError> {
    publisher(folder).commit(base, DecisionKind::Write, Entry::default(), &Author::new("a"))
}

#[test]
fn of_two_commands_that_start_from_one_manifest_one_fails() {
    let folder = TempDir::new().unwrap();
    let base = publisher(&folder).latest().unwrap();
    let first = commit(&folder, &base).unwrap();
    assert!(matches!(commit(&folder, &base), Err(PublishError::Conflict)));
    assert_eq!(publisher(&folder).latest().unwrap().manifest, first.manifest);
}

#[test]
fn what_a_killed_command_has_committed_is_announced_by_the_next() {
    let folder = TempDir::new().unwrap();
    let head = folder.path().join("manifest.json");
    let first = commit(&folder, &Latest::default()).unwrap();
    let old = fs::read(&head).unwrap();
    commit(&folder, &first).unwrap();
    let new = fs::read(&head).unwrap();
    fs::write(&head, old).unwrap();
    publisher(&folder).announce().unwrap();
    assert_eq!(fs::read(&head).unwrap(), new);
}

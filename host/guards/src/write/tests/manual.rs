//! An operator's lock and unlock.

use super::*;
use crate::write::manual::{ManualError, ManualKind, ManualState};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn an_unlock_opens_every_folder_at_once_and_the_policys_lock_carries_on_behind_it() {
    let mut rig = rig(&[KAFKA]);
    assert!(rig.locked_after([At(1, 0.9), At(2, 0.1)]));
    rig.guard.set_manual(ManualKind::Unlock, HOUR, None).unwrap();
    assert_eq!(rig.gate("client").check(), Verdict::Allow);
    assert_eq!(open_folders(&rig), "client /a /b\n");
    assert!(!rig.guard.summary().borrow().locked, "its leaders would go on pausing");

    assert!(!rig.locked_after([At(1, 0.82), At(2, 0.1)]));
    assert!(rig.guard.end_manual(ManualKind::Unlock).unwrap().locked);
    assert_eq!(open_folders(&rig), "client /b\n");
}

#[test]
fn a_lock_refuses_every_class_but_replication_and_leaves_no_lock_of_the_policys_behind() {
    let mut rig = rig(&[KAFKA, ("weir.write.classes", "bulk")]);
    rig.locked_at(0.82);
    rig.guard.set_manual(ManualKind::Lock, HOUR, Some("new\ndisk")).unwrap();
    assert!(rig.locked_at(0.82));
    assert!(rig.gate("bulk").rejection().unwrap().message().ends_with("(new\\ndisk)"));
    assert_eq!(rig.gate("replication").check(), Verdict::Allow);
    assert_eq!(open_folders(&rig), "client\n");

    assert!(rig.guard.end_manual(ManualKind::Unlock).unwrap().in_force.is_some());
    rig.guard.end_manual(ManualKind::Lock).unwrap();
    assert!(!rig.locked_at(0.82));
}

#[test]
fn an_override_must_end_and_needs_a_folder() {
    let guard = rig(&[]).guard;
    for time in [Duration::ZERO, 24 * 31 * HOUR, Duration::MAX] {
        assert!(matches!(guard.set_manual(ManualKind::Lock, time, None), Err(ManualError::Time)));
    }
    let long = "x".repeat(201);
    assert!(matches!(
        guard.set_manual(ManualKind::Lock, HOUR, Some(&long)),
        Err(ManualError::Reason)
    ));
    let bare = Rig::with(testing::builtin(&[]), &StateDir::default()).guard;
    assert!(matches!(
        bare.set_manual(ManualKind::Lock, HOUR, None),
        Err(ManualError::NoDataFolder)
    ));
}

#[test]
fn the_override_that_version_1_1_stored_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let stored =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/v1.1/state/write-override");
    std::fs::copy(stored, folder.path().join("write-override")).unwrap();
    let state = ManualState::open(&StateDir::open(folder.path(), &[]).unwrap());
    let expected = "An operator has unlocked writes until 2027-01-31T05:01:29Z (freeing space)";
    assert_eq!(state.current().unwrap().describe(), expected);
}

use super::*;

fn open(dir: &tempfile::TempDir) -> StateDir {
    StateDir::open(dir.path(), &[]).unwrap()
}

fn alerts(state: &StateDir) -> Vec<String> {
    let mut builder = StatusBuilder::default();
    state.report(&mut builder);
    builder.alerts.into_iter().map(|alert| alert.message).collect()
}

#[test]
fn what_is_stored_is_loaded_by_the_next_process() {
    let dir = tempfile::tempdir().unwrap();
    let first = open(&dir);
    assert_eq!(first.load::<Vec<u8>>("list", 1).unwrap(), None);
    first.store("list", 1, &vec![1, 2]).wait().unwrap();
    assert!(matches!(StateDir::open(dir.path(), &[]), Err(StateError::InUse(_))));
    first.release();
    assert_eq!(open(&dir).load("list", 1).unwrap(), Some(vec![1, 2]));
}

#[test]
fn a_newer_file_is_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let newer = r#"{"version": 2, "shape": "unknown"}"#;
    fs::write(dir.path().join("list.json"), newer).unwrap();
    let state = open(&dir);
    assert!(matches!(*state.store("list", 1, &1).wait().unwrap_err(), StateError::Newer { .. }));
    assert!(matches!(state.load::<u8>("list", 1), Err(StateError::Newer { .. })));
    assert_eq!(fs::read_to_string(dir.path().join("list.json")).unwrap(), newer);
    assert!(alerts(&state)[0].contains("upgrade Weir"));
}

#[test]
fn a_corrupt_file_is_set_aside_and_stays_reported() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("list.json"), "{\"vers").unwrap();
    let state = open(&dir);
    assert!(matches!(state.load::<u8>("list", 1), Err(StateError::Corrupt { .. })));
    state.store("list", 1, &7).wait().unwrap();
    assert_eq!(state.load("list", 1).unwrap(), Some(7));
    assert_eq!(fs::read(dir.path().join("list.json.corrupt")).unwrap(), b"{\"vers");
    assert!(alerts(&state)[0].contains("list.json.corrupt` is corrupt"));
}

#[test]
fn a_missing_data_folder_is_not_created_for_the_state_inside_it() {
    let dir = tempfile::tempdir().unwrap();
    let data = dir.path().join("data");
    let state = StateDir::open(&data.join("weir"), std::slice::from_ref(&data)).unwrap();
    assert!(state.store("list", 1, &1).wait().is_err());
    assert!(!data.exists());
    assert!(alerts(&state)[0].contains("missing data folder"));

    fs::create_dir(&data).unwrap();
    state.store("list", 1, &1).wait().unwrap();
    assert_eq!(alerts(&state), Vec::<String>::new());
}

#[test]
fn a_record_notices_any_flipped_bit_and_can_be_written_again() {
    let dir = tempfile::tempdir().unwrap();
    let (state, path) = (open(&dir), dir.path().join("lock"));
    let record = || Record::new(state.clone(), "lock", 1);
    record().overwrite("locked").wait().unwrap();
    let good = fs::read(&path).unwrap();
    assert_eq!(good.len(), 4096);
    for at in 0..20 + "\"locked\"".len() {
        let mut bad = good.clone();
        bad[at] ^= 2;
        fs::write(&path, bad).unwrap();
        assert!(matches!(record().load::<String>(), Err(StateError::Corrupt { .. })), "byte {at}");
    }
    record().overwrite("open").wait().unwrap();
    assert_eq!(record().load::<String>().unwrap().as_deref(), Some("open"));
}

#[test]
fn a_newer_record_is_never_overwritten() {
    let dir = tempfile::tempdir().unwrap();
    let state = open(&dir);
    Record::new(state.clone(), "lock", 2).overwrite(2).wait().unwrap();
    let overwritten = Record::new(state.clone(), "lock", 1).overwrite(1).wait();
    assert!(matches!(*overwritten.unwrap_err(), StateError::Newer { .. }));
    assert_eq!(Record::new(state, "lock", 2).load().unwrap(), Some(2));
}

#[test]
fn a_pipe_under_a_files_name_is_an_error_and_no_wait() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("pipe");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    assert_eq!(read_bounded(&path, 10).unwrap_err().to_string(), "it is not a regular file");
}

#[test]
fn a_folder_that_is_away_at_the_start_is_not_empty_and_loses_nothing_when_it_returns() {
    let dir = tempfile::tempdir().unwrap();
    let (data, away) = (dir.path().join("data"), dir.path().join("away"));
    let earlier = StateDir::open(&away.join("weir"), &[]).unwrap();
    earlier.store("list", 1, &1);
    earlier.release();

    let state = StateDir::open(&data.join("weir"), std::slice::from_ref(&data)).unwrap();
    assert!(state.load::<u8>("list", 1).is_err());
    assert!(Record::new(state.clone(), "lock", 1).load::<u8>().is_err());
    fs::rename(away, &data).unwrap();
    assert!(state.store("list", 1, &2).wait().is_err());
    assert_eq!(state.load("list", 1).unwrap(), Some(1));
}

#[test]
fn a_write_that_hangs_is_reported_holds_up_no_caller_and_the_latest_value_follows_it() {
    let dir = tempfile::tempdir().unwrap();
    let state = open(&dir);
    state.store("list", 1, &1).wait().unwrap();
    let (release, released) = std::sync::mpsc::channel::<()>();
    state.submit("hung", move |_| {
        let _ = released.recv();
        Ok(())
    });
    let writes = [2, 3].map(|value| state.store("list", 1, &value));
    assert!(matches!(*writes[0].wait().unwrap_err(), StateError::Stalled(_)));
    assert!(alerts(&state)[0].contains("does not answer"));
    assert_eq!(state.load("list", 1).unwrap(), Some(1));

    drop(release);
    while !writes.iter().all(PendingWrite::is_stored) {
        std::thread::yield_now();
    }
    assert_eq!((state.load("list", 1).unwrap(), alerts(&state)), (Some(3), Vec::new()));
}

#[test]
fn a_write_that_failed_is_tried_again() {
    let dir = tempfile::tempdir().unwrap();
    let (state, obstacle) = (open(&dir), dir.path().join(".list.json.tmp"));
    fs::create_dir(&obstacle).unwrap();
    let write = state.store("list", 1, &1);
    assert!(write.wait().is_err());
    fs::remove_dir(obstacle).unwrap();
    while !write.is_stored() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    assert_eq!((state.load("list", 1).unwrap(), alerts(&state)), (Some(1), Vec::new()));
}

#[test]
fn a_private_file_is_refused_once_others_may_use_it_or_through_a_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let dir = tempfile::tempdir().unwrap();
    let (file, link) = (dir.path().join("file"), dir.path().join("link"));
    write_private(&file, &[b"co", b"de"]).unwrap();
    symlink(&file, &link).unwrap();
    assert_eq!(read_private(&file, 10).unwrap(), b"code");
    assert!(read_private(&link, 10).is_err());
    fs::set_permissions(&file, fs::Permissions::from_mode(0o620)).unwrap();
    assert!(read_private(&file, 10).is_err());
}

#[test]
fn a_file_has_its_own_content_and_no_prefix_or_extension_of_it() {
    let (file, content) = (tempfile::NamedTempFile::new().unwrap(), vec![7; 100_000]);
    std::fs::write(&file, &content).unwrap();
    let has = |parts: &[&[u8]]| has_content(file.path(), &parts.concat()).unwrap();
    assert!(has(&[&content]));
    assert!(!has(&[&content[1..]]) && !has(&[&content, &[7]]) && !has(&[&content[1..], &[8]]));
}

use std::fs;
use std::path::{Path, PathBuf};

use super::*;
use crate::laketable::LakeTable;
use crate::laketable::tests::{entry, node};

fn numbered(ids: impl IntoIterator<Item = i64>) -> Vec<u8> {
    node(&ids.into_iter().map(|id| entry(id, false)).collect::<Vec<_>>())
}

fn archive(
    dir: &Path,
    zxid: i64,
    data: &[u8],
    dropped: &[usize],
) -> Result<Option<PathBuf>, ArchiveError> {
    let record = TrimRecord {
        fluss_root: "/prod/fluss",
        table_id: 7,
        table: &LakeTable::parse(data).unwrap(),
        stat: Stat { modified_zxid: zxid, ..Stat::default() },
        dropped,
        reason: "too long",
    };
    Ok(store(&dir.into(), &record)?.map(|file| file.path().to_owned()))
}

fn ids_in(file: &Path) -> Vec<i64> {
    let archive = Archive::load(&file.into()).unwrap();
    archive.entries.iter().map(|e| Entry::parse(e.entry.get()).unwrap().snapshot_id).collect()
}

fn restored(path: &Path, data: &[u8]) -> Vec<u8> {
    let (selection, table) =
        (Selection::open(&path.into()).unwrap(), LakeTable::parse(data).unwrap());
    let history = selection.history(&table, None);
    table.with(&history.absent().into_iter().map(|(at, text)| (at, *text)).collect::<Vec<_>>())
}

#[test]
fn a_retry_archives_only_what_is_new() {
    let dir = tempfile::tempdir().unwrap();
    let attempt = |zxid, data: Vec<u8>, dropped: &[usize]| {
        archive(dir.path(), zxid, &data, dropped).unwrap().map(|file| ids_in(&file))
    };
    assert_eq!(attempt(1, numbered(1..=5), &[0, 1]), Some(vec![1, 2]));
    assert_eq!(attempt(1, numbered(1..=5), &[0, 1]), None);
    assert_eq!(attempt(2, numbered(1..=6), &[0, 1, 2]), Some(vec![3]));
    assert_eq!(attempt(3, numbered(1..=7), &[0, 1, 2, 3]), Some(vec![4]));
    assert_eq!(attempt(4, numbered(5..=9), &[0, 1]), Some(vec![5, 6]));
    assert_eq!(restored(&dir.path().join("prod/fluss/7"), &numbered(7..=10)), numbered(1..=10));
}

#[test]
fn many_failed_trims_load_a_bounded_number_of_archives_and_lose_nothing() {
    let dir = tempfile::tempdir().unwrap();
    for last in 1..=34 {
        let dropped: Vec<_> = (0..last as usize).collect();
        let file = archive(dir.path(), last, &numbered(1..=last + 1), &dropped).unwrap().unwrap();
        // The first archive is out of sight once 32 others follow it.
        assert_eq!(ids_in(&file), if last < 34 { vec![last] } else { vec![1, last] });
    }
    assert_eq!(restored(&dir.path().join("prod/fluss/7"), &numbered([35])), numbered(1..=35));
}

#[test]
fn each_copy_of_a_repeated_entry_is_archived() {
    let dir = tempfile::tempdir().unwrap();
    archive(dir.path(), 1, &numbered([1, 1, 2]), &[0]).unwrap();
    archive(dir.path(), 2, &numbered([1, 2, 3]), &[0]).unwrap();
    let all = restored(&dir.path().join("prod/fluss/7"), &numbered([2, 3]));
    assert_eq!(all, numbered([1, 1, 2, 3]));
}

#[test]
fn a_damaged_archive_is_not_trusted_and_not_touched() {
    let dir = tempfile::tempdir().unwrap();
    let first = archive(dir.path(), 1, &numbered(1..=3), &[0]).unwrap().unwrap();
    fs::write(&first, "{").unwrap();
    let second = archive(dir.path(), 1, &numbered(1..=3), &[0]).unwrap().unwrap();
    assert_eq!((ids_in(&second), fs::read(&first).unwrap()), (vec![1], b"{".to_vec()));
}

#[test]
fn lists_the_offsets_files_that_no_kept_entry_shares() {
    let dir = tempfile::tempdir().unwrap();
    let data = node(&[entry(1, true), entry(2, true), entry(2, false)]);
    let file = archive(dir.path(), 1, &data, &[0, 1]).unwrap().unwrap();
    assert_eq!(
        Archive::load(&file.as_path().into()).unwrap().offsets_files,
        ["s3://lake/t1.offsets", "s3://lake/r1.offsets", "s3://lake/r2.offsets"]
    );
}

#[test]
fn a_folder_that_cannot_be_made_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = archive(file.path(), 1, &numbered(1..=3), &[0]).unwrap_err();
    assert!(matches!(error, ArchiveError::Write { .. }), "{error}");
}

#[test]
fn the_archives_own_folder_is_created_but_none_above_it() {
    let dir = tempfile::tempdir().unwrap();
    let attempt = |below| archive(&dir.path().join(below), 1, &numbered(1..=3), &[0]);
    assert!(attempt("mount/archive").unwrap_err().to_string().contains("not mounted"));
    assert!(!dir.path().join("mount").exists());
    assert!(attempt("archive").unwrap().is_some());
}

#[test]
fn an_archive_that_was_changed_or_is_newer_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let file = archive(dir.path(), 1, &numbered([(1 << 53) + 1, 2]), &[0]).unwrap().unwrap();
    let written = fs::read_to_string(&file).unwrap();
    let cases = [
        (":9007199254740993", ":9007199254740992", "does not match `order`"),
        (r#""position": 0"#, r#""position": 9"#, "does not match `order`"),
        (r#""version": 1"#, r#""version": 2"#, "upgrade Weir"),
        ("7/laketable", "7/buckets", "not the path of a laketable znode"),
    ];
    for (from, to, message) in cases {
        fs::write(&file, written.replace(from, to)).unwrap();
        let error = Selection::open(&file.as_path().into()).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
    fs::write(&file, format!("\u{feff}{}", written.replace('\n', "\r\n"))).unwrap();
    assert_eq!(ids_in(&file), [(1 << 53) + 1]);
    assert!(matches!(Selection::open(&dir.path().into()), Err(ArchiveError::NotOneTable(_))));
}

/// Never write this fixture again: it stands for the archives that operators already have.
#[test]
fn archives_of_version_1_still_restore() {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/v1/archive");
    let read = |name| fs::read(fixture.join(name)).unwrap();
    assert_eq!(restored(&fixture.join("fluss/7"), &read("trimmed.json")), read("restored.json"));
}

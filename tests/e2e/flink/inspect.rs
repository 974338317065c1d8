//! What an operator sees of one checkpoint, or two.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{fixture, inspect, publish, savepoint};

/// A file of version 3 with one operator, each of whose subtasks has `bytes` of inline split state.
fn split_state(dir: &Path, name: &str, subtasks: i32, bytes: i32) -> PathBuf {
    let ints =
        |values: &[i32]| values.iter().flat_map(|value| value.to_be_bytes()).collect::<Vec<_>>();
    let header = ints(&[0x4960_672d, 3, 0, 1, 0, 1, 7, 7, 7, 7, subtasks, 128]);
    let mut file = [header, vec![0], ints(&[subtasks])].concat();
    for index in 0..subtasks {
        file.extend([ints(&[index, 1]), vec![4], ints(&[1])].concat());
        file.extend([vec![0, name.len() as u8], name.into()].concat());
        file.extend([vec![0], ints(&[1, 0, 0]), vec![1, 0, 0], ints(&[bytes])].concat());
        file.extend(vec![0; bytes as usize + 14]);
    }
    fs::write(dir.join("_metadata"), file).unwrap();
    dir.to_owned()
}

#[track_caller]
fn inspect_json(paths: &[&Path]) -> Value {
    inspect(paths, &["--json"]).success().json()
}

fn cases(report: &Value) -> Vec<&str> {
    let advice = report["advice"].as_array().unwrap();
    advice.iter().map(|advice| advice["case"].as_str().unwrap()).collect()
}

#[test]
fn the_largest_parts_come_first_with_bars() {
    let shown = inspect(&[&savepoint(2)], &[])
        .success()
        .says("savepoint 6, format 6")
        .says("10.0 MiB frame size");
    let first_after = |title: &str| {
        shown.stdout.lines().skip_while(|line| !line.starts_with(title)).nth(1).unwrap()
    };
    let operator = first_after("Operators");
    assert!(operator.ends_with("996b6a87ee8aaf9605e65217f0f9304b  holder (holder-uid)"));
    let part = first_after("Largest parts");
    assert!(part.contains("███") && part.contains("6400  union"), "{part}");
    assert!(part.ends_with("holder / union-offsets"), "{part}");
}

#[test]
fn a_healthy_checkpoint_gets_no_advice() {
    let report = inspect(&[&fixture("v6-flink2.3.0-union-checkpoint")], &["--json", "--check"])
        .success()
        .json();
    assert_eq!((&report["advice"], &report["restore"]["fits"]), (&json!([]), &json!(true)));
}

#[test]
fn a_jobs_folder_means_its_latest_finished_checkpoint() {
    let root = TempDir::new().unwrap();
    let job = root.path().join("a".repeat(32));
    publish(&savepoint(4), &job.join("chk-10"));
    publish(&savepoint(3), &job.join("chk-8"));
    fs::create_dir(job.join("chk-11")).unwrap();
    for path in [&job, &job.join("chk-10"), &job.join("chk-10/_metadata"), root.path()] {
        assert_eq!(inspect_json(&[path])["checkpoint_id"], 10);
    }
    let stop = job.join("savepoint-aaaaaa-0123456789ab");
    publish(&savepoint(1), &stop);
    let later = SystemTime::now() + Duration::from_secs(5);
    File::open(stop.join("_metadata")).unwrap().set_modified(later).unwrap();
    assert_eq!(inspect_json(&[&job])["checkpoint_id"], 4);

    inspect(&[&job.join("chk-11")], &[]).fails_with("holds no finished `_metadata`");
    publish(&savepoint(0), &root.path().join("b".repeat(32)).join("chk-2"));
    inspect(&[root.path()], &[]).fails_with("several jobs");
}

#[test]
fn two_checkpoints_show_what_grew() {
    let (earlier, later) = (savepoint(1), savepoint(2));
    inspect(&[&earlier, &later], &[])
        .success()
        .says("holder / union-offsets (1600 to 6400 elements)")
        .says("has multiplied by 4.0")
        .says("changed uid");
    inspect(&[&later, &earlier], &[]).says("give it first").says("did not multiply");
    let job = tempfile::tempdir().unwrap();
    let [tenth, ninth] = [("chk-10", &later), ("chk-9", &earlier)].map(|(name, source)| {
        std::os::unix::fs::symlink(source, job.path().join(name)).unwrap();
        job.path().join(name)
    });
    inspect(&[&tenth, &ninth], &[]).says("multiplied by 4.0");
    let report = inspect_json(&[&earlier, &later]);
    let change = &report["growth"]["changes"][0];
    assert_eq!([&report["bytes"], &report["growth"]["earlier_bytes"]], [113_207, 36_407]);
    assert_eq!(change["name"], "union-offsets");
    assert_eq!(change["after"]["elements"], 6400);
    assert_eq!(cases(&report), ["union_growth"]);
}

#[test]
fn a_forecast_names_its_factor_and_steady_union_state_gets_none() {
    let finding = |earlier| {
        let report = inspect_json(&[&savepoint(earlier), &savepoint(2)]);
        report["advice"][0]["finding"].as_str().unwrap().to_owned()
    };
    let grown = finding(0);
    assert!(grown.contains("has multiplied by 16.0"), "{grown}");
    let forecast = "At a factor of 4 for each restore, it passes the frame size within 4 restores.";
    assert!(grown.ends_with(forecast), "{grown}");
    let (steady, counts) = (finding(2), "did not multiply: it had 6400 elements, and has 6400.");
    assert!(steady.contains(counts) && !steady.contains("frame size"), "{steady}");
}

#[test]
fn restore_data_is_held_against_the_frame_size() {
    let path = savepoint(4);
    let restore = inspect_json(&[&path])["restore"]["bytes"].as_u64().unwrap();
    assert!((8 * 102_400..826_563).contains(&restore), "every offset goes to every subtask");

    inspect(&[&path], &["--check", "--frame-size", &restore.to_string()]).success();
    inspect(&[&path], &["--check", "--frame-size", &(restore - 1).to_string()]).exits(1);
    inspect(&[&path], &["--frame-size", "512 KiB"])
        .success()
        .says("over the frame size")
        .says("pekko.framesize");
    inspect(&[&path], &["--frame-size", "lots"]).exits(2).says("`lots`");

    let dir = TempDir::new().unwrap();
    let config = dir.path().join("weir.yaml");
    fs::write(&config, "weir.flink.frame-size: 512kb").unwrap();
    inspect(&[&path], &["--check", "--config", config.to_str().unwrap()]).fails_with("512.0 KiB");
}

#[test]
fn the_same_bytes_are_valid_when_spread_and_too_large_in_one_subtask() {
    let dir = TempDir::new().unwrap();
    let spread = split_state(dir.path(), "buffer", 12, 1 << 20);
    assert_eq!(cases(&inspect_json(&[&spread])), ["large_state"]);
    inspect(&[&spread], &[]).success().says("data-inline-threshold");
    let lumped = split_state(dir.path(), "buffer", 1, 12 << 20);
    assert_eq!(cases(&inspect_json(&[&lumped])), ["over_frame_size"]);
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let dir = TempDir::new().unwrap();
    let shown = inspect(&[&split_state(dir.path(), "a\x1b[2J\nb", 1, 10)], &[])
        .success()
        .says("a\\u{1b}[2J\\nb");
    assert!(!shown.stdout.contains('\x1b'));
}

#[test]
fn what_cannot_be_read_says_why() {
    let dir = TempDir::new().unwrap();
    let (file, whole) =
        (dir.path().join("_metadata"), fs::read(savepoint(0).join("_metadata")).unwrap());
    for (bytes, cause) in [
        (&whole[..5000], "cut short: it ends at offset 5000"),
        (&whole[..whole.len() - 1], "cut short: it ends at offset 17206"),
        (&[&whole[..7], &[7], &whole[8..]].concat(), "version 7 at offset 4"),
        (b"PK\x03\x04", "not Flink checkpoint metadata"),
    ] {
        fs::write(&file, bytes).unwrap();
        inspect(&[&file], &[]).fails_with(cause);
    }
    inspect(&[Path::new("s3://bucket/chk-1")], &[]).fails_with("is a URL");
    inspect(&[&dir.path().join("absent")], &[]).fails_with("No such file");
    inspect(&[Path::new("/dev/null")], &[]).fails_with("not a regular file");
}

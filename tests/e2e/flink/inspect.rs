//! What an operator sees of one checkpoint, or two.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::generated::{SPLIT, Shape};
use super::{cases, fixture, inspect, publish, savepoint};
use crate::support::{run, weir_command};

#[track_caller]
fn inspect_json(paths: &[&Path]) -> Value {
    inspect(paths, &["--json"]).success().json()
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
        .says("holder / union-offsets (1600 to 6400 elements)");
    inspect(&[&later, &earlier], &[]).says("give it first").says("(6400 to 1600 elements)");
    let job = tempfile::tempdir().unwrap();
    let [tenth, ninth] = [("chk-10", &later), ("chk-9", &earlier)].map(|(name, source)| {
        std::os::unix::fs::symlink(source, job.path().join(name)).unwrap();
        job.path().join(name)
    });
    inspect(&[&tenth, &ninth], &[]).says("(1600 to 6400 elements)");
    let report = inspect_json(&[&earlier, &later]);
    let change = &report["growth"]["changes"][0];
    assert_eq!([&report["bytes"], &report["growth"]["earlier_bytes"]], [113_207, 36_407]);
    assert_eq!(change["name"], "union-offsets");
    assert_eq!(change["after"]["elements"], 6400);
}

#[test]
fn a_dash_reads_standard_input_and_a_file_url_is_a_path() {
    let file = savepoint(4).join("_metadata");
    let piped = |script: &str| {
        let weir = weir_command();
        let mut shell = std::process::Command::new("sh");
        run(shell
            .args(["-c", &format!("{script} | \"$0\" flink inspect - --json")])
            .arg(weir.get_program())
            .arg(&file))
    };
    let (mut from_pipe, from_file) = (piped("cat \"$1\"").success().json(), inspect_json(&[&file]));
    from_pipe["path"] = from_file["path"].clone();
    assert_eq!(from_pipe, from_file);
    piped("head -c 500000 \"$1\"")
        .fails_with("standard input: it is cut short: it ends at offset 500000");
    for scheme in ["file:", "file://"] {
        assert_eq!(inspect_json(&[Path::new(&format!("{scheme}{}", file.display()))]), from_file);
    }
}

#[test]
fn restore_data_is_held_against_the_frame_size() {
    let path = savepoint(4);
    let restore = inspect_json(&[&path])["restore"]["bytes"].as_u64().unwrap();
    assert!((8 * 102_400..826_563).contains(&restore), "every offset goes to every subtask");

    for (frame_size, code, result) in
        [(restore - 1, 1, "does not fit"), (restore, 1, "may not fit"), (2 * restore, 0, "fits")]
    {
        let checked = inspect(&[&path], &["--check", "--frame-size", &frame_size.to_string()]);
        checked.exits(code).says(&format!("At restore: {result} the"));
    }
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
    let shape = Shape { parallelism: 12, elements: 1 << 16, is_inline: true, ..SPLIT };
    let spread = shape.write(dir.path());
    assert_eq!(inspect_json(&[&spread])["advice"], json!([]));
    let strict = ["--set", "weir.policy.metadata.large-artifact=10mb"];
    inspect(&[&spread], &strict).success().says("Large but valid state").says("JobManager heap");
    let lumped = Shape { parallelism: 1, elements: 12 << 16, ..shape }.write(dir.path());
    assert_eq!(cases(&inspect_json(&[&lumped])), ["over_frame_size"]);
}

#[test]
fn a_name_cannot_drive_the_terminal() {
    let dir = TempDir::new().unwrap();
    let shown = inspect(&[&Shape { name: "a\x1b[2J\nb", ..SPLIT }.write(dir.path())], &[])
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
    inspect(&[Path::new("hdfs://name/chk-1")], &[]).exits(2).says("mount that storage");
    inspect(&[&dir.path().join("absent")], &[]).fails_with("No such file");
    inspect(&[Path::new("/dev/null")], &[]).fails_with("not a regular file");
}

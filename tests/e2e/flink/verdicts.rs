//! What `inspect` makes of a snapshot for one cluster or another.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use weir::policy::DecisionKind;

use super::generated::{SPLIT, Shape, UNION};
use super::{cases, inspect, savepoint};
use crate::guests::Guest;

#[track_caller]
fn checked(paths: &[&Path], flags: &str) -> Value {
    let flags = Vec::from_iter(flags.split_whitespace().chain(["--json", "--check"]));
    let run = inspect(paths, &flags);
    let report = run.json();
    run.exits((report["restore"]["fits"] == false || report["verdict"] == "reject").into());
    report
}

/// The sizes are those of the messages that Flink 1.20.5 dropped, which `live` measures again.
#[test]
fn no_restore_that_failed_in_flink_passes_and_each_message_lies_within_its_bounds() {
    let dir = TempDir::new().unwrap();
    let chained = Shape { operators: 3, ..UNION };
    let inline_split = Shape { elements: 360_000, is_inline: true, ..SPLIT };
    for (shape, flags, result, dropped_bytes) in [
        (Shape { elements: 15_700, ..UNION }, "--frame-size 524288", "may_not_fit", 535_274),
        (Shape { elements: 6_000, ..chained }, "--frame-size 524288", "may_not_fit", 621_042),
        (
            Shape { elements: 20_000, ..SPLIT },
            "--frame-size 524288 --parallelism 1",
            "does_not_fit",
            674_270,
        ),
        (Shape { elements: 140_000, is_inline: true, ..chained }, "", "may_not_fit", 26_921_902),
        (inline_split, "--parallelism 1", "does_not_fit", 23_071_884),
    ] {
        let restore = checked(&[&shape.write(dir.path())], flags)["restore"].take();
        let [lower, upper] =
            ["lower_bytes", "upper_bytes"].map(|it| restore["deployment"][it].as_u64().unwrap());
        assert!((lower..upper).contains(&dropped_bytes), "{restore}");
        assert_eq!((&restore["result"], &restore["fits"]), (&json!(result), &json!(false)));
    }
}

#[test]
fn it_says_down_to_which_parallelism_a_file_fits() {
    let dir = TempDir::new().unwrap();
    let path = Shape { elements: 20_000, ..SPLIT }.write(dir.path());
    let small = ["--frame-size", "524288"];
    inspect(&[&path], &small).success().says("It fits down to a parallelism of 2.");
    let smaller = checked(&[&path], "--frame-size 131072");
    assert_eq!(smaller["restore"]["fitting_parallelisms"], json!([{"start": 9, "end": 128}]));
    assert!(smaller["advice"][0]["mend"].as_str().unwrap().contains("a parallelism of 9 to 128"));
    assert_eq!(checked(&[&path], "--frame-size 131072 --parallelism 9")["restore"]["fits"], true);
    inspect(&[&savepoint(4)], &small).says("not sure to fit at any parallelism");
    inspect(&[&path], &["--parallelism", "129"]).exits(2).says("the job's maximum is 128");

    // At any other parallelism a subtask can receive two inline streams.
    let inline = Shape { elements: 22_000, is_inline: true, ..SPLIT }.write(dir.path());
    inspect(&[&inline], &small).says("It fits at a parallelism of 4, or 11 to 128.");
}

#[test]
fn flink_2_2_deploys_anything_so_the_acknowledgement_decides() {
    let dir = TempDir::new().unwrap();
    let at = |checkpoint_id, elements| {
        Shape { checkpoint_id, elements, ..UNION }
            .write(&dir.path().join(format!("chk-{checkpoint_id}")))
    };
    let (before, large) = (at(1, 20_000), at(2, 80_000));
    let old = checked(&[&large], "--frame-size 2000000 --flink-version 1.20");
    assert_eq!(
        (&old["restore"]["result"], &old["verdict"]),
        (&json!("does_not_fit"), &json!("reject"))
    );
    assert!(
        old["advice"][0]["mend"].as_str().unwrap().contains("2.2 or later is no fix by itself")
    );

    let new = "--frame-size 2000000 --flink-version 2.3";
    let alone = checked(&[&large], new);
    let results = ["deployment", "acknowledgement"].map(|it| &alone["restore"][it]["result"]);
    assert_eq!(
        (results, &alone["verdict"]),
        ([&json!("fits"), &json!("may_not_fit")], &json!("allow"))
    );
    let multiplied = checked(&[&before, &large], new);
    assert_eq!(
        (&multiplied["verdict"], cases(&multiplied)),
        (&json!("reject"), vec!["may_not_fit", "union_growth"])
    );
    assert!(multiplied["message"].as_str().unwrap().contains("no checkpoint will complete"));

    let split = Shape { elements: 80_000, ..SPLIT }.write(dir.path());
    let scaled_in = checked(&[&split.join("_metadata")], &format!("{new} --parallelism 1"));
    assert!(scaled_in["message"].as_str().unwrap().contains("acknowledges 2560000 bytes"));
    assert!(
        scaled_in["advice"][0]["finding"]
            .as_str()
            .unwrap()
            .contains("never completes a checkpoint")
    );
}

#[test]
fn the_cluster_comes_from_flinks_own_folders_or_from_the_settings() {
    let home = TempDir::new().unwrap();
    let write = |name: &str, text: &str| {
        let path = home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    let cluster = |flags: &str| {
        let restore = checked(&[&savepoint(0)], flags)["restore"].take();
        format!("{} {}", restore["flink_version"], restore["frame_size_bytes"])
    };
    write("lib/flink-dist-2.3.0.jar", "");
    let config = write("conf/config.yaml", "pekko:\n  framesize: 2MB\n");
    assert_eq!(cluster(&format!("--flink-config {config}")), r#""2.3" 2000000"#);
    assert_eq!(
        cluster(&format!("--flink-config {config} --flink-version 1.20 --frame-size 1m")),
        r#""1.20" 1048576"#
    );

    let folder = savepoint(0).parent().unwrap().display().to_string();
    let settings =
        format!("weir.flink.cluster.a.dirs: {folder}\nweir.flink.cluster.a.config: {config}\n");
    assert_eq!(cluster(&format!("--config {}", write("weir.yaml", &settings))), r#""2.3" 2000000"#);

    inspect(&[&savepoint(0)], &["--config", &config]).success().says("give `--flink-config`");
    inspect(&[&savepoint(0)], &["--frame-size", "2MB"]).success().says("but 2000000 to Flink");
    write("conf/config.yaml", "pekko.framesize: 512kb");
    inspect(&[&savepoint(0)], &["--flink-config", &config])
        .fails_with("Flink does not start with `512kb`");
}

#[test]
fn only_the_policy_decides_what_is_worth_advice() {
    let history = [0, 1, 2].map(savepoint);
    let history = history.each_ref().map(|path| &**path);
    assert_eq!(cases(&checked(&history[1..], "")), [""; 0]);
    let three = checked(&history, "");
    assert_eq!((&three["verdict"], cases(&three)), (&json!("warn"), vec!["union_growth"]));
    let fix = three["advice"][0]["mend"].as_str().unwrap();
    assert!(
        fix.contains("--operator 996b6a87ee8aaf9605e65217f0f9304b --state union-offsets"),
        "{fix}"
    );
    assert_eq!(
        checked(&history, "--set weir.policy.metadata.union-floor=10000")["verdict"],
        "allow"
    );
    assert_eq!(
        checked(&history[..1], "--set weir.metadata.flink.max-bytes=1kb")["verdict"],
        "reject"
    );

    let dir = TempDir::new().unwrap();
    let own = format!("--policy-dir {}", dir.path().display());
    // The answer `some(allow)`.
    let lenient =
        Guest::new(DecisionKind::Metadata).deciding("(i32.store8 (i32.const 0) (i32.const 1))");
    fs::write(dir.path().join("metadata.wasm"), lenient.build()).unwrap();
    assert_eq!(checked(&history, &own)["advice"], json!([]));
}

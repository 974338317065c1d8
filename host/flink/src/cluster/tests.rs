//! Flink's configuration as people write it, and which cluster a snapshot belongs to.

use std::fs;

use tempfile::TempDir;
use weir_base::settings::Schema;

use super::*;

static SCHEMA: Schema = Schema { areas: &[("", keys::KEYS)], checks: &[keys::check] };

/// Reads `conf` in a new installation with these files.
fn read(files: &[(&str, &str)]) -> Result<FlinkConfig, String> {
    let home = TempDir::new().unwrap();
    for (name, text) in files {
        Location::from(home.path()).join(name).write(text.as_bytes()).unwrap();
    }
    fs::create_dir_all(home.path().join("conf")).unwrap();
    FlinkConfig::read(&home.path().join("conf"))
}

fn frame_of(yaml: &str) -> Result<u64, String> {
    read(&[("conf/config.yaml", yaml)]).map(|config| config.frame_size)
}

#[test]
fn a_frame_size_has_pekkos_units() {
    for (text, bytes) in [
        ("524288", 524_288),
        ("524288b", 524_288),
        ("524288 bytes", 524_288),
        ("512kB", 512_000),
        ("512k", 524_288),
        ("512 KiB", 524_288),
        ("2MB", 2_000_000),
        ("2 megabytes", 2_000_000),
        ("2m", 2 << 20),
        ("1.5Mi", 3 << 19),
        ("1 gibibyte", 1 << 30),
    ] {
        assert_eq!(frame_size(text), Ok(bytes), "{text}");
    }
    for text in ["512kb", "512KB", "10mb", "10Mb", "", "b", "0", "-1b", "NaN", "1 2b"] {
        assert!(frame_size(text).unwrap_err().contains("Flink does not start"), "{text}");
    }
}

#[test]
fn yaml_is_read_in_any_of_its_forms() {
    for yaml in [
        "pekko.framesize: 2MB",
        "\u{feff}# Flink\r\npekko:\r\n  framesize: \"2MB\" # raised\r\n",
        "---\nsize: &size 2000000\npekko: {framesize: *size}",
        "akka.framesize: 2MB",
        "pekko.framesize: 2MB\nakka.framesize: 1m",
    ] {
        assert_eq!(frame_of(yaml), Ok(2_000_000), "{yaml}");
    }
    assert_eq!(frame_of("a: b"), Ok(10 << 20));
    for (yaml, cause) in [
        ("# being saved", "no `key: value` lines"),
        ("a: 1\na: 2", "duplicated key"),
        ("pekko.framesize=2MB", "no `key: value` lines"),
        ("pekko.framesize: 10mb", "`pekko.framesize`: Flink does not start"),
        (&"#".repeat(2 << 20), "over the limit"),
        (&"- ".repeat(200_000), "nested"),
    ] {
        let error = frame_of(yaml).unwrap_err();
        assert!(error.contains(cause) && error.contains("config.yaml"), "{error}");
    }
}

#[test]
fn the_legacy_file_wins_before_flink_2_and_the_jar_or_the_operator_gives_the_version() {
    let both = |jar| {
        let legacy = "pekko.framesize: 1m\nno pair\npekko.framesize: 3m#the last wins";
        let files = [
            ("conf/flink-conf.yaml", legacy),
            ("conf/config.yaml", "pekko.framesize: 2m"),
            (jar, ""),
        ];
        let config = read(&files).unwrap();
        (config.version.unwrap().to_string(), config.frame_size >> 20)
    };
    assert_eq!(both("lib/flink-dist_2.12-1.14.6.jar"), ("1.14".into(), 3));
    assert_eq!(both("lib/flink-dist-2.3.0.jar"), ("2.3".into(), 2));
    let operated = read(&[("conf/config.yaml", "$internal.flink.version: v1_20")]).unwrap();
    assert_eq!(operated.version.unwrap().to_string(), "1.20");
    assert!(read(&[]).unwrap_err().contains("config.yaml`: No such file"));
}

#[test]
fn a_job_id_wins_over_the_nearest_folder_and_a_setting_over_a_configuration() {
    let job = "abcdef".repeat(6).split_off(4);
    let pairs = [
        ("weir.flink.dirs", "/flink"),
        ("weir.flink.version", "1.20"),
        ("weir.flink.frame-size", "1m"),
        ("weir.flink.cluster.team.dirs", "file:///flink/team"),
        ("weir.flink.cluster.team.version", "2.3"),
        ("weir.flink.cluster.own.config", "/conf"),
        ("weir.flink.cluster.one.jobs", &job),
        ("weir.flink.cluster.one.config", "/conf"),
        ("weir.flink.cluster.one.dirs", "/elsewhere"),
        ("weir.flink.cluster.one.frame-size", "4m"),
    ];
    let config = read(&[("conf/config.yaml", "state.checkpoints.dir: file:/flink/team/own")]).ok();
    let clusters = Clusters::new(&SCHEMA.settings(pairs).unwrap(), |_| config.clone());
    let of = |folder: &str| {
        let cluster = clusters.of_file(&format!("{folder}/_metadata").parse().unwrap());
        format!("{} {}m", cluster.version.unwrap(), cluster.frame_size >> 20)
    };
    assert_eq!(of("/flink/teams/job/chk-1"), "1.20 1m");
    assert_eq!(of("/flink/team/job/chk-1"), "2.3 1m");
    assert_eq!(of("/flink/team/own/job/chk-1"), "1.20 10m");
    assert_eq!(of(&format!("/flink/team/{job}/chk-1")), "1.20 4m");
    assert_eq!(of("/flink/savepoint-efabcd-0123456789ab"), "1.20 4m");
    assert_eq!(clusters.dirs().len(), 4);
}

#[test]
fn a_folder_that_cannot_be_watched_is_a_problem_until_its_mount_is_named() {
    let config = read(&[("conf/config.yaml", "state.checkpoints.dir: hdfs://name/flink")]).ok();
    let problems = |dirs| {
        let pairs = [("weir.flink.config", "/conf"), ("weir.flink.dirs", dirs)];
        Clusters::new(&SCHEMA.settings(pairs).unwrap(), |_| config.clone()).problems().count()
    };
    assert_eq!([problems(""), problems("/mnt/flink")], [1, 0]);
}

//! A server's own file as the settings: Weir guards that server's folder, or says why it cannot.

use serde_json::{Value, json};

use crate::support::{Run, Weir, has_alert};

/// The lines of Fluss's `server.yaml` that are not comments, without its `data.dir`.
const FLUSS: &str = "zookeeper.address: localhost:2181\ndefault.bucket.number: 1\n\
    remote.data.dir: /tmp/fluss-remote-data\nbind.listeners: FLUSS://localhost:9123\n\
    tablet-server.id: 0\n";

fn host(name: &'static str, text: &str) -> Weir {
    let weir = Weir::new().config_named(name).config(text).choosing_its_folder();
    weir.set("weir.zookeeper.address", "none")
}

fn check(weir: &Weir) -> Run {
    let file = weir.config_file();
    weir.cli(["config", "check", "--json", "--strict", file.to_str().unwrap()])
}

fn guarded(weir: &Weir) -> Value {
    weir.started()["data_dirs"].take()
}

#[test]
fn without_a_folder_fluss_s_file_means_fluss_s_default() {
    for lines in ["", "# data.dir: /data\n", "data.directory: /data\n"] {
        let weir = host("server.yaml", &format!("{FLUSS}{lines}")).start();
        assert_eq!(guarded(&weir), json!(["/tmp/fluss-data"]), "{lines}");
        assert_eq!(check(&weir).success().json()["settings"]["data.dir"], "/tmp/fluss-data");
    }
}

#[test]
fn another_server_s_file_is_refused_by_its_key_unless_the_folder_is_given() {
    for (name, text, key) in [
        ("zoo.cfg", "tickTime=2000\ndataDir=/var/lib/zookeeper\n", "zoo.cfg:2: `dataDir`"),
        ("kafka.env", "KAFKA_LOG_DIRS=/var/lib/kafka\n", "`KAFKA_LOG_DIRS`"),
        ("bookie.conf", "ledgerDirectories=/a,/b\n", "`ledgerDirectories`"),
        ("search.yml", "path:\n  data: /var/lib/search\n", "`path.data`"),
        ("cache.conf", "port 6379\ndir /data\n", "cache.conf:2: `dir`"),
        ("other.yaml", "log.dir: /var/log/other\n", "`log.dir`"),
        ("store.yaml", "data_file_directories:\n  - /a\n", "`data_file_directories`"),
    ] {
        let mut weir = host(name, text);
        check(&weir).fails_with(key).says("--data-dir");
        weir.try_start().unwrap_err().fails_with(key).says("--data-dir");
        weir.cli(["config", "check", name, "--data-dir", "/dev/shm"]).success();
        assert_eq!(weir.args(["--data-dir", "/dev/shm"]).start().status()["alerts"], json!([]));
    }
}

#[test]
fn a_folder_that_may_not_be_the_server_s_fails_the_check_and_is_never_green() {
    let fluss = |line: &str| ("server.yaml", format!("{FLUSS}{line}\n"));
    for ((name, text), cause) in [
        (fluss("data.dir=/dev/shm"), "Fluss does not find the key"),
        (fluss("data.dir: \"/dev/shm\""), "Fluss does not read the value as Weir does"),
        (fluss("data.dir: ."), "is relative"),
        (fluss("data.dir: $DATA"), "write full paths"),
        (fluss("data-dirs: /dev/shm"), "did you mean `data.dirs`"),
        (("server.properties", "log.dirs=/a\ndata.dir=/dev/shm\n".into()), "Kafka writes to `/a`"),
        (("config.xml", "<store>/data</store>\n".into()), "the working folder"),
        (("server.properties", "log.dirs=.\n".into()), "is relative"),
        (("server.yaml", "weir.log.level: info\nstorage: /data\n".into()), "the working folder"),
    ] {
        let weir = host(name, &text).start();
        let warnings = check(&weir).fails_with(cause).json()["warnings"].take();
        let status = weir.status();
        assert_eq!(status["settings"]["warnings"], warnings, "{text}");
        assert!(has_alert(&status, cause) && status["health"] != "ok", "{text}: {status}");
    }
}

#[test]
fn what_fluss_s_image_appends_to_the_stock_file_wins_quietly() {
    let appended = "zookeeper.address: zookeeper:2181\ntablet-server.id: 2\ndata.dir: /dev/shm\n";
    let weir = host("server.yaml", &format!("{FLUSS}data.dir: /tmp/fluss-data\n{appended}"));
    assert_eq!(check(&weir).success().json()["settings"]["tablet-server.id"], "2");
    assert_eq!(guarded(&weir.start()), json!(["/dev/shm"]));
}

#[test]
fn a_file_of_weir_s_own_keys_need_name_no_folder() {
    check(&host("proxy.yaml", "weir.log.level: info\n")).success();
}

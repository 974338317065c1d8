use std::path::PathBuf;
use std::sync::Arc;

use weir_base::settings::{Layer, Layers, Settings, SettingsError, SettingsFile};
use weir_guards::server::folders::{client_dirs, data_dirs, metadata_log_dir};
use weir_guards::server::kafka::is_kafka;
use weir_guards::write::keys::LIMIT_RATIO;

use crate::settings::SCHEMA;

fn resolve(file: impl AsRef<[u8]>, sets: &[(&str, &str)]) -> Result<Settings, SettingsError> {
    let mut layers = Layers::new(
        &SCHEMA,
        Arc::new(SettingsFile::parse(&SCHEMA, "server.properties", file.as_ref())?),
    );
    let sets = sets.iter().map(|&(key, value)| (key.to_owned(), value.to_owned()));
    layers.replace(Layer::CommandLine, sets.collect());
    layers.resolve()
}

fn paths(list: &str) -> Vec<PathBuf> {
    list.split_whitespace().map(PathBuf::from).collect()
}

#[test]
fn the_folders_are_those_that_kafka_would_use() {
    for (file, for_clients, metadata) in [
        ("node.id=1", "/tmp/kafka-logs", ""),
        ("process.roles=broker", "/tmp/kafka-logs", "/tmp/kafka-logs"),
        ("log.dir=/a,/b", "/a /b", ""),
        ("log.dirs=/a\nlog.dir=${env:UNUSED}", "/a", ""),
        ("log.dirs=/old\r\n! a comment\r\n  log.dirs : /a , /b,  \r\n", "/a /b", ""),
        ("log.dirs /a,\\\n    /b#1\nprocess.roles=controller, broker", "/a /b#1", "/a"),
        ("log\\u002edirs=/c\\:d", "/c:d", ""),
        ("\u{feff}# a comment\nlog.dirs=/a", "/a", ""),
        ("jaas=x \\\n  log.dirs=\"/not\";\nlog.dirs=/a\nmetadata.log.dir=/m", "/a", "/m"),
        ("# C:\\users\npassword=\\uD83D\\uDE00\nnode.id=-1\nlog.dirs=/a\\", "/a", ""),
        ("process.roles=controller\nlog.dirs=/a", "", "/a"),
        ("process.roles=controller\nmetadata.log.dir=/m", "", "/m"),
    ] {
        let settings = resolve(file, &[]).unwrap();
        let found = (client_dirs(&settings), Vec::from_iter(metadata_log_dir(&settings)));
        assert_eq!(found, (paths(for_clients), paths(metadata)), "{file:?}");
        assert!(is_kafka(&settings) && settings.warnings().is_empty(), "{:?}", settings.warnings());
    }
}

#[test]
fn data_dirs_wins_over_the_log_folders_with_a_warning_if_it_is_in_the_same_file() {
    let settings = resolve("process.roles=broker\nlog.dirs=/a\ndata.dirs=/mounted", &[]).unwrap();
    assert_eq!(client_dirs(&settings), paths("/mounted"));
    assert_eq!(metadata_log_dir(&settings), Some("/mounted".into()));
    assert!(settings.warnings().concat().starts_with("Kafka writes to `/a`"));
}

#[test]
fn the_id_is_read_as_a_number_under_either_name() {
    for (file, id) in [
        ("node.id = 07 ", Some("7")),
        ("broker.id=3", Some("3")),
        ("broker.id=-1", None),
        ("node.id=${env:ID}\nweir.server-id=b", Some("b")),
    ] {
        assert_eq!(
            weir_guards::server::id(&resolve(file, &[]).unwrap()).as_deref(),
            id,
            "{file:?}"
        );
    }
}

#[test]
fn kafkas_keys_work_with_no_file_and_weirs_keys_work_in_kafkas() {
    let settings = resolve("", &[("log.dirs", "/a,/b"), ("node.id", "2")]).unwrap();
    assert!(is_kafka(&settings) && data_dirs(&settings) == paths("/a /b"));
    let settings = resolve("node.id=1\nserver.data-disk.write-limit-ratio=90% # why", &[]).unwrap();
    assert_eq!((settings.get(&LIMIT_RATIO), settings.warnings()), (0.9, &[][..]));
}

#[test]
fn another_servers_yaml_may_have_keys_like_kafkas() {
    let file = b"env:\n  log.dir: /logs\ndata.dir: /data\nnode.id: a\nlog: {}\nnodes.id: 1\n";
    let mut layers = Layers::new(&SCHEMA, Arc::default());
    layers.file = Arc::new(SettingsFile::parse(&SCHEMA, "server.yaml", file).unwrap());
    let settings = layers.resolve().unwrap();
    assert!(!is_kafka(&settings) && settings.warnings().is_empty(), "{:?}", settings.warnings());
    assert_eq!(data_dirs(&settings), paths("/data"));
}

#[test]
fn what_kafka_reads_otherwise_than_it_looks_is_a_warning() {
    for (file, cause) in [
        ("log.dirs=\"/a\"", "`\"/a\"` is one folder's name to Kafka"),
        ("log.dirs=/a # data", "`/a # data` is one folder's name to Kafka"),
        ("log.dirs=data", "`data` is relative"),
        ("log.dirs=/données", "`/donnÃ©es` is how Kafka reads it"),
        ("\u{feff}log.dirs=/a", "byte order mark"),
        ("node.id=1\nlogs.dirs=/a", "did you mean `log.dirs`?"),
    ] {
        let settings = resolve(file, &[]).unwrap();
        assert!(settings.warnings().concat().contains(cause), "{:?}", settings.warnings());
    }
}

#[test]
fn what_cannot_work_is_refused_with_its_line() {
    for (line, cause) in [
        ("node.id=one", "`node.id`"),
        ("process.roles=brokers", "`brokers` is not a role"),
        ("log.dirs=${env:DIRS}", "does not expand"),
        ("log.dirs=C:\\users", "needs four hex digits"),
        ("weir.page.fiel=/x", "did you mean `weir.page.file`?"),
        ("weir.write.exempt-topics=^app-.+$", "can match no topic"),
    ] {
        let error = resolve(format!("broker.id=1\n{line}"), &[]).unwrap_err().to_string();
        assert!(error.starts_with("server.properties:2: ") && error.contains(cause), "{error}");
    }
}

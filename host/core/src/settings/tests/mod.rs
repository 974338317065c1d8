mod kafka;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use weir_base::settings::{
    Layer, Layers, MAX_FILE_BYTES, Pairs, Scope, Settings, SettingsError, SettingsFile, join_list,
};
use weir_engine::decision::DecisionKind;
use weir_engine::decision::configure::Setting;
use weir_guards::server;
use weir_guards::server::CLASSES;
use weir_guards::server::folders::{DATA_DIRS, data_dirs};
use weir_guards::write::keys::{CHECK_INTERVAL, LIMIT_RATIO};
use weir_proxy::keys::zookeeper_address;

use super::SCHEMA;
use super::keys::LISTEN;

const LIMIT: &str = "server.data-disk.write-limit-ratio";
const RESERVED: &str = "kv.leader-replica.memory-reserved";

fn layers(file: impl AsRef<[u8]>) -> Result<Layers, SettingsError> {
    Ok(Layers::new(&SCHEMA, Arc::new(SettingsFile::parse(&SCHEMA, "server.yaml", file.as_ref())?)))
}

fn read(file: impl AsRef<[u8]>) -> Settings {
    layers(file).unwrap().resolve().unwrap()
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    layers(file).and_then(|layers| layers.resolve()).unwrap_err().to_string()
}

fn pairs(key: &str, value: &str) -> Pairs {
    Pairs::from([(key.to_owned(), value.to_owned())])
}

#[test]
fn every_key_is_well_formed() {
    let mut names = BTreeSet::new();
    for spec in SCHEMA.all() {
        let name = spec.name;
        assert!(names.insert(name), "{name} is declared twice");
        assert!(spec.policy.is_none_or(|it| it.parse::<DecisionKind>().is_ok()), "{name}");
        assert!(spec.superseded_by.iter().all(|key| SCHEMA.find(key).is_some()), "{name}");
        assert!(spec.doc.ends_with('.'), "{name} needs a sentence");
        assert!(
            !spec.needs_restart || spec.scope == Scope::Local,
            "{name} arrives after the start"
        );
        let usual = (spec.respell)(spec.default.unwrap_or_default())
            .unwrap_or_else(|why| panic!("{name} needs a valid default, or to be optional: {why}"));
        assert_eq!((spec.respell)(&usual).as_ref(), Ok(&usual), "{name}");
    }
    assert_eq!(Layers::new(&SCHEMA, Arc::default()).resolve().unwrap(), SCHEMA.defaults());
}

#[test]
fn lines_that_fluss_reads_alike_give_no_warning() {
    for file in [
        "K: 0.9",
        "---\r\n# a comment\r\nK: 0.9\r\n...\r\n",
        "a: b\rK: 0.9\r",
        "\t  K :   0.90   # why\n",
        "K: 0.9#why",
        "K: 9e-1",
        "K: 0.9d",
        "\u{feff}# a comment\nK: 0.9",
        "disk:\n  K: 0.9",
        "data:\n  server.yaml: |\n    a: b\n    K: 0.9\n",
        "other:\n- a\n- b\nurl: 'unclosed\nK: 0.9",
        "K: 0.9\nK: 0.9",
    ] {
        let settings = read(file.replace('K', LIMIT));
        assert_eq!((settings.get(&LIMIT_RATIO), settings.warnings()), (0.9, &[][..]), "{file:?}");
    }
}

#[test]
fn lines_that_fluss_reads_otherwise_are_taken_with_the_fix() {
    for file in [
        "K: 90%",
        "K: 90 %",
        "K: \"0.9\"",
        "K: '0.9' # why",
        "K: “0.9”",
        "\"K\": 0.9",
        "K:0.9",
        "K:\t0.9",
        "K:\u{a0}0.9",
        "K=0.9",
        "K = 0.9",
        "\u{feff}K: 0.9",
        "server:\n  data-disk:\n\n    # why\n    write-limit-ratio: 0.9",
        "server.data-disk:\n\twrite-limit-ratio: 0.9",
    ] {
        let settings = read(file.replace('K', LIMIT));
        assert_eq!(settings.get(&LIMIT_RATIO), 0.9, "{file:?}");
        let [warning] = settings.warnings() else { panic!("{file:?}: {:?}", settings.warnings()) };
        assert!(
            warning.contains("Fluss") && warning.ends_with(&format!("`{LIMIT}: 0.9`")),
            "{warning}"
        );
    }
}

#[test]
fn utf_16_is_read_with_a_warning() {
    let text = format!("\u{feff}a: b\r\n{LIMIT}: 0.9\r\n");
    let settings = read(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(settings.get(&LIMIT_RATIO), 0.9);
    assert_eq!(settings.warnings(), ["server.yaml: Fluss cannot read UTF-16: save it as UTF-8"]);
}

#[test]
fn nesting_ends_with_the_indent_and_warns_of_what_fluss_would_take() {
    let settings = read("weir:\n  log:\n    level: DEBUG\n  zookeeper.address: a:1\nlisten: x\n");
    assert_eq!(settings.shown()["weir.log.level"].value, "debug");
    assert_eq!(
        (zookeeper_address(&settings).as_deref(), settings.get(&LISTEN)),
        (Some("a:1"), None)
    );
    assert!(settings.warnings()[0].contains("reads this as `zookeeper.address`"));
}

#[test]
fn lists_come_in_every_form() {
    for value in [
        "/a,/b",
        "/a , /b,",
        "'/a', \"/b\"",
        "\"/a,/b\"",
        "[/a, '/b']",
        "\n  - /a # one\n  - \"/b\"",
        "\n- /a\n- /b",
    ] {
        let dirs = data_dirs(&read(format!("data.dir: /c\ndata.dirs: {value}\nother: 1")));
        assert_eq!(dirs, ["/a", "/b"].map(std::path::PathBuf::from), "{value:?}");
    }
    for odd in ["/a,b", "/it's", "/say \"x\"", "/a #1 ", "[a]"] {
        let settings = SCHEMA.settings([("data.dirs", join_list([odd]))]).unwrap();
        assert_eq!(settings.get(&DATA_DIRS), [std::path::Path::new(odd)]);
    }
}

#[test]
fn sizes_that_fluss_refuses_get_its_spelling() {
    for (typed, fix) in [("0", "0b"), ("8 MiB", "8mb"), ("1.5gb", "1536mb")] {
        let warnings = read(format!("{RESERVED}: {typed}")).warnings().concat();
        assert!(warnings.ends_with(&format!("write `{RESERVED}: {fix}`")), "{warnings}");
    }
    assert!(
        read(format!("{RESERVED}: 8 MB\nweir.decision-log.max-bytes: 1Mi")).warnings().is_empty()
    );
}

#[test]
fn errors_name_the_file_line_key_and_fix() {
    assert_eq!(
        refusal(format!("# disks\n\n{LIMIT}: 0,9")),
        format!(
            "server.yaml:3: `{LIMIT}`: `0,9` is not a number: write a fraction with a point, and \
             thousands with no separator"
        )
    );
    for (file, expected) in [
        ("server.data-disk.check-interval: 30", "has no unit"),
        ("server.data-disk.check-interval: 10micros", "1ms or more"),
        ("server.data-disk.write-limit-ratio: NaN", "is not a number"),
        ("server.data-disk.write-limit-ratio 0.9", "write `key: value`"),
        ("- weir.log.level: debug", "write `key: value`"),
        ("kv.leader-replica.memory-reserved: 8", "write 8b, 8mb"),
        ("kv.leader-replica.memory-reserved: -1mb", "cannot be negative"),
        ("weir.log.fromat: json", "did you mean `weir.log.format`?"),
        ("weir.policy.wirte.x: 1", "did you mean `weir.policy.write.x`?"),
        ("weir.metadata.mine.max-byte: 1", "did you mean `weir.metadata.mine.max-bytes`?"),
        ("weir.data.dirs: /a", "did you mean `data.dirs`?"),
        ("weir.log.format: xml", "write text or json"),
        ("weir.state-dir: /a#b", "quote the value"),
        ("weir.state-dir: \"/a", "close it"),
        ("weir: {listen: 9000}", "braces are not read"),
        ("{\"weir.listen\": 9000}", "JSON"),
        ("data.dirs: /a,\n  /b", "server.yaml:2: `data.dirs`: the value spans lines"),
        ("zookeeper.address: a:1,\n  b:2", "the value spans lines"),
        ("data.dirs:\n  /a", "the value spans lines"),
        ("data.dirs: [/a, /b", "bracket is not closed"),
        ("server.data-disk.write-limit-ratio: 90", "0 < recover < limit <= 1.0"),
        ("data.dirs: /a,,/b", "empty item"),
        ("data.dirs: /a,/b/../a/", "`/a` is listed twice"),
        ("data.dirs: /a/b,/a-b,/a", "`/a/b` is inside `/a`"),
        ("data.dir: s3://bucket", "mount that storage"),
        ("data.dir: ${env:DATA}", "does not expand"),
        ("weir.write.classes: client", "exists already"),
        ("weir.write.classes: Bulk", "is not a valid class name"),
        ("weir.server-id: a/b", "is not a valid id"),
        ("a\0b", "not text"),
    ] {
        let refusal = refusal(file);
        assert!(
            refusal.starts_with("server.yaml:") && refusal.contains(expected),
            "{file}: {refusal}"
        );
    }
    assert!(refusal(b"data.dir: /caf\xe9").contains("save the file as UTF-8"));
    assert!(read(b"# caf\xe9\nother: caf\xe9\ndata.dir: /a").warnings().is_empty());
}

#[test]
fn near_misses_warn_and_fluss_other_keys_do_not() {
    for typo in [
        "server.data-disk.write-limit-raito",
        "server.data_disk.write_limit_ratio",
        "Server.Data-Disk.Write-Limit-Ratio",
        "data-disk.write-limit-ratio",
        "server.data-disk.write-limit",
        "server.data-disk.limit-write-ratio",
    ] {
        let settings = read(format!("{typo}: 0.9"));
        assert_eq!(settings.get(&LIMIT_RATIO), 0.85);
        assert!(
            settings.warnings().concat().ends_with(&format!("did you mean `{LIMIT}`?")),
            "{typo}"
        );
    }
    assert!(read("wier.listen: 1").warnings().concat().contains("`weir.listen`"));
    let fluss = "remote.data.dir: s3://x\ntablet-server.rack: r\nbind.listeners: A://h:1\n\
                 client.lookup.retry-backoff: 1s\nclient.writer.retries: 3\ndefault.bucket.number: 1";
    let settings = read(format!("{fluss}\ndata.dir: /a"));
    assert_eq!(settings.differences(&SCHEMA.defaults()), ["data.dir"]);
    assert_eq!(settings.warnings(), [""; 0]);
}

#[test]
fn a_placeholder_in_a_key_that_goes_unread_is_no_error() {
    let settings = read("data.dir: ${env:DATA}\ndata.dirs: /a");
    assert_eq!(data_dirs(&settings), [std::path::Path::new("/a")]);
}

#[test]
fn a_data_folder_that_was_never_filled_in_or_split_is_warned_of() {
    for line in ["data.dirs: /a;/b", "data.dir: $DATA", "data.dir: /srv/{{ .Values.dir }}"] {
        assert!(read(line).warnings().concat().contains("one folder's name"), "{line}");
    }
}

#[test]
fn the_last_of_a_key_wins_quietly_and_a_blank_one_warns() {
    let settings = read(format!("{LIMIT}: 0.9\n{LIMIT}: 0.95\n{LIMIT}:\nstray words"));
    assert_eq!(settings.get(&LIMIT_RATIO), 0.95);
    assert_eq!(
        settings.warnings(),
        [
            format!("server.yaml:3: `{LIMIT}`: it has no value, so the line is skipped"),
            "server.yaml:4: the line is skipped: write `key: value`".to_owned(),
        ]
    );
}

#[test]
fn later_layers_win_and_say_so() {
    let mut layers = layers("server.data-disk.check-interval: 1s").unwrap();
    for (seconds, layer) in
        (2..).zip([Layer::CommandLine, Layer::Fluss, Layer::Shared, Layer::Local])
    {
        layers.replace(layer, pairs(CHECK_INTERVAL.name(), &format!("{seconds}s")));
        let settings = layers.resolve().unwrap();
        assert_eq!(settings.get(&CHECK_INTERVAL), Duration::from_secs(seconds));
        assert_eq!(settings.shown()[CHECK_INTERVAL.name()].layer, layer);
    }
    layers.replace(Layer::Fluss, pairs(CHECK_INTERVAL.name(), "soon"));
    assert!(layers.resolve().unwrap_err().to_string().contains("(Fluss's dynamic config)"));
}

#[test]
fn stored_layers_only_warn_of_keys_that_they_cannot_hold() {
    for (layer, key, warnings) in [
        (Layer::Shared, "weir.from.the.future", 1),
        (Layer::Local, "weir.from.the.future", 1),
        (Layer::Shared, "weir.write.classes", 1),
        (Layer::Fluss, "datalake.format", 0),
    ] {
        let mut layers = Layers::new(&SCHEMA, Arc::default());
        layers.replace(layer, pairs(key, "bulk"));
        let settings = layers.resolve().unwrap();
        assert_eq!(
            (settings.warnings().len(), settings.get(&CLASSES).len()),
            (warnings, 0),
            "{key}"
        );
    }
    assert!(SCHEMA.settings([("weir.from.the.future", "1")]).is_err());
}

#[test]
fn a_placeholder_is_harmless_once_overridden() {
    let mut layers = layers("tablet-server.id: ${env:ID}").unwrap();
    layers.replace(Layer::CommandLine, pairs("tablet-server.id", "7"));
    assert_eq!(server::id(&layers.resolve().unwrap()).as_deref(), Some("7"));
}

#[test]
fn a_policy_gets_its_own_keys_with_every_reading() {
    let settings = read("weir.policy.write.floor: 2 MiB\nweir.policy.backoff.other: 1");
    let given = Setting::list(&settings, DecisionKind::Write);
    let readings: Vec<_> = given.iter().map(|s| (&*s.key, s.number, s.bytes, s.millis)).collect();
    assert_eq!(
        readings,
        [
            ("server.data-disk.check-interval", None, None, Some(30_000)),
            (LIMIT, Some(0.85), None, None),
            ("server.data-disk.write-recover-ratio", Some(0.8), None, None),
            ("weir.policy.write.floor", None, Some(2 << 20), None),
        ]
    );
}

#[test]
fn secrets_are_never_shown() {
    let key = "weir.policy.write.api-token";
    let settings =
        read(format!("{key}: hunter2\n{key}: hunter22\nfs.password hunter2\nfs.key: hunter2"));
    let told = settings.error_at(key, "`hunter22` is wrong");
    let everything =
        format!("{settings:?} {:?} {:?} {told}", settings.shown(), settings.warnings());
    assert!(!everything.contains("hunter"), "{everything}");
}

#[test]
fn input_is_bounded() {
    assert!(refusal(vec![b'#'; MAX_FILE_BYTES + 1]).contains("at most 1 MiB"));
    assert!(refusal(format!("data.dir: /{}", "a".repeat(20_000))).contains("shorten it"));
    let many: String = (0..5000).map(|n| format!("weir.policy.write.k{n}: 1\n")).collect();
    assert!(refusal(many).contains("more than 4096 keys"));
    assert_eq!(read("stray\n".repeat(1000)).warnings().len(), 101);
}

#[test]
fn mutated_files_never_panic_and_their_values_survive_respelling() {
    let sample = format!(
        "\u{feff}---\n{LIMIT}: \"90%\" # c\nweir:\n  log.level: warn\n  policy.write.x: 1.5gb\n\
         data.dirs:\n  - '/a'\n  - /é\n{RESERVED}: 8 MiB\nserver.data-disk.check-interval: 1m30s\n"
    );
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut bytes = sample.clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            match random.u8(..3) {
                0 => drop(bytes.remove(at)),
                1 => bytes.insert(at, *random.choice(b"\"'#:=,[]{}- \t\r\n.09").unwrap()),
                _ => bytes[at] = random.u8(..),
            }
        }
        weir_base::settings::fuzz(&SCHEMA, &bytes);
    }
}

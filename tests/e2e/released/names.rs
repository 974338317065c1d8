//! The binary still has every name that release 1.0 had. It may have more.
//!
//! Each line of a listing in `tests/fixtures/v1/names` is `GROUP: NAME NAME ...`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::{fixture, server};
use crate::guests::{Guest, SPIN};
use crate::support::znodes::{self, Znodes};
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, TIMEOUT, Weir, repository, weir};
use crate::swap::wait_for_module;

/// Pairs of a group and a name in it.
type Names = BTreeSet<(String, String)>;

fn released(kind: &str) -> Names {
    let listing = fs::read_to_string(fixture(&format!("names/{kind}.txt"))).unwrap();
    let mut names = Names::new();
    for line in listing.lines() {
        let (group, words) = line.split_once(": ").unwrap();
        names.extend(words.split(' ').map(|name| (group.to_owned(), name.to_owned())));
    }
    assert!(!names.is_empty(), "the listing of {kind} is empty");
    names
}

#[track_caller]
fn assert_kept(released: &Names, found: &Names) {
    let missing: Vec<_> = released.difference(found).collect();
    assert!(missing.is_empty(), "release 1.0 had these names, and they are gone: {missing:?}");
}

#[test]
fn every_command_and_flag_is_kept() {
    let mut found = Names::new();
    add_flags("weir", &mut found);
    assert_kept(&released("flags"), &found);
    // The help does not show this alias of `--address`.
    weir(["status", "--listen", "127.0.0.1:0", "--help"]).success();
}

/// Reads the help of a command and of its subcommands. A flag that takes a value is `--flag=`, its
/// choices are `--flag=CHOICE`, and its variable is `--flag=$VARIABLE`. Arguments go by position.
fn add_flags(command: &str, found: &mut Names) {
    let help = weir(command.split(' ').skip(1).chain(["-h"])).success().stdout;
    let (mut section, mut flag, mut position) = ("", String::new(), 0);
    for line in help.lines() {
        // Two spaces separate what is typed from its description.
        let usage = line.trim_start().split("  ").next().unwrap();
        let mut names = Vec::new();
        if !line.starts_with(' ') {
            section = line;
        } else if section == "Commands:" && usage != "help" {
            add_flags(&format!("{command} {usage}"), found);
        } else if section == "Arguments:" {
            position += 1;
            flag = format!("{position}=");
            names.push(flag.clone());
        } else if usage.starts_with('-') {
            let equals = if usage.contains('<') { "=" } else { "" };
            let forms = usage.split([',', ' ']).filter(|word| word.starts_with('-'));
            names.extend(forms.map(|form| format!("{form}{equals}")));
            flag.clone_from(names.last().unwrap());
        }
        names.extend(between(line, "[env: ", '=').map(|variable| format!("{flag}${variable}")));
        if let Some(choices) = between(line, "[possible values: ", ']') {
            names.extend(choices.split(", ").map(|choice| format!("{flag}{choice}")));
        }
        found.extend(names.into_iter().map(|name| (command.to_owned(), name)));
    }
}

fn between<'a>(text: &'a str, start: &str, end: char) -> Option<&'a str> {
    text.split_once(start)?.1.split(end).next()
}

#[test]
fn every_setting_is_kept() {
    let listed = weir(["config", "show", "--keys", "--json"]).success().json();
    let found = listed["keys"].as_array().unwrap().iter().map(|entry| {
        let (prefix, name) = entry["key"].as_str().unwrap().rsplit_once('.').unwrap();
        (prefix.to_owned(), name.to_owned())
    });
    assert_kept(&released("settings"), &found.collect());
}

#[test]
fn every_route_keeps_its_methods() {
    let host = Weir::new().env("WEIR_TOKEN", "sesame").start();
    let admin = host.header("authorization", "Bearer sesame");
    let (released, mut found) = (released("routes"), Names::new());
    for (_, path) in &released {
        // No route takes `PATCH`, so the reply lists the methods that this one does take.
        let reply = admin.send("PATCH", path, "").unwrap();
        let allowed = reply.headers.get("allow").map_or("", |list| list.to_str().unwrap());
        found.extend(allowed.split(',').map(|method| (method.to_owned(), path.clone())));
    }
    assert_kept(&released, &found);
}

#[test]
fn every_status_field_and_metric_is_kept() {
    let (Some(disk), Some(ensemble)) = (Disk::new(16 << 20), Ensemble::start()) else { return };
    let fluss = Znodes::connect(&ensemble.address());
    fluss.put_all([znodes::server("/fluss", 1, Some(1 << 30))]);
    let host = start_busy_host(&disk, &ensemble);

    let released = &released("status") | &released("metrics");
    let (mut found, mut snapshots, start) = (Names::new(), Vec::new(), Instant::now());
    // Some names appear only after a trend is known, or after the shadow has seen a decision.
    while !released.is_subset(&found) && start.elapsed() < TIMEOUT {
        snapshots.push(json!({"snapshot_id": snapshots.len(), "tiered_offsets": "s3://lake/a"}));
        let list = json!({"version": 2, "lake_snapshots": snapshots});
        fluss.put("/fluss/tabletservers/tables/7/laketable", list);
        back_off(&host, 0);
        add_fields("status", &host.status(), &mut found);
        add_metrics(&host.get("/metrics").text, &mut found);
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_kept(&released, &found);
}

/// A host with every feature turned on, and with something to report for each.
fn start_busy_host(disk: &Disk, ensemble: &Ensemble) -> Weir {
    let host = server()
        .on(disk)
        .set("kv.leader-replica.memory-reserved", "8mb")
        .set("tablet-server.advertised-resource.cpu-cores", 2)
        .set("weir.proxy.routes", format!("127.0.0.1:0={}", ensemble.address()))
        .set("weir.zookeeper.max-request", "64kb")
        .set("weir.flink.dirs", "flink")
        .set("weir.flink.scan-interval", "50ms");
    host.write_policy("write.wasm", &Guest::throttling(1 << 20).build());
    let faulty = Guest::delaying(1).on_attempt_13(SPIN).build();
    host.write_policy("backoff.wasm", &faulty);
    host.write_policy("backoff.shadow.wasm", &Guest::delaying(2).build());
    let host = host.start();

    // A trend needs three sizes at different times.
    for step in 0..3 {
        let sample = format!("v6-flink2.3.0-union-growth-savepoint-{step}/_metadata");
        let (staged, folder) = (host.path("_metadata"), host.path(&format!("flink/chk-{step}")));
        fs::copy(repository().join("tests/fixtures/flink").join(sample), &staged).unwrap();
        let written = SystemTime::now() - Duration::from_secs(60 * (3 - step));
        File::open(&staged).unwrap().set_modified(written).unwrap();
        fs::create_dir_all(&folder).unwrap();
        fs::rename(staged, folder.join("_metadata")).unwrap();
    }
    wait_for_module(&host, "backoff", &faulty);
    back_off(&host, 13);
    host.cli(["policy", "rollback", "backoff"]).success();
    host.cli(["config", "set", "--local", "--for", "1h", "weir.retention.stall-commits=5"])
        .success();
    host.write_config("weir.proxy.mode: neither");
    host.post("/v1/commit", json!({"target": "kraft", "items": [{"records": 20_000}]})).ok();
    let proxy = Znodes::connect(host.status()["proxy"]["routes"][0]["listen"].as_str().unwrap());
    proxy.try_put("/large", " ".repeat(100_000)).unwrap_err();
    host
}

fn back_off(host: &Weir, attempt: u32) {
    let failure = json!({"bucket": "1/0", "error": "DISK_WRITE_LOCKED", "attempt": attempt});
    host.post("/v1/backoff", failure).ok();
}

/// The group of a field is the path of its object.
fn add_fields(path: &str, value: &Value, found: &mut Names) {
    for item in value.as_array().into_iter().flatten() {
        add_fields(&format!("{path}[]"), item, found);
    }
    // All values of one of these maps have the same fields.
    let is_map = ["policies", "classes", "targets", "overrides"].iter().any(|m| path.ends_with(m));
    for (name, field) in value.as_object().into_iter().flatten() {
        found.insert((path.to_owned(), name.clone()));
        add_fields(&format!("{path}.{}", if is_map { "*" } else { name }), field, found);
    }
}

/// The group of a metric is its type and its labels. A new label is a break too, because a query
/// that matches two metrics by their labels would find nothing.
fn add_metrics(scrape: &str, found: &mut Names) {
    let types = scrape.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split_once(' '));
    let types: BTreeMap<_, _> = types.collect();
    for line in scrape.lines().filter(|line| !line.starts_with('#')) {
        let (name, rest) = line.split_once(['{', ' ']).unwrap();
        let labels = rest.split("\",").filter_map(|pair| Some(pair.split_once("=\"")?.0));
        let mut labels: Vec<_> = labels.collect();
        labels.sort_unstable();
        // A histogram's samples add a suffix to its name.
        let kind = types.get(name).unwrap_or_else(|| &types[name.rsplit_once('_').unwrap().0]);
        found.insert((format!("{kind}{{{}}}", labels.join(",")), name.to_owned()));
    }
}

//! The alert rules, in a real Prometheus that scrapes real hosts. `alerts.test.yaml` checks their times.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::process::Command;

use super::incidents::{Incidents, put_stalled_table};
use super::{adapted, dashboard, example, read};
use crate::http::openapi::Description;
use crate::support::prometheus::{Prometheus, Target};
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, Weir, repository, run, tool, wait_until};

/// Each rule, and a part of its `where`.
const EXPECTED: &[(&str, &str)] = &[
    ("WeirWritesLocked", "broker;"),
    ("WeirProducersAboutToFail", "broker;"),
    ("WeirLockStopsNothing", "keeper;"),
    ("WeirDiskFullAndNotLocked", "off at 97"),
    ("WeirLimitReached", "catalog on busy;"),
    ("WeirProxyRefusesWrites", "/large on busy;"),
    ("WeirDown", "dead;"),
    ("WeirAgentMissing", "broker;"),
    ("WeirProtectionOff", "off;"),
    ("WeirOverrideLeftOn", "server.data-disk.write-limit-ratio on off;"),
    ("WeirPolicyDrift", ""),
    ("WeirPolicyFailing", "busy;"),
    ("WeirVolumeUnseen", "missing on off;"),
    ("WeirLimitNear", "kraft on busy;"),
    ("WeirLimitWithinTheHour", " on busy;"),
    ("WeirClusterViewStale", "off;"),
    ("WeirNoKeeperLeading", "keeper;"),
    ("WeirLakeSnapshotsStalled", "table 7, read by "),
    ("WeirProxyRouteDown", " from busy;"),
    ("WeirProxyMayBeBypassed", "busy;"),
    ("WeirNeedsAttention", "off;"),
];

fn rule_names(rules: &str) -> impl Iterator<Item = &str> {
    rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: "))
}

#[test]
fn promtool_passes_the_rules_and_each_links_to_its_entry_in_the_runbook() {
    let Some(promtool) = tool("promtool") else { return };
    run(Command::new(&promtool).args(["check", "rules"]).arg(example("alerts.yaml"))).success();
    run(Command::new(&promtool).args(["test", "rules"]).arg(example("alerts.test.yaml"))).success();

    let rules = read("alerts.yaml");
    let runbook = fs::read_to_string(repository().join("docs/runbook.md")).unwrap();
    assert!(rule_names(&rules).eq(runbook.lines().filter_map(|line| line.strip_prefix("## "))));
    for (name, rule) in rule_names(&rules).zip(rules.split("- alert: ").skip(1)) {
        assert!(rule.contains(&format!("/docs/runbook.md#{}\n", name.to_lowercase())), "{name}");
    }
}

/// One test, since the incidents take a broker and half a minute to set up.
#[test]
fn real_incidents_raise_every_rule_and_show_in_every_panel() {
    let Some(mut incidents) = Incidents::start() else { return };
    let rules = adapted("alerts.yaml", &[("age_seconds > 300", "age_seconds > 10")]);
    assert!(rule_names(&rules).eq(EXPECTED.iter().map(|&(name, _)| name)));
    let Some(prometheus) = Prometheus::start(&incidents.targets(), &rules) else { return };

    dashboard::assert_every_query_has_data(&prometheus, || incidents.go_on());
    incidents.hosts.iter().for_each(|(_, host)| assert_is_as_documented(host));

    let (mut missing, mut places) = (EXPECTED.to_vec(), BTreeMap::new());
    let mut shown = 0;
    wait_until("every rule", || {
        incidents.go_on();
        for alert in prometheus.alerts() {
            let name = alert["labels"]["alertname"].as_str().unwrap().to_owned();
            let place = alert["annotations"]["where"].as_str().unwrap_or_default().to_owned();
            assert!(alert["labels"]["instance"].is_null(), "{alert}");
            assert!(!alert.to_string().contains("<error"), "{alert}");
            missing.retain(|&(rule, part)| rule != name || !place.contains(part));
            places.insert(name, place);
        }
        if missing.iter().all(|&(rule, _)| rule != "WeirProducersAboutToFail") {
            incidents.kill_broker();
        }
        if std::mem::replace(&mut shown, missing.len()) != missing.len() {
            eprintln!("missing: {missing:?}\nseen: {places:?}");
        }
        missing.is_empty()
    });
}

/// A busy host has the sections that the test of the HTTP API's description never sees.
fn assert_is_as_documented(host: &Weir) {
    let status = host.status();
    Description::load().assert_fits("Status", &status);

    let manual = fs::read_to_string(repository().join("docs/metrics.md")).unwrap();
    let metrics = host.get("/metrics").text;
    let names = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let kinds = status["alerts"].as_array().unwrap().iter().map(|it| it["kind"].as_str().unwrap());
    for name in names.chain(kinds) {
        assert!(manual.contains(&format!("| `{name}` |")), "docs/metrics.md lacks `{name}`");
    }
    fs::write(host.path("metrics"), &metrics).unwrap();
    let mut check = Command::new(tool("promtool").unwrap());
    run(check.args(["check", "metrics"]).stdin(File::open(host.path("metrics")).unwrap()))
        .success();
}

#[test]
fn one_stalled_table_on_forty_hosts_is_one_alert() {
    let (Some(ensemble), Some(disk)) = (Ensemble::start(), Disk::new(16 << 20)) else { return };
    put_stalled_table(&ensemble);
    let hosts =
        [(); 4].map(|()| Weir::new().on(&disk).args(["--zookeeper", &ensemble.address()]).start());
    for host in &hosts {
        host.wait_for_status("the stall", |status| status["retention"]["stalled_count"] == 1);
    }
    // Each is scraped under ten names.
    let targets = (0..40).map(|n| Target {
        cluster: "lake",
        instance: n.to_string(),
        address: hosts[n % 4].address().to_owned(),
    });
    let Some(prometheus) = Prometheus::start(&Vec::from_iter(targets), &read("alerts.yaml")) else {
        return;
    };

    // So long after the last host's first scrape, the rules have seen them all.
    wait_until("three scrapes of each", || {
        prometheus.query("count_over_time(weir_alerts[1m]) >= 3").len() == 40
    });
    let names = || {
        Vec::from_iter(prometheus.alerts().into_iter().map(|it| it["labels"]["alertname"].clone()))
    };
    wait_until("one alert", || names() == ["WeirLakeSnapshotsStalled"]);
}

//! The alert rules, and the metrics that they read.

use std::fs::{self, File};
use std::process::Command;

use serde_json::json;

use super::{example, read};
use crate::support::znodes::Znodes;
use crate::support::zookeeper::{Ensemble, Port};
use crate::support::{Disk, Weir, repository, run, tool, wait_for};

#[test]
fn promtool_passes_the_rules_and_each_fires_in_a_test() {
    let Some(promtool) = tool("promtool") else { return };
    run(Command::new(&promtool).args(["check", "rules"]).arg(example("alerts.yaml"))).success();
    run(Command::new(&promtool).args(["test", "rules"]).arg(example("alerts.test.yaml"))).success();

    let (rules, tests) = (read("alerts.yaml"), read("alerts.test.yaml"));
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(&format!("- alertname: {alert}\n")), "{alert} has no test");
    }
}

#[test]
fn a_busy_host_passes_promtool_and_has_all_that_the_rules_read() {
    let (Some(promtool), Some(disk)) = (tool("promtool"), Disk::new(64 << 20)) else { return };
    let Some(ensemble) = Ensemble::start() else { return };
    let list = fs::read_to_string(repository().join("tests/fixtures/v1/archive/restored.json"));
    Znodes::connect(&ensemble.address())
        .put("/fluss/tabletservers/tables/7/laketable", list.unwrap());
    let port = Port::claim();
    let weir = Weir::new()
        .on(&disk)
        .set("server.data-disk.check-interval", "100ms")
        .set("weir.server-id", 1)
        .set("weir.proxy.routes", format!("{}={}", port.address(), ensemble.member_address(0)))
        .set("weir.zookeeper.max-request", 1_048_575)
        .set("weir.flink.dirs", repository().join("tests/fixtures/flink").display())
        .start();
    weir.write_policy("backoff.wasm", b"not a module");
    weir.post("/v1/commit", json!({"target": "kraft", "items": [{"records": 9000}]})).ok();
    let mut report = crate::fluss::status::report();
    report["server"] = json!("kafka");
    weir.post("/v1/agents", report).ok();

    let needs = needs(&read("alerts.yaml"));
    assert!(needs.len() >= 12, "{needs:?}");
    let (mut usage, mut missing) = (0.0, Vec::new());
    let metrics = wait_for("every series that the rules read", || {
        // A time to the limit takes a disk that keeps filling.
        usage += 0.0005;
        disk.fill_to(usage);
        let metrics = weir.get("/metrics").text;
        let now: Vec<_> = needs.iter().filter(|need| !need.is_met_by(&metrics)).collect();
        if now != missing {
            eprintln!("missing: {now:?}");
            missing = now;
        }
        missing.is_empty().then_some(metrics)
    });

    fs::write(weir.path("metrics"), metrics).unwrap();
    let mut check = Command::new(promtool);
    run(check.args(["check", "metrics"]).stdin(File::open(weir.path("metrics")).unwrap()))
        .success();
}

/// A metric that a rule reads, with the labels that it selects by or quotes.
#[derive(Debug, PartialEq)]
struct Need {
    metric: String,
    labels: Vec<String>,
}

impl Need {
    fn is_met_by(&self, metrics: &str) -> bool {
        metrics.lines().filter_map(|line| line.strip_prefix(&self.metric)).any(|rest| {
            rest.starts_with([' ', '{']) && self.labels.iter().all(|label| rest.contains(label))
        })
    }
}

fn needs(rules: &str) -> Vec<Need> {
    let word = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap().to_owned()
    };
    let mut needs = Vec::new();
    for rule in rules.split("- alert: ").skip(1) {
        let quoted = rule.split("$labels.").skip(1).map(word).filter(|label| label != "instance");
        let quoted: Vec<_> = quoted.map(|label| format!("{label}=\"")).collect();
        for rest in rule.split("weir_").skip(1) {
            let selectors = rest
                .strip_prefix(&format!("{}{{", word(rest)))
                .and_then(|rest| rest.split('}').next());
            let selected = selectors.iter().flat_map(|list| list.split(',')).map(as_text);
            let labels = selected.chain(quoted.iter().cloned()).collect();
            needs.push(Need { metric: format!("weir_{}", word(rest)), labels });
        }
    }
    needs
}

/// What a series has in it, if it has the selector's value or starts with its pattern.
fn as_text(selector: &str) -> String {
    selector.replace("!=", "=").replace("=~", "=").replace(".*\"", "")
}

//! The page and `weir status` are green only while all is well, and say what is not.

use serde_json::json;

use super::browser::Browser;
use crate::guests::Guest;
use crate::support::zookeeper::Port;
use crate::support::{Disk, Weir};
use crate::write::{LIMIT, verdict_at};

/// Waits until the page shows this health, and holds the terminal and the metric to the same.
#[track_caller]
fn shows(browser: &Browser, weir: &Weir, health: &str) {
    browser.open(&format!("http://{}/", weir.address()));
    browser.wait_for_text(&format!(".summary.{health}"), health);
    assert_eq!(browser.eval("document.title"), format!("{health} · Weir"));
    let text = weir.cli(["status"]).success().stdout;
    assert_eq!(text.split([' ', ',', '\n']).filter(|word| !word.is_empty()).nth(1), Some(health));
    let level = ["ok", "unknown", "warning", "critical"].iter().position(|it| *it == health);
    assert_eq!(weir.metric("weir_health"), level.map(|level| level as f64));
}

#[test]
fn a_host_with_an_empty_disk_is_not_green_while_anything_else_is_wrong() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let Some(browser) = Browser::start() else { return };
    let host = || Weir::new().on(&disk);
    shows(&browser, &host().start(), "ok");

    let nobody = Port::claim();
    let cut_off = host().args(["--zookeeper", &nobody.address().to_string()]).start();
    shows(&browser, &cut_off, "warning");

    let off = host().set(LIMIT, "1.0").start();
    shows(&browser, &off, "warning");
    browser.wait_for_text("#alerts", "disk protection is off");

    let custom = host().start();
    custom.serve("write", &Guest::throttling(1000).build());
    shows(&browser, &custom, "warning");
    custom.serve("write", &Guest::rejecting("no", 2).build());
    shows(&browser, &custom, "critical");
    browser.wait_for_text(".card.critical", "refusing client writes");

    let broken = host();
    broken.write_policy("backoff.wasm", b"not a module");
    broken.write_policy("write.shadow.wasm", b"not a module");
    let broken = broken.start();
    browser.emulate("light", 360);
    shows(&browser, &broken, "warning");
    browser.wait_for_text("#policies .critical", "the shadow: ");
    broken.cli(["status"]).says("the shadow has an error");
    browser.wait_for_text("#alert-count", "2 alerts");
    let list = "document.getElementById('alerts')";
    assert_eq!(browser.eval(&format!("{list}.scrollHeight - {list}.clientHeight")), 0);

    disk.fill_to(1.0);
    off.wait_for_status("the full disk", |status| status["disk"]["usage_ratio"] == 1.0);
    shows(&browser, &off, "critical");
}

#[test]
fn a_lock_says_what_ends_it_and_its_refusals_outlive_a_restart() {
    let Some(disk) = Disk::new(100 << 20) else { return };
    let Some(browser) = Browser::start() else { return };
    let mut weir = Weir::new().on(&disk).start();
    verdict_at(&weir, &disk, 0.88);
    let refusal = verdict_at(&weir, &disk, 0.815);
    assert_eq!(
        refusal["message"],
        "The server has rejected writes because the data disk usage reached 81.50% (limit: 85.00%). \
         Free up space or scale the cluster. Writes stay locked until 80%: free 2 MiB more."
    );
    shows(&browser, &weir, "critical");
    browser.wait_for_text("#summary", "locked until 80%: free 2 MiB more");
    weir.cli(["status"]).says("locked until 80%: free 2 MiB more");
    verdict_at(&weir, &disk, 0.1);

    for _ in 0..8 {
        weir.post("/v1/commit", json!({"target": "kraft", "items": [{"records": 20_000}]})).ok();
    }
    let refusals = weir.status()["refusals"].take();
    assert_eq!(refusals[0]["count"], 8);
    weir.stop();
    weir.restart();
    assert_eq!(weir.status()["refusals"], refusals);
    browser.wait_for_text("#connection", "Live");
    browser.wait_for_text("#refusals", "20000 records");
}

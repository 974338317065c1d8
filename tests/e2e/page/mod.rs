//! The status page, in a real browser.

pub(crate) mod browser;
mod health;

use std::fs;

use serde_json::json;
use weir::policy::DecisionKind;

use self::browser::Browser;
use crate::proxy::{proxy_to, through};
use crate::support::znodes::Znodes;
use crate::support::zookeeper::Ensemble;
use crate::support::{Disk, Weir};

#[test]
fn the_page_follows_a_host_through_a_lock_and_an_outage() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let Some(browser) = Browser::start() else { return };
    let markup = "<img src=x onerror=alert(1)>";
    fs::create_dir(disk.outside().join(markup)).unwrap();
    disk.fill_to(0.5);
    let weir = Weir::new().seeing(&disk).args(["--data-dir"]).args([disk.path().join(markup)]);
    weir.write_policy("write.shadow.wasm", DecisionKind::Write.builtin());
    let mut weir = weir.start();

    browser.emulate("light", 1200);
    browser.open(&format!("http://{}/", weir.address()));
    browser.eval("window.neverReloaded = true");
    browser.wait_for_text("#connection", "Live");
    browser.wait_for_text("#summary", "disk: 58% of its limit");
    browser.wait_for_text(".card.ok", "8.0 MiB of 13.6 MiB");
    browser.wait_for_text(".card h3", markup);
    browser.wait_for_text("#policies", "agreed on");
    assert_eq!(browser.eval("document.querySelectorAll('main img').length"), 0);

    disk.fill_to(0.875);
    browser.wait_for_text(".summary.critical", "102% of its limit");
    browser.wait_for_text("#summary", "reached");
    assert_eq!(weir.verdict("client")["code"], 70);
    browser.wait_for_text("#refusals", "the data disk usage reached");
    weir.write_policy("backoff.wasm", b"not a module");
    let policy = weir.wait_for_policy("backoff", "the error", |it| it["last_error"].is_string());
    let error = policy["last_error"].as_str().unwrap();
    browser.wait_for_text("#policies", &error.replace('`', ""));
    browser.wait_for_text("#alerts code", "backoff.wasm");

    let height = |selector, attribute| {
        let node = format!("document.querySelector('.card .plot {selector}')");
        browser.eval(&format!("{node}.{attribute}")).as_f64().unwrap()
    };
    let limit = height("line.limit", "y1.baseVal.value");
    assert!(height(".curve", "points[0].y") > limit, "the history starts under the limit");
    assert!(height("circle", "cy.baseVal.value") < limit, "and ends over it");

    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.screenshot("light");
    browser.emulate("dark", 360);
    assert_ne!(background(), light);
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 360);
    browser.screenshot("dark-narrow");
    browser.emulate("dark", 1200);

    let requests = "performance.getEntriesByType('resource').map((r) => new URL(r.name).host)";
    assert_eq!(browser.eval(&format!("[...new Set({requests})]")), json!([weir.address()]));
    assert_eq!(browser.console(), json!([]));

    weir.stop();
    browser.wait_for_text("#unreachable", "The host is unreachable");
    browser.screenshot("unreachable");
    disk.free();
    weir.restart();
    browser.wait_for_text("#connection", "Live");
    browser.wait_for_text(".summary.warning", "disk: 0% of its limit");
    fs::remove_file(weir.policy_dir().join("backoff.wasm")).unwrap();
    browser.wait_for_text(".summary.ok", "no alerts");
    assert_eq!(browser.eval("document.getElementById('unreachable').checkVisibility()"), false);
    assert_eq!(browser.eval("window.neverReloaded"), true);

    // Not even Weir's own page may ask for a decision.
    let post = "fetch('v1/write', {method: 'POST', body: '{}'}).then((reply) => reply.status)";
    assert_eq!(browser.eval(post), 403);
}

#[test]
fn what_has_no_card_is_listed_and_the_unknown_is_not_shown_as_healthy() {
    let Some(browser) = Browser::start() else { return };
    let weir = Weir::new().args(["--data-dir", "missing"]).start();
    browser.open(&format!("http://{}/", weir.address()));
    browser.wait_for_text(".summary.unknown", "usage unknown");
    browser.wait_for_text("#alerts", "missing");
    browser.wait_for_text("#refusals", "Nothing has been refused");

    let targets = (0..12).map(|n| format!("weir.metadata.log{n}.max-records=100"));
    weir.cli(["config".to_owned(), "set".to_owned()].into_iter().chain(targets)).success();
    for n in 0..12 {
        weir.post("/v1/commit", json!({"target": format!("log{n}"), "items": [{"count": 81 + n}]}))
            .ok();
    }
    browser.wait_for_text(".summary.warning", "92% of its limit");
    browser.wait_for_text("#more-headroom", "81 of 100");
    assert_eq!(browser.eval("document.querySelectorAll('.card').length"), 9);
    assert_eq!(browser.console(), json!([]));
}

#[test]
fn what_an_observing_proxy_would_refuse_shows_on_the_page_and_in_the_terminal() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let Some(browser) = Browser::start() else { return };
    let weir = proxy_to(zookeeper.address()).set("weir.zookeeper.max-request", 4096);
    let weir = weir.set("weir.proxy.mode", "observe").start();
    Znodes::connect(&through(&weir)).put("/large", "\0".repeat(5000));

    browser.open(&format!("http://{}/", weir.address()));
    browser.wait_for_text("#proxy", "Observing. Routes: 1.");
    browser.wait_for_text("#proxy", "0 refused, 1 would be");
    browser.wait_for_text("#proxy td code", "/large");
    browser.wait_for_text(".card", "/large");
    browser.screenshot("proxy");
    weir.cli(["status"]).success().says("0 refused, 1 would be").says("the write to `/large`");
}

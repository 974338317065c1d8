//! How an agent's report is shown.

use std::fs;

use serde_json::{Value, json};

use crate::page::browser::Browser;
use crate::support::fluss::Fluss;
use crate::support::{Weir, repository};

/// The example of the API's description, as a tablet server would send it.
pub(crate) fn report() -> Value {
    let description = fs::read(repository().join("docs/openapi.json")).unwrap();
    let description: Value = serde_json::from_slice(&description).unwrap();
    let request = &description["paths"]["/v1/agents"]["post"]["requestBody"]["content"];
    let mut report = request["application/json"]["examples"]["coordinator"]["value"].clone();
    report["role"] = json!("<b>tablet</b>");
    report["stores_data"] = json!(true);
    report["hooks"]["kv-write"] = json!({"bound": false, "faults": 0, "error": "no such method"});
    report["classes"]["bulk"] = json!({
        "passed_writes": 1200, "passed_bytes": 3 << 20, "refused_writes": 7, "refused_bytes": 2048
    });
    report["of_a_later_agent"] = json!(1);
    report
}

#[test]
fn the_terminal_the_metrics_and_the_page_show_each_agent() {
    let Some(browser) = Browser::start() else { return };
    let weir = Weir::new().set("weir.page.file", "verdicts").start();
    browser.emulate("light", 1200);
    browser.open(&format!("http://{}/", weir.address()));
    browser.wait_for_text("#agents", "No agent has reported");

    weir.post("/v1/agents", report()).ok();
    weir.cli(["status"])
        .success()
        .says("fluss <b>tablet</b>  version 0.9.1-incubating, 1 of 2 hooks bound")
        .says("passed 1200 (3.0 MiB), refused 7 (2.0 KiB)")
        .says("the agent may not enforce this");
    let metric = |name: &str, labels: &str| {
        weir.metric(&format!(r#"weir_agent_{name}{{agent="fluss <b>tablet</b>"{labels}}}"#))
    };
    assert_eq!(metric("healthy", ""), Some(0.0));
    assert_eq!(metric("hook_bound", r#",hook="kv-write""#), Some(0.0));
    assert_eq!(metric("writes_total", r#",class="bulk",outcome="passed""#), Some(1200.0));
    assert_eq!(metric("write_bytes_total", r#",class="bulk",outcome="refused""#), Some(2048.0));

    browser.wait_for_text("#agents", "fluss <b>tablet</b> 0.9.1-incubating");
    browser.wait_for_text("#agents .critical", "kv-write is not bound");
    browser.wait_for_text("#agents", "bulk passed 1200 (3.0 MiB), refused 7 (2.0 KiB)");
    browser.wait_for_text("#summary", "the agent may not enforce this");
    browser.screenshot("agents");
    browser.emulate("dark", 360);
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 360);
}

#[test]
fn a_real_server_that_writes_elsewhere_than_its_file_seems_to_say_is_an_alert() {
    let Some(mut fluss) = Fluss::new(&[None], "") else { return };
    let host = &fluss.tablets[0].weir;
    let (data, unread) = (host.path("data"), host.path("policies"));
    fluss.tablets[0].configure(&format!("data.dirs: {}", unread.display()));
    fluss.tablets[0].weir.restart();
    fluss.tablets[0].launch();
    let report = fluss.tablets[0].wait_for_agent("its folders", |it| it["data_dirs"] != json!([]));
    // Fluss reads `data.dirs` from 1.0 on.
    if report["server_version"].as_str().unwrap().starts_with("0.9") {
        fluss.tablets[0].weir.wait_for_alert(&format!("writes to `{}`, which", data.display()));
    } else {
        assert_eq!(report["data_dirs"], json!([unread]));
    }
}

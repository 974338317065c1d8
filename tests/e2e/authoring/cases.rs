//! `weir policy export`, `check`, `eval` and `test`.

use std::fs;

use serde_json::json;
use weir::policy::DecisionKind;

use crate::guests::{Guest, SPIN};
use crate::support::{Weir, repository, sha256};

#[test]
fn every_built_in_policy_passes_its_cases_and_the_check() {
    let weir = Weir::new();
    for decision in DecisionKind::ALL.iter().map(|decision| decision.name()) {
        let cases = repository().join(format!("policies/{decision}/cases.json"));
        weir.cli(["policy", "test", cases.to_str().unwrap()]).success().says(" 0 failed");

        weir.cli(["policy", "export", decision, "exported.wasm"]).success();
        let bytes = fs::read(weir.path("exported.wasm")).unwrap();
        let report = weir.cli(["policy", "check", "exported.wasm", "--json"]).success().json();
        assert_eq!(
            ["decisions", "wit_version", "sha256", "bytes"].map(|field| report[field].clone()),
            [json!([decision]), json!("1.1.0"), json!(sha256(&bytes)), json!(bytes.len())]
        );
        let trial = &report["trials"][0];
        assert!(trial["fuel"].as_u64() > Some(0) && trial["memory_bytes"].as_u64() > Some(0));
    }
}

#[test]
fn check_refuses_what_a_host_would() {
    let weir = Weir::new();
    for (name, module, cause) in [
        ("a.wasm", Guest::delaying(1).deciding(SPIN).build(), "fuel"),
        ("b.wasm", Guest::throttling(0).build(), "throttles to 0"),
        ("c.wasm", wat::parse_str("(module)").unwrap(), "c.wasm"),
        ("write.wasm", Guest::delaying(1).build(), "decides `backoff`, not `write`"),
    ] {
        fs::write(weir.path(name), module).unwrap();
        weir.cli(["policy", "check", name]).fails_with(cause);
    }
    weir.cli(["policy", "check", "write.shadow.wasm"]).fails_with("No such file");
    weir.cli(["policy", "check", "backoff", "--set", "client.writer.retry-backoff=1h"])
        .fails_with("client.writer.retry-backoff");
    weir.cli(["policy", "export", "wirte", "x.wasm"]).exits(2).says("write");
}

#[test]
fn eval_answers_one_input_and_says_who_did() {
    let weir = Weir::new();
    fs::write(weir.path("defers.wasm"), Guest::new(DecisionKind::Backoff).build()).unwrap();
    let input = r#"{"cause": "pressure", "pressure": 0.5, "max_delay_ms": 3000}"#;
    fs::write(weir.path("input.json"), format!("\u{feff}{input}\r\n")).unwrap();
    for (module, input, deferred) in
        [("backoff", input, false), ("defers.wasm", "input.json", true)]
    {
        let answered = weir.cli(["policy", "eval", module, input, "--json"]).success().json();
        assert_eq!(answered["answer"], json!({"delay_ms": 750}));
        assert_eq!(answered["deferred"], deferred);
    }
    weir.cli(["policy", "eval", "backoff", r#"{"atempt": 1}"#])
        .fails_with("unknown field `atempt`");
    weir.cli(["policy", "eval", "backoff", "{"]).fails_with("not valid JSON");
}

#[test]
fn test_shows_how_each_case_failed() {
    let weir = Weir::new();
    fs::write(weir.path("m.wasm"), Guest::delaying(7).on_attempt_13("unreachable").build())
        .unwrap();
    let test = |file: serde_json::Value| {
        fs::write(weir.path("cases.json"), file.to_string()).unwrap();
        weir.cli(["policy", "test", "m.wasm", "cases.json"]).exits(1)
    };
    let with = |cases| json!({"version": 1, "decision": "backoff", "cases": cases});
    test(with(json!([
        {"name": "right", "expect": {"delay_ms": 7}},
        {"name": "wrong", "expect": {"delay_ms": 8}},
        {"name": "deferring", "expect": "defer"},
        {"name": "faulting", "input": {"attempt": 13}, "expect": {}},
        {"name": "refusing", "settings": {"weir.policy.backoff.x": 1}, "invalid": "too low"},
    ])))
    .says("FAIL wrong\n       answer.delay_ms: expected 8, got 7")
    .says(r#"expected defer, got {"delay_ms":7}"#)
    .says("FAIL faulting\n       the call failed")
    .says("expected a refusal with `too low`, but the settings pass")
    .says("1 passed, 4 failed");

    test(with(json!([]))).says("has no cases");
    test(with(json!([{"name": "idle"}]))).says("either `expect` or `invalid`");
    test(with(json!([{"name": "typo", "expected": {}}]))).says("unknown field `expected`");
    test(json!({"version": 2})).says("upgrade Weir");
}

//! What each language's runtime meets in the sandbox.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use weir::policy::DecisionKind;
use weir::settings::SCHEMA;
use weir_engine::call::Readings;
use weir_engine::policy::offline::{Evaluation, OfflineRunner, PolicyModule};

use super::{passes_its_cases, weir_policy};
use crate::support::{Language, Weir, repository, run, skip};

fn ask(runner: &OfflineRunner, name: &str, unix_ms: u64) -> Evaluation {
    let input = json!({"name": name, "unix_ms": unix_ms});
    runner.eval(&input.to_string(), Readings::default()).unwrap()
}

#[track_caller]
fn reason(runner: &OfflineRunner, name: &str, unix_ms: u64) -> String {
    let answered = ask(runner, name, unix_ms);
    assert_eq!(answered.fault, None, "{name}");
    answered.answer.unwrap()["reason"].as_str().unwrap().to_owned()
}

fn it_runs_sealed_and_explains_itself(language: Language) {
    let Some(project) = language.project("retention") else { return };
    let source = format!("retention.{}", language.extension());
    project.replace(&repository().join("tests/e2e/authoring/probes").join(&source));
    let Some(checked) = project.check_types() else { return };
    checked.success();
    project.build();
    let module = PolicyModule::read(&project.module(), &SCHEMA.defaults()).unwrap();
    let start = |settings: &[(&str, &str)]| {
        module
            .validate(DecisionKind::Retention, &SCHEMA.settings(settings.iter().copied()).unwrap())
    };
    let runner = start(&[]).unwrap();

    assert_eq!(reason(&runner, "clock", 1_790_000_000_123), "1790000000123");
    assert_eq!(reason(&runner, "outside", 0), "nothing");
    assert_eq!(reason(&runner, "recurse", 0), "900");
    assert_eq!(reason(&runner, "print", 0), "");

    let drawn = [1, 2, 1].map(|unix_ms| reason(&runner, "random", unix_ms));
    assert!(drawn[0] == drawn[2] && drawn[0] != drawn[1], "{drawn:?}");
    assert_eq!(reason(&start(&[]).unwrap(), "random", 2), drawn[1], "another instance differs");

    // That is far more than its memory, so it must collect its garbage as it goes.
    (0..3000).for_each(|_| assert_eq!(reason(&runner, "garbage", 0), "1"));

    let in_decide = ask(&runner, "throw", 0).fault.unwrap();
    let in_configure =
        start(&[("weir.policy.retention.stumble", "true")]).err().unwrap().to_string();
    for fault in [in_decide, in_configure] {
        assert!(
            ["unlucky", "stumble", &format!("{source}:")].iter().all(|it| fault.contains(it)),
            "{fault}"
        );
    }

    let long = json!({"entries": vec![json!({}); 200_000]}).to_string();
    let runner = start(&[(
        "weir.sandbox.max-memory",
        if language == Language::Go { "10mb" } else { "20mb" },
    )])
    .unwrap();
    let fault = runner.eval(&long, Readings::default()).unwrap().fault.unwrap();
    assert!(fault.contains("raise `weir.sandbox.max-memory`"), "{fault}");
    let fitting = fault.split("200000 elements, and ").nth(1).unwrap().trim_end_matches(" fit");
    let fitting = json!({"entries": vec![json!({}); fitting.parse().unwrap()]});
    assert_eq!(runner.eval(&fitting.to_string(), Readings::default()).unwrap().fault, None);
}

#[test]
fn javascript_runs_sealed_and_explains_itself() {
    it_runs_sealed_and_explains_itself(Language::Js);
}

#[test]
fn python_runs_sealed_and_explains_itself() {
    it_runs_sealed_and_explains_itself(Language::Python);
}

#[test]
fn go_runs_sealed_and_explains_itself() {
    it_runs_sealed_and_explains_itself(Language::Go);
}

#[test]
fn rust_builds_for_either_wasi_load_and_print_to_the_log() {
    let home = TempDir::new().unwrap();
    let dir = home.path().join("wasi");
    run(weir_policy().args(["new", "backoff"]).arg(&dir)).success();
    let probing = r#"
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
        let seen = std::env::vars().count() + std::env::args().count();
        let seen = std::collections::HashSet::from([seen]);
        if input.unix_ms > 0 {
            std::thread::sleep(std::time::Duration::from_secs(600));
            println!("on time: {}, seen: {seen:?}, file: {}", now == input.unix_ms.into(), std::fs::read("/etc/passwd").is_ok());
        }
        match input.cause {"#;
    let source = fs::read_to_string(dir.join("src/lib.rs")).unwrap();
    fs::write(dir.join("src/lib.rs"), source.replace("match input.cause {", probing)).unwrap();

    for target in ["wasm32-wasip1", "wasm32-wasip2"] {
        let libraries =
            run(Command::new("rustc").args(["--print", "target-libdir", "--target", target]));
        if !Path::new(libraries.stdout.trim()).is_dir() {
            return skip(format_args!("Rust has no `{target}` target"));
        }
        let mut cargo = Command::new("cargo");
        cargo.env("CARGO_TARGET_DIR", repository().join("policies/target"));
        run(cargo.args(["build", "--release", "--target", target]).current_dir(&dir)).success();
        let module =
            repository().join(format!("policies/target/{target}/release/policy_wasi.wasm"));
        passes_its_cases(&dir, &module);

        let weir = Weir::new().start();
        weir.serve("backoff", &fs::read(module).unwrap());
        let retry = json!({"bucket": "7/0", "error": "NETWORK_EXCEPTION", "attempt": 0});
        assert_eq!(weir.post("/v1/backoff", retry).ok()["delay_ms"], 250);
        weir.wait_for_log("policy says: on time: true, seen: {0}, file: false");
    }
}

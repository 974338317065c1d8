//! The templates in JavaScript, Python and Go, through each language's own tools.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use weir::policy::DecisionKind;
use weir::settings::SCHEMA;
use weir_engine::call::Readings;
use weir_engine::policy::offline::PolicyModule;

use super::{passes_its_cases, weir_policy};
use crate::support::{Language, run};

/// An input with the longest lists that a host gives, or for `admission` far more than it would.
fn longest_input(decision: DecisionKind) -> Value {
    let list = |length: usize, item: Value| vec![item; length];
    match decision {
        DecisionKind::Retention => {
            json!({"entries": list(200_000, json!({"id": 1, "bytes": 206}))})
        }
        DecisionKind::Metadata => {
            json!({"items": list(100_000, json!({"records": 1, "count": 1}))})
        }
        DecisionKind::Admission => json!({
            "servers": list(2000, json!({"id": "17", "rack": "a", "memory_bytes": 1})),
            "databases": list(100_000, json!({"name": "sales", "in_use": 1})),
        }),
        _ => json!({"volumes": list(256, json!({"device": "/dev/sda", "dirs": ["/data"]}))}),
    }
}

fn every_template_works(language: Language) {
    for &decision in DecisionKind::ALL {
        let Some(project) = language.project(decision.name()) else { return };
        project.build();
        passes_its_cases(&project.dir(), &project.module());
        if decision == DecisionKind::Backoff {
            continue;
        }
        let module = PolicyModule::read(&project.module(), &SCHEMA.defaults()).unwrap();
        let runner = module.validate(decision, &SCHEMA.defaults()).unwrap();
        let answered =
            runner.eval(&longest_input(decision).to_string(), Readings::default()).unwrap();
        println!("{language:?} {decision}: {} fuel, {:?}", answered.fuel, answered.fault);
        assert!(answered.fault.is_none_or(|fault| fault.ends_with(" fit")));
    }
}

#[test]
#[ignore = "it compiles QuickJS nine times: run `just languages`"]
fn every_javascript_template_passes_its_cases_and_takes_the_longest_input() {
    every_template_works(Language::Js);
}

#[test]
#[ignore = "it compiles the Go runtime nine times: run `just languages`"]
fn every_go_template_passes_its_cases_and_takes_the_longest_input() {
    every_template_works(Language::Go);
}

#[test]
#[ignore = "it compiles CPython nine times: run `just languages`"]
fn every_python_template_passes_its_cases_and_takes_the_longest_input() {
    every_template_works(Language::Python);
}

#[test]
fn every_template_has_types_that_its_checker_accepts_and_that_catch_a_misspelt_field() {
    for language in [Language::Js, Language::Python, Language::Go] {
        for decision in DecisionKind::ALL.iter().map(|decision| decision.name()) {
            let Some(project) = language.project(decision) else { return };
            let Some(checked) = project.check_types() else { return };
            checked.success();
            if decision == "backoff" {
                let source = project.dir().join(format!("backoff.{}", language.extension()));
                // The length must change: mypy trusts its cache for the same size and second.
                fs::write(&source, fs::read_to_string(&source).unwrap().replace("ause ", "asuee "))
                    .unwrap();
                let checked = project.check_types().unwrap();
                assert_ne!(checked.code, Some(0));
                checked.says("asuee");
            }
        }
    }
}

#[test]
fn a_missing_tool_a_broken_file_or_two_policies_are_named() {
    let home = TempDir::new().unwrap();
    for (language, fix) in [("js", "npm install"), ("python", "pip install"), ("go", "install Go")]
    {
        let dir = home.path().join(language);
        let without_tools =
            |args: &[&str]| run(weir_policy().env("PATH", "/nowhere").args(args).arg(&dir));
        without_tools(&["new", "write", "--lang", language]).success().says(fix);
        without_tools(&["build"]).fails_with(fix);
    }
    fs::write(home.path().join("js/backoff.py"), "").unwrap();
    run(weir_policy().arg("build").arg(home.path().join("js"))).fails_with("a folder of its own");

    for language in [Language::Js, Language::Python, Language::Go] {
        let Some(project) = language.project("write") else { return };
        let source = format!("write.{}", language.extension());
        fs::write(project.dir().join(&source), "broken (").unwrap();
        project.try_build().fails_with("does not build").says(&source);
    }
}

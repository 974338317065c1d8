//! `weir policy test`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use weir::policy::DecisionKind;
use weir::settings::SCHEMA;
use weir_base::format;
use weir_base::text::printable;
use weir_engine::call::{Readings, Writer};
use weir_engine::facts::FactValues;
use weir_engine::policy::offline::{Evaluation, OfflineError, PolicyModule};

use super::difference::{compact, differences};
use super::module;
use crate::arguments::text_of;
use crate::output::{Exit, Output, Style};

const VERSION: u32 = 1;

#[derive(Debug, clap::Args)]
#[command(allow_missing_positional = true)]
pub(super) struct Args {
    /// A .wasm file [default: the built-in policy]
    module: Option<PathBuf>,
    /// The file of cases
    cases: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    #[serde(rename = "version")]
    _version: u32,
    decision: DecisionKind,
    #[serde(default)]
    settings: Map<String, Value>,
    #[serde(default)]
    facts: FactValues,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// These two override the file's.
    #[serde(default)]
    settings: Map<String, Value>,
    #[serde(default)]
    facts: FactValues,
    writers: Option<Vec<Writer>>,
    input: Option<Box<RawValue>>,
    expect: Option<Value>,
    /// What the module must ask for besides its answer.
    requests: Option<Value>,
    /// Part of the message with which the settings are refused.
    invalid: Option<String>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    name: &'a str,
    /// Empty if it passed.
    problems: Vec<String>,
}

pub(super) fn run(args: &Args, out: Output) -> anyhow::Result<Exit> {
    let file = Cases::read(&args.cases)?;
    let module = match &args.module {
        Some(path) => module::load(path, Some(file.decision), &SCHEMA.defaults())?.0,
        None => PolicyModule::builtin(file.decision),
    };
    let mut warnings = BTreeSet::new();
    let outcomes = file.cases.iter().map(|case| Outcome {
        name: &case.name,
        problems: case.problems(file.ask(&module, case, &mut warnings)),
    });
    let outcomes: Vec<_> = outcomes.collect();
    warnings.iter().for_each(|warning| out.warn(warning));

    let passed = outcomes.iter().filter(|outcome| outcome.problems.is_empty()).count();
    let failed = outcomes.len() - passed;
    out.show(&json!({ "passed": passed, "failed": failed, "cases": outcomes }), |text| {
        for Outcome { name, problems } in &outcomes {
            let (style, mark) =
                if problems.is_empty() { (Style::Green, "ok  ") } else { (Style::Red, "FAIL") };
            writeln!(text, "{} {}", out.paint(style, mark), printable(name, 256))?;
            for line in problems.iter().flat_map(|problem| problem.lines()) {
                writeln!(text, "       {}", printable(line, 4096))?;
            }
        }
        let subject = if args.module.is_some() { "" } else { ", with the built-in policy" };
        writeln!(text, "{passed} passed, {failed} failed{subject}")
    })?;
    Ok(Exit::check(failed == 0))
}

impl Cases {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let (json, path) = (super::json::read(path)?, path.display());
        let file: Self = format::decode(&json, VERSION)
            .with_context(|| format!("`{path}` is not a file of cases that Weir can run"))?;
        ensure!(!file.cases.is_empty(), "`{path}` has no cases: add one");
        for Case { name, expect, invalid, .. } in &file.cases {
            let is_clear = expect.is_some() != invalid.is_some();
            ensure!(is_clear, "`{path}`: give the case `{name}` either `expect` or `invalid`");
        }
        Ok(file)
    }

    fn ask(
        &self,
        module: &PolicyModule,
        case: &Case,
        warnings: &mut BTreeSet<String>,
    ) -> Result<Evaluation, OfflineError> {
        let pairs = self.settings.iter().chain(&case.settings);
        let settings = SCHEMA.settings(pairs.map(|(k, v)| (k, text_of(v.clone()))))?;
        let runner = module.validate(self.decision, &settings)?;
        warnings.extend(settings.warnings().iter().chain(&runner.report.warnings).cloned());
        let facts = self.facts.clone().into_iter().chain(case.facts.clone()).collect();
        let given = Readings { facts, writers: case.writers.clone() };
        runner.eval(case.input.as_deref().map_or("{}", RawValue::get), given)
    }
}

impl Case {
    fn problems(&self, result: Result<Evaluation, OfflineError>) -> Vec<String> {
        let expected = self.expect.as_ref().unwrap_or(&Value::Null);
        let problem = match (&self.invalid, result) {
            (Some(text), Err(OfflineError::Settings(refusal))) => {
                if refusal.to_string().contains(text) {
                    return Vec::new();
                }
                format!("expected a refusal with `{text}`, got: {refusal}")
            }
            (_, Err(error)) => error.to_string(),
            (Some(text), Ok(_)) => {
                format!("expected a refusal with `{text}`, but the settings pass")
            }
            (None, Ok(Evaluation { fault: Some(fault), .. })) => {
                format!("the call failed: {fault}")
            }
            (None, Ok(Evaluation { answer, deferred, requests, .. })) => {
                let mut problems = answer_problems(expected, &answer.unwrap_or_default(), deferred);
                if let Some(expected) = &self.requests {
                    problems.extend(differences("requests", expected, &json!(requests)));
                }
                return problems;
            }
        };
        vec![problem]
    }
}

/// A deferred call is judged by the built-in's answer, since that is what a caller would get.
fn answer_problems(expected: &Value, answer: &Value, deferred: bool) -> Vec<String> {
    if expected == "defer" {
        let problem = (!deferred).then(|| format!("expected defer, got {}", compact(answer)));
        return Vec::from_iter(problem);
    }
    let mut problems = differences("answer", expected, answer);
    if deferred && !problems.is_empty() {
        problems.push("the module deferred, so that answer is the built-in policy's".to_owned());
    }
    problems
}

//! `weir policy eval`.

use std::fmt::Write;
use std::path::Path;

use anyhow::Context;
use serde_json::value::RawValue;
use weir_base::text::quoted;
use weir_engine::call::Readings;
use weir_engine::facts::Fact;

use super::difference::compact;
use super::json;
use super::module::{ModuleArgs, SettingsArgs};
use crate::arguments::parse_fact;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// A JSON object, a file with one, or - for standard input. Fields left out are zero or empty
    #[arg(default_value = "-")]
    input: String,
    /// Give a fact this value. All others are unknown
    #[arg(long = "fact", value_name = "NAME=VALUE", value_parser = parse_fact)]
    facts: Vec<(String, f64)>,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(super) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let settings = args.settings.read(out)?;
    let (module, decision) = args.module.load_one(&settings)?;
    let json = if args.input.trim_start().starts_with('{') {
        args.input.into_bytes()
    } else {
        json::read(Path::new(&args.input))?
    };
    let input: &RawValue = serde_json::from_slice(&json).context("the input is not valid JSON")?;

    let runner = module.validate(decision, &settings)?;
    runner.report.warnings.iter().for_each(|warning| out.warn(warning));
    let facts = args.facts.into_iter().map(|(name, value)| (name, Fact::Known(value))).collect();
    let evaluation = runner.eval(input.get(), Readings { facts, writers: None })?;
    for (name, _) in evaluation.read.facts.iter().filter(|(_, fact)| **fact == Fact::Unknown) {
        out.note(format_args!(
            "it read the fact {}, which is unknown: `--fact` gives it a value",
            quoted(name)
        ));
    }
    match &evaluation.fault {
        Some(fault) => out.note(format_args!("error: the call failed: {fault}")),
        None if evaluation.deferred => out.note("it defers, and the built-in policy answers:"),
        None => {}
    }
    out.show(&evaluation, |text| {
        evaluation.answer.iter().try_for_each(|answer| writeln!(text, "{}", compact(answer)))
    })?;
    Ok(Exit::check(evaluation.fault.is_none()))
}

//! `weir policy new`.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;
use weir::policy::DecisionKind;

use super::language::Language;
use super::module::decision_parser;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// What the policy decides
    #[arg(value_parser = decision_parser())]
    decision: DecisionKind,
    /// A folder that is new or empty
    dir: PathBuf,
    /// The language to write it in
    #[arg(long, value_enum, ignore_case = true, default_value = "rust")]
    lang: Language,
}

pub(super) fn run(Args { decision, dir, lang }: &Args, out: Output) -> anyhow::Result<Exit> {
    let shown = dir.display();
    let is_occupied = fs::read_dir(dir).is_ok_and(|mut entries| {
        entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git"))
    });
    ensure!(!is_occupied, "`{shown}` is not empty: choose a new folder");
    if let Some(missing) = lang.create(dir, *decision)? {
        out.note(format_args!("note: {missing}"));
    }

    let source = lang.source(*decision);
    out.show(
        &json!({ "decision": decision, "dir": shown.to_string(), "source": source }),
        |text| {
            writeln!(text, "wrote a `{decision}` policy to {shown}. Edit its {source}, and then:")?;
            writeln!(text, "  weir policy build {shown} --out {decision}.wasm")?;
            writeln!(
                text,
                "  weir policy test {decision}.wasm {}",
                dir.join("cases.json").display()
            )
        },
    )?;
    Ok(Exit::Success)
}

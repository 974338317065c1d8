//! `weir policy check`.

use std::fmt::Write;

use anyhow::Context;
use serde_json::json;
use weir_base::text::size;
use weir_engine::policy::offline::{PolicyModule, ValidationReport};

use super::module::{ModuleArgs, SettingsArgs};
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

pub(super) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let settings = args.settings.read(out)?;
    let (module, decisions) = args.module.load()?;
    let mut reports = Vec::new();
    for &decision in &decisions {
        let validated = module.validate(decision, &settings);
        let report =
            validated.with_context(|| format!("a host would refuse it for `{decision}`"))?.report;
        report.warnings.iter().for_each(|warning| out.warn(warning));
        reports.push(report);
    }

    let (sha256, bytes, wit) = (module.sha256(), module.bytes(), PolicyModule::WIT_VERSION);
    let summary = json!({
        "decisions": decisions, "wit_version": wit, "sha256": sha256, "bytes": bytes,
        "trials": reports,
    });
    out.show(&summary, |text| {
        writeln!(text, "WIT       weir:policy@{wit}")?;
        writeln!(text, "sha256    {sha256}")?;
        writeln!(text, "size      {}", size(bytes as u64))?;
        for report in &reports {
            let ValidationReport { decision, fuel, fuel_limit, .. } = report;
            writeln!(text, "decision  {decision}: {}", out.paint(Style::Green, "fit to serve"))?;
            writeln!(text, "  fuel    {fuel} of {fuel_limit} in its most expensive test call")?;
            let used = size(report.memory_bytes as u64);
            let limit = size(report.memory_limit as u64);
            writeln!(text, "  memory  {used} of {limit}")?;
        }
        Ok(())
    })?;
    Ok(Exit::Success)
}

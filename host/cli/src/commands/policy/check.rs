//! `weir policy check`.

use std::fmt::Write;

use anyhow::Context;
use serde_json::json;
use weir_base::text::size;
use weir_engine::policy::offline::ValidationReport;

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
    let (module, decisions) = args.module.load(&settings)?;
    let mut reports = Vec::new();
    for &decision in &decisions {
        let validated = module.validate(decision, &settings);
        let report =
            validated.with_context(|| format!("a host would refuse it for `{decision}`"))?.report;
        report.warnings.iter().for_each(|warning| out.warn(warning));
        if let Some(overrun) = &report.overrun {
            out.warn(format!("a host would count a call of `{decision}` as a fault: {overrun}"));
        }
        reports.push(report);
    }

    let (sha256, bytes, wit) =
        (module.sha256(), module.bytes(), module.wit_version().unwrap_or_default());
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
            let verdict = match report.overrun {
                None => out.paint(Style::Green, "fit to serve"),
                Some(_) => out.paint(Style::Yellow, "it loads, but its calls cost too much"),
            };
            writeln!(text, "decision  {decision}: {verdict}")?;
            writeln!(text, "  fuel    {fuel} of {fuel_limit} in its most expensive test call")?;
            let time = report.time_us as f64 / 1000.0;
            let limit = report.time_limit_us / 1000;
            writeln!(text, "  time    {time:.3} ms of {limit} ms in its slowest test call")?;
            let used = size(report.memory_bytes as u64);
            let limit = size(report.memory_limit as u64);
            writeln!(text, "  memory  {used} of {limit}")?;
        }
        Ok(())
    })?;
    Ok(Exit::Success)
}

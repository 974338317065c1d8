//! `weir policy replay`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use weir_base::text::printable;
use weir_engine::policy::replay::{Difference, Replay, ReplayReport};

use super::difference::compact;
use super::module::{ModuleArgs, SettingsArgs};
use crate::endpoint;
use crate::output::{Exit, Output, Style, UsageError};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Each decision is replayed with the settings that it was made with, and any \
    --set on top. A --config file replaces them.\nIt exits 1 if any comes out differently."
)]
pub(super) struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// A decision log, or the state folder that holds one [default: ~/.local/state/weir]
    #[arg(env = "WEIR_STATE_DIR")]
    log: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
    /// How many differences to list. All are counted
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
}

pub(super) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let given = args.settings.read(out)?;
    let (module, decision) = args.module.load_one(&given)?;
    let for_policy = Vec::from_iter(given.policy_pairs(decision.name()));
    let is_given = |key: &String| for_policy.iter().any(|(given, _)| given == key);
    let sets = args.settings.sets;
    if let Some((key, _)) = sets.iter().find(|(key, value)| !value.is_empty() && !is_given(key)) {
        bail!(UsageError(format!(
            "the `{decision}` policy is not given `{key}`. Limits are part of the logged input: to \
             try another limit, pass a changed input to `weir policy eval`"
        )));
    }
    let replaces_settings = args.settings.config.is_some();
    let log = args.log.unwrap_or_else(endpoint::likely_state_dir);
    let replay = Replay {
        schema: given.schema(),
        module: &module,
        decision,
        settings: if replaces_settings { &for_policy } else { &sets },
        replaces_settings,
        max_listed: args.limit,
    };
    let report = replay.run(&log)?;

    let ReplayReport { replayed, different, faults, unreadable, differences, .. } = &report;
    report.warnings.iter().for_each(|warning| out.warn(warning));
    if *faults > 0 {
        out.warn(format_args!("the module faulted on {faults} of {replayed} inputs"));
    }
    if !report.unlogged.is_empty() {
        let names = Vec::from_iter(report.unlogged.iter().map(String::as_str)).join("`, `");
        out.warn(format_args!(
            "the module read what the logged policy did not, which was replayed as unknown: \
             `{names}`. A shadow sees the live values"
        ));
    }
    if *unreadable > 0 {
        out.warn(format_args!("lines that are not log entries were skipped: {unreadable}"));
    }
    ensure!(*replayed > 0, "`{}` has no `{decision}` decisions to replay", log.display());
    out.show(&report, |text| {
        for Difference { file, line, at, input, read, logged, replayed, fault } in differences {
            let place = format!("{}:{line} at {at:.0}", printable(file, 512));
            let replayed = match fault {
                Some(fault) => format!("a fault: {}", printable(fault, 2048)),
                None => compact(replayed),
            };
            writeln!(text, "{}", out.paint(Style::Bold, place))?;
            writeln!(text, "  input     {}", compact(input))?;
            if read.as_object().is_some_and(|read| !read.is_empty()) {
                writeln!(text, "  read      {}", compact(read))?;
            }
            writeln!(text, "  logged    {}", compact(logged))?;
            writeln!(text, "  replayed  {replayed}")?;
        }
        let cut = if *different > differences.len() as u64 { " (--limit lists more)" } else { "" };
        writeln!(text, "{different} of {replayed} `{decision}` decisions differ{cut}")
    })?;
    Ok(Exit::check(*different == 0))
}

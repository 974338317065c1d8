//! `weir flink drop-state`.

use std::fmt::{self, Write};

use serde::Serialize;
use weir_base::text::{printable, size};
use weir_flink::format::{Operator, State, locate};
use weir_flink::repair::{Plan, Request};
use weir_storage::Location;

use super::restore::{Restore, Target};
use crate::arguments::location;
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A `_metadata` file, a checkpoint or savepoint folder, or a job's folder for its latest: a
    /// path or a URL. It is never changed
    #[arg(value_name = "SRC", value_parser = location())]
    source: Location,
    /// A new folder for the copy: a path or a URL
    #[arg(value_name = "DST", value_parser = location())]
    destination: Location,
    /// An operator's uid, name or id; may be repeated
    #[arg(long, value_name = "OPERATOR", required = true)]
    operator: Vec<String>,
    /// A list or broadcast state of it; may be repeated [default: all its state, keyed too]
    #[arg(long, value_name = "STATE")]
    state: Vec<String>,
    /// Copy no file that a checkpoint names by URL, and go on using the source's
    #[arg(long)]
    share_files: bool,
    /// Write; without it nothing is changed
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Debug, Serialize)]
struct Repair<'a> {
    source: &'a Location,
    destination: &'a Location,
    /// Whether the copy was written, and read back.
    applied: bool,
    dropped: Vec<Dropped<'a>>,
    /// The size of `_metadata`.
    bytes: u64,
    bytes_after: u64,
    copied_files: usize,
    copied_bytes: u64,
    shared_handles: u64,
    restore: Restore<'a>,
    restore_after: Restore<'a>,
    warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
struct Dropped<'a> {
    operator_id: &'a str,
    operator: &'a str,
    /// `None` for the whole operator.
    state: Option<&'a str>,
    elements: u64,
    /// In `_metadata`.
    bytes: u64,
    /// In other files.
    referenced_bytes: u64,
}

pub(super) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let Args { destination, target, .. } = &args;
    let settings = target.settings(out)?;
    let source = locate::latest(&args.source)?.location;
    let cluster = target.cluster(&settings, &source, out)?;
    let plan = Plan::new(Request {
        source: source.clone(),
        destination: destination.clone(),
        operators: args.operator.clone(),
        states: args.state.clone(),
        share_files: args.share_files,
    })?;
    let repair = Repair {
        source: &source,
        destination,
        applied: args.apply,
        dropped: plan.dropped().flat_map(|(operator, states)| dropped(operator, &states)).collect(),
        bytes: plan.before.bytes,
        bytes_after: plan.after.bytes,
        copied_files: plan.copied_files(),
        copied_bytes: plan.copied_bytes(),
        shared_handles: plan.shared_handles(),
        restore: target.restore(&plan.before, &cluster)?,
        restore_after: target.restore(&plan.after, &cluster)?,
        warnings: warnings(&plan),
    };
    if args.apply {
        plan.apply()?;
    }
    out.show(&repair, |text| describe(text, &repair, out))?;
    repair.warnings.iter().for_each(|warning| out.warn(warning));
    Ok(Exit::Success)
}

fn dropped<'a>(operator: &'a Operator, states: &[&'a State]) -> Vec<Dropped<'a>> {
    let whole = Dropped {
        operator_id: &operator.id,
        operator: operator.label(),
        state: None,
        elements: operator.states.iter().map(|state| state.elements).sum(),
        bytes: operator.bytes,
        referenced_bytes: operator.total().referenced_bytes,
    };
    let named = states.iter().map(|state| Dropped {
        state: Some(&state.name),
        elements: state.elements,
        bytes: state.share.bytes,
        referenced_bytes: state.share.referenced_bytes,
        ..whole
    });
    if states.is_empty() { vec![whole] } else { named.collect() }
}

fn warnings(plan: &Plan) -> Vec<String> {
    let mut warnings = Vec::new();
    for (operator, states) in plan.dropped() {
        let name = printable(operator.label(), 80);
        if operator.coordinator.bytes > 0 {
            warnings.push(match states.is_empty() {
                true => {
                    format!("`{name}` has a coordinator: a source then starts from the beginning")
                }
                false => format!(
                    "`{name}` has a coordinator, which keeps its state: a source does not hand out \
                     again the splits that its readers lose"
                ),
            });
        }
        if states.is_empty() && operator.keyed.bytes > 0 {
            warnings
                .push(format!("the keyed state of `{name}` goes too: to keep it, give `--state`"));
        }
    }
    if plan.shared_handles() > 0 {
        let warning = "the copy uses the source's files: keep those until the restored job has \
            completed a checkpoint, and do not restore in CLAIM mode, which would delete them";
        warnings.push(warning.to_owned());
    }
    if plan.has_urls() {
        let warning = "like any checkpoint, the copy names its files by their full path: do not \
            move it, and have Flink see it under that path";
        warnings.push(warning.to_owned());
    }
    warnings
}

fn describe(text: &mut String, repair: &Repair, out: Output) -> fmt::Result {
    let outcome = match repair.applied {
        true => out.paint(Style::Green, "written, and read back"),
        false => out.paint(Style::Yellow, "would be written"),
    };
    writeln!(text, "{}: {outcome}", out.paint(Style::Bold, repair.destination))?;
    let mut row = |label: &str, value: &str| writeln!(text, "  {label:<10} {value}");
    row("from", &repair.source.to_string())?;
    for dropped in &repair.dropped {
        let what =
            dropped.state.map_or("all state".into(), |it| format!("`{}`", printable(it, 80)));
        let Dropped { operator, elements, bytes, referenced_bytes, .. } = *dropped;
        let (operator, in_files) = (printable(operator, 80), size(referenced_bytes));
        let sizes =
            format!("{elements} elements, {} in _metadata, {in_files} in files", size(bytes));
        row("drops", &format!("{what} of `{operator}`: {sizes}"))?;
    }
    row("_metadata", &format!("{} to {}", size(repair.bytes), size(repair.bytes_after)))?;
    row("copies", &format!("{} state files, {}", repair.copied_files, size(repair.copied_bytes)))?;
    writeln!(text)?;
    repair.restore.describe(text, "The source", out)?;
    repair.restore_after.describe(text, "The copy", out)?;
    if !repair.applied {
        writeln!(text, "\nNothing was written. To write the copy, add `--apply`.")?;
    }
    Ok(())
}

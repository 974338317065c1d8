//! `weir history`.

use std::fmt::{self, Write};

use weir::audit::{AuditEntry, ValueChange};
use weir::settings::Layer;
use weir_base::text::printable;

use crate::client::HostArgs;
use crate::http::Changes;
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Every host has the shared settings and the rollouts, and its own of the rest."
)]
pub(crate) struct Args {
    /// Only the changes of a key or a decision that contains this text
    filter: Option<String>,
    /// Only one kind of change
    #[arg(long, value_parser = ["setting", "policy", "lock", "rollout"])]
    kind: Option<String>,
    /// List all that the host has, not only the latest 20
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    host: HostArgs,
}

pub(crate) fn run(args: &Args, out: Output) -> anyhow::Result<Exit> {
    let mut changes: Changes = args.host.client()?.get("/v1/changes")?;
    let filter = args.filter.as_deref().unwrap_or_default();
    changes.entries.retain_mut(|entry| {
        entry.changes.retain(|change| change.subject.contains(filter));
        !entry.changes.is_empty() && args.kind.as_ref().is_none_or(|kind| kind == entry.kind.name())
    });
    let shown = if args.all { usize::MAX } else { 20 };
    out.show(&changes, |text| {
        changes.entries.iter().take(shown).try_for_each(|entry| describe(text, entry, out))?;
        match changes.entries.len() {
            0 => writeln!(text, "no such change is recorded"),
            count if count > shown => {
                writeln!(text, "and {} more, which `--all` lists", count - shown)
            }
            _ => Ok(()),
        }
    })?;
    Ok(Exit::Success)
}

fn describe(text: &mut String, entry: &AuditEntry, out: Output) -> fmt::Result {
    let what = match entry.layer {
        Some(Layer::Shared) => "shared setting",
        Some(Layer::Local) => "local setting",
        _ => entry.kind.name(),
    };
    let what = out.paint(Style::Bold, what);
    let rollback = if entry.is_rollback { " rolled back" } else { "" };
    let reason = entry.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let author = printable(&format!("{}{reason}", entry.by), 2048);
    writeln!(text, "{:.0}  {what}{rollback}, by {author}", entry.at)?;
    entry
        .changes
        .iter()
        .try_for_each(|change| writeln!(text, "    {}", describe_change(change)))?;
    if entry.omitted > 0 {
        writeln!(text, "    and {} more keys", entry.omitted)?;
    }
    Ok(())
}

pub(super) fn describe_change(change: &ValueChange) -> String {
    let [old, new] = [&change.old, &change.new].map(|it| it.as_deref().unwrap_or("(none)"));
    printable(&format!("{}: {old} -> {new}", change.subject), 2048)
}

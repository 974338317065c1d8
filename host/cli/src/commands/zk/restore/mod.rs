//! `weir zk restore`.

mod candidate;
mod offsets;
mod plan;

use std::fmt::{self, Write};

use weir_fluss::laketable::archive::{Selection, table_folder};
use weir_fluss::names;
use weir_storage::Location;
use weir_zookeeper::keys::FLUSS_ROOT;
use weir_zookeeper::scan::WARN_RATIO;

use self::plan::RestoreReport;
use super::table::TableArg;
use super::{Source, fullness, shown, with_connection};
use crate::arguments::location;
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// An archive file, a table's folder of them, or with --table the whole archive; a path or URL
    #[arg(value_parser = location())]
    archive: Location,
    /// The table's id, or its name as DATABASE.TABLE
    #[arg(long, value_name = "TABLE")]
    table: Option<TableArg>,
    /// Fluss's zookeeper.path.root, for --table [default: /fluss]
    #[arg(long, value_name = "PATH", requires = "table")]
    root: Option<String>,
    /// Restore only this snapshot and those that came after it
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    from: Option<i64>,
    /// Restore only as many of the newest as leave room for the next commit
    #[arg(long)]
    fit: bool,
    /// Also restore entries whose offsets files cannot be checked from here
    #[arg(long)]
    unverified: bool,
    /// Accept the archives of an earlier znode of this path, as after a copy to a new ensemble
    #[arg(long)]
    recreated: bool,
    /// Write; without it nothing is changed
    #[arg(long)]
    apply: bool,
}

pub(super) fn run(args: Args, source: Source, out: Output) -> anyhow::Result<Exit> {
    let report = if let Some(table) = &args.table {
        let source = source.flag(FLUSS_ROOT.name(), args.root.as_deref());
        with_connection(source.sources(), out, async |command| {
            let (id, root) =
                (table.id(&command.session).await?, &command.session.options().fluss_root);
            command.restore(&Selection::open(&table_folder(&args.archive, root, id))?, &args).await
        })?
    } else {
        let selection = Selection::open(&args.archive)?;
        // Weir's default root, where the keepers are found, follows from Fluss's.
        let source = source.flag(FLUSS_ROOT.name(), Some(selection.fluss_root()));
        with_connection(source.sources(), out, async |it| it.restore(&selection, &args).await)?
    };

    out.show(&report, |text| describe(text, &report, out))?;
    for refusal in &report.refusals {
        out.note(format_args!("error: {refusal}"));
    }
    let is_near_limit = report.bytes_after as f64 > WARN_RATIO * report.budget_bytes as f64;
    if is_near_limit && report.restored > 0 && report.refusals.is_empty() {
        out.warn(if report.has_room {
            "this leaves the node near its limit, and no keeper is going to trim it"
        } else {
            "this leaves no room for the next commit: keep tiering stopped until the node is \
             trimmed"
        });
    }
    Ok(Exit::check(report.refusals.is_empty()))
}

fn describe(text: &mut String, report: &RestoreReport, out: Output) -> fmt::Result {
    let RestoreReport { restored, present, missing, budget_bytes, .. } = *report;
    let is_refused = !report.refusals.is_empty();
    let outcome = match restored {
        0 => "nothing to restore".to_owned(),
        _ if report.applied => out.paint(Style::Green, format!("restored {restored} entries")),
        _ if is_refused => out.paint(Style::Red, format!("cannot restore {restored} entries")),
        _ => out.paint(Style::Yellow, format!("would restore {restored} entries")),
    };
    let title = format!("{}{}", shown(&report.path), names::suffix(report.name.as_ref()));
    writeln!(text, "{}: {outcome}", out.paint(Style::Bold, title))?;
    let mut row = |label: &str, value: &str| writeln!(text, "  {label:<10} {value}");
    row("before", &fullness(report.bytes, budget_bytes))?;
    row("after", &fullness(report.bytes_after, budget_bytes))?;
    if let Some(first) = report.first_id.as_ref().filter(|_| report.left_out > 0) {
        row("from", &format!("snapshot {first}"))?;
    }
    if report.left_out > 0 {
        row("leaves", &format!("{} older entries in the archive", report.left_out))?;
    }
    if present > 0 {
        row("skips", &format!("{present} entries that are in the node"))?;
    }
    if report.foreign_archives > 0 {
        row("skips", &format!("{} archives of another znode", report.foreign_archives))?;
    }
    if missing > 0 {
        row("skips", &format!("{missing} entries whose offsets files are gone, such as:"))?;
        report.missing_files.iter().try_for_each(|file| row("", &shown(file)))?;
    }
    if restored > 0 && !report.applied && !is_refused {
        writeln!(text, "Nothing was written. To restore, add `--apply`.")?;
    }
    Ok(())
}

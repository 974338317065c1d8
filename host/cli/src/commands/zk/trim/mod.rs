//! `weir zk trim`.

mod floor;
mod plan;

use std::fmt::{self, Write};

use serde_json::json;
use weir::settings::SCHEMA;
use weir_fluss::keys::{ARCHIVE_DIR, WAREHOUSE, floor_key};
use weir_fluss::names;
use weir_zookeeper::keys::FLUSS_ROOT;

use self::plan::{Run, TrimOutcome, TrimReport};
use super::table::TableArg;
use super::{Source, fullness, shown, with_connection};
use crate::output::{Exit, Output, Style, UsageError};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The table's id, or its name as DATABASE.TABLE; by default every table
    #[arg(long, value_name = "TABLE")]
    table: Option<TableArg>,
    /// Keep every snapshot with this id or a higher one: give the earliest that the lake retains
    #[arg(long, value_name = "ID", requires = "table", allow_negative_numbers = true)]
    keep_from: Option<i64>,
    /// Fluss's zookeeper.path.root [default: /fluss]
    #[arg(long, value_name = "PATH")]
    root: Option<String>,
    /// Where the dropped entries go: a folder or URL that outlives this machine
    #[arg(long, value_name = "DIR")]
    archive_dir: Option<String>,
    /// Paimon's warehouse, to drop first what the lake has expired [default: Fluss's]
    #[arg(long, value_name = "DIR")]
    warehouse: Option<String>,
    /// Archive and write; without it nothing is changed
    #[arg(long)]
    apply: bool,
}

const CAVEAT: &str = "Dropping entries that the lake still retains can pause readable progress \
    until a bucket flushes again. To keep those, give `--table`, and the lake's earliest \
    snapshot id as `--keep-from`.";

pub(super) fn run(args: Args, source: Source, out: Output) -> anyhow::Result<Exit> {
    let mut sources = source
        .flag(FLUSS_ROOT.name(), args.root.as_deref())
        .flag(ARCHIVE_DIR.name(), args.archive_dir.as_deref())
        .flag(WAREHOUSE.name(), args.warehouse.as_deref())
        .sources();
    let settings = sources.read(&SCHEMA)?;
    let archive_dir = settings.get(&ARCHIVE_DIR).filter(|_| args.apply);
    if args.apply && archive_dir.is_none() {
        let fix = "`--apply` needs `--archive-dir DIR`, or `weir.retention.archive-dir`";
        return Err(UsageError(fix.to_owned()).into());
    }
    let reports = with_connection(sources, out, async |command| {
        let mut table = None;
        if let Some(named) = &args.table {
            table = Some(named.id(&command.session).await?);
        }
        if let Some((table, floor)) = table.zip(args.keep_from) {
            command.set(floor_key(table), floor.to_string())?;
        }
        command.trim(table, archive_dir.as_ref(), out).await
    })?;

    let any = |outcome| reports.iter().any(|report| report.outcome == outcome);
    let (planned, applied) = (any(TrimOutcome::WouldTrim), any(TrimOutcome::Trimmed));
    let caveat = ((planned || applied) && reports.iter().any(TrimReport::may_drop_retained))
        .then_some(CAVEAT);
    out.show(&json!({ "applied": applied, "tables": reports, "warning": caveat }), |text| {
        let is_quiet = |report: &&TrimReport| {
            report.outcome == TrimOutcome::NothingToDrop && report.has_room && args.table.is_none()
        };
        for report in reports.iter().filter(|report| !is_quiet(report)) {
            describe(text, report, out)?;
        }
        if args.table.is_none() {
            let (quiet, all) = (reports.iter().filter(is_quiet).count(), reports.len());
            writeln!(text, "Lake tables with room and nothing to drop: {quiet} of {all}.")?;
        }
        if let Some(caveat) = caveat {
            writeln!(text, "{caveat}")?;
        }
        if planned {
            writeln!(text, "Nothing was written. To trim, add `--apply --archive-dir DIR`.")?;
        }
        Ok(())
    })?;
    Ok(Exit::check(!any(TrimOutcome::Failed) && reports.iter().all(|report| report.has_room)))
}

fn describe(text: &mut String, report: &TrimReport, out: Output) -> fmt::Result {
    let TrimReport { table, entries, dropped, budget_bytes, .. } = *report;
    let outcome = match report.outcome {
        TrimOutcome::NothingToDrop => "nothing to drop".to_owned(),
        TrimOutcome::LeftAlone => "not trimmed".to_owned(),
        TrimOutcome::WouldTrim => out.paint(Style::Yellow, format!("would drop {dropped} entries")),
        TrimOutcome::Trimmed => out.paint(Style::Green, format!("dropped {dropped} entries")),
        TrimOutcome::Failed => out.paint(Style::Red, "failed"),
    };
    let title = format!("Table {table}{}", names::suffix(report.name.as_ref()));
    writeln!(text, "{}: {outcome}", out.paint(Style::Bold, title))?;
    let mut row = |label: &str, value: &str| writeln!(text, "  {label:<10} {value}");
    row("znode", &shown(&report.path))?;
    row("reason", &report.message)?;
    if entries > 0 {
        let floor =
            report.keep_from.as_ref().map(|id| format!("keeps every snapshot from {id} on"));
        let lake = report.lake_earliest_snapshot_id.as_ref();
        let no_floor = lake.map_or("none: the lake may still retain what is dropped", |_| "none");
        row("floor", floor.as_deref().unwrap_or(no_floor))?;
        if let Some(id) = lake {
            let dropped = report.dropped_retained;
            row(
                "lake",
                &format!("retains the snapshots from {id} on, of which {dropped} are dropped"),
            )?;
        } else if let Some(why) = &report.lake_error {
            row("lake", &format!("not known: {why}"))?;
        }
        row("before", &format!("{entries} entries, {}", fullness(report.bytes, budget_bytes)))?;
    }
    if dropped > 0 && report.outcome != TrimOutcome::Failed {
        let left = entries - dropped;
        row("after", &format!("{left} entries, {}", fullness(report.bytes_after, budget_bytes)))?;
        row("drops", &snapshots(&report.dropped_runs))?;
        row("protects", &snapshots(&report.protected))?;
        if report.commits_since_readable > 0 {
            let commits = report.commits_since_readable;
            row("behind", &format!("{commits} commits without a newer readable snapshot"))?;
        }
    }
    for file in &report.archives {
        row("archive", &file.to_string())?;
    }
    if !report.has_room && entries > 0 {
        row("warning", "the next commit would not fit")?;
    }
    writeln!(text)
}

/// Such as `snapshots 2, 6 to 5094`.
fn snapshots(runs: &[Run]) -> String {
    const SHOWN: usize = 8;
    let name = |Run { count, first_id, last_id, .. }: &Run| match count {
        1 => first_id.clone(),
        2 => format!("{first_id}, {last_id}"),
        _ => format!("{first_id} to {last_id}"),
    };
    let named = runs.iter().take(SHOWN).map(name).collect::<Vec<_>>().join(", ");
    match runs.iter().skip(SHOWN).map(|run| run.count).sum::<usize>() {
        0 => format!("snapshots {named}"),
        more => format!("snapshots {named}, and {more} more"),
    }
}

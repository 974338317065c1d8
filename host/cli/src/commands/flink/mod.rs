//! `weir flink`.

mod advice;
mod describe;
mod growth;

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;
use weir::settings::SCHEMA;
use weir_base::settings::Sources;
use weir_base::settings::kind::{Kind, Positive, Size};
use weir_flink::format::{self, Report, locate};
use weir_flink::keys::FRAME_SIZE;

use self::advice::Advice;
use self::describe::Description;
use self::growth::Growth;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Show what takes up space in a checkpoint's `_metadata`, and whether it will restore
    Inspect(Inspect),
}

#[derive(Debug, clap::Args)]
pub(crate) struct Inspect {
    /// A `_metadata` file, a checkpoint or savepoint folder, or a job's folder for its latest
    path: PathBuf,
    /// A later checkpoint: show that one, and what grew since PATH
    later: Option<PathBuf>,
    /// Flink's RPC frame size, `pekko.framesize` [default: 10mb]
    #[arg(long, value_name = "SIZE", value_parser = <Positive<Size>>::read)]
    frame_size: Option<u64>,
    /// A settings file to take `weir.flink.frame-size` from
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// How many rows each table shows. JSON output always has all rows
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Exit with 1 if a subtask's restore data is over the frame size
    #[arg(long)]
    check: bool,
}

#[derive(Debug, Serialize)]
struct Inspection<'a> {
    path: String,
    #[serde(flatten)]
    report: &'a Report,
    inline_bytes: u64,
    referenced_bytes: u64,
    restore: Restore<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    growth: Option<Growth<'a>>,
    advice: Vec<Advice<'a>>,
}

/// The subtask that receives the most.
#[derive(Debug, Serialize)]
struct Restore<'a> {
    operator_id: Option<&'a str>,
    bytes: u64,
    frame_size_bytes: u64,
    fits: bool,
}

pub(crate) fn run(command: Command, out: Output) -> anyhow::Result<Exit> {
    let Command::Inspect(args) = command;
    let settings = Sources::new(args.config, Vec::new()).read(&SCHEMA)?;
    let frame_size_bytes = args.frame_size.unwrap_or(settings.get(&FRAME_SIZE));
    let mut first = read(&args.path)?;
    let mut later = args.later.as_deref().map(read).transpose()?;
    if let Some(later) = &mut later
        && later.1.checkpoint_id < first.1.checkpoint_id
    {
        // A shell puts `chk-10` before `chk-9`, and the wrong order would hide the growth.
        if locate::are_of_one_job(&first.0, &later.0) {
            std::mem::swap(&mut first, later);
        } else {
            out.warn(
                "the second path has the lower checkpoint id: if it is the earlier \
                checkpoint, give it first",
            );
        }
    }
    let (path, report) = later.as_ref().unwrap_or(&first);
    let growth = later.as_ref().map(|_| Growth::between(&first.1, report));

    let largest = report.largest_restore();
    let bytes = largest.map_or(0, |operator| operator.restore_bytes);
    let operator_id = largest.map(|operator| operator.id.as_str());
    let total = report.total();
    let inspection = Inspection {
        path: path.to_string_lossy().into_owned(),
        report,
        inline_bytes: total.inline_bytes,
        referenced_bytes: total.referenced_bytes,
        restore: Restore { operator_id, bytes, frame_size_bytes, fits: bytes <= frame_size_bytes },
        advice: advice::advise(report, growth.as_ref(), frame_size_bytes),
        growth,
    };
    out.show(&inspection, |text| {
        Description { inspection: &inspection, out, top: args.top }.write(text)
    })?;
    Ok(Exit::check(inspection.restore.fits || !args.check))
}

fn read(path: &Path) -> anyhow::Result<(PathBuf, Report)> {
    let file = locate::latest(path)?;
    let report =
        format::read(&file).with_context(|| format!("`{}`", weir_base::text::path(&file)))?;
    Ok((file, report))
}

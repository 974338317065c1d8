//! `weir flink inspect`.

mod advice;
mod describe;
mod growth;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{io, thread};

use anyhow::{Context, bail};
use serde::Serialize;
use weir_base::clock;
use weir_base::settings::Settings;
use weir_engine::decision::metadata::{Metadata, Verdict};
use weir_engine::keys::POLICY_DIR;
use weir_engine::policy::Policy;
use weir_flink::format::{self, Report, locate};
use weir_flink::watcher::{self, Inspected};
use weir_storage::{Entry, Location};

use self::advice::Advice;
use self::describe::Description;
use self::growth::Growth;
use super::restore::{Restore, Target};
use crate::arguments::location;
use crate::commands::load_policy;
use crate::output::{Exit, Output, UsageError};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A `_metadata` file, a checkpoint or savepoint folder, or a job's folder for its latest: a
    /// path, a URL, or `-` for standard input
    #[arg(value_parser = location())]
    path: Location,
    /// Later snapshots: show the last, and judge it by how it grew
    #[arg(value_parser = location())]
    later: Vec<Location>,
    /// How many rows each table shows. JSON output always has all rows
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
    /// Exit with 1 unless it is sure to fit the frame size and the policy does not reject it
    #[arg(long)]
    check: bool,
    /// The folder with metadata.wasm; without one the built-in policy decides
    #[arg(long, value_name = "DIR")]
    policy_dir: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

#[derive(Debug, Serialize)]
struct Inspection<'a> {
    path: &'a Location,
    #[serde(flatten)]
    report: &'a Report,
    inline_bytes: u64,
    referenced_bytes: u64,
    restore: Restore<'a>,
    /// The policy's.
    verdict: &'static str,
    message: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    growth: Option<Growth<'a>>,
    advice: Vec<Advice<'a>>,
}

pub(super) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let settings = Arc::new(args.target.settings(out)?);
    let paths = Vec::from_iter([&args.path].into_iter().chain(&args.later));
    if paths.iter().filter(|path| is_stdin(path)).count() > 1 {
        bail!(UsageError("standard input can be read only once: give `-` once".into()));
    }
    // Compiling the policy takes about as long as reading a large file.
    let (history, policy) = thread::scope(|scope| {
        let loading = thread::Builder::new().spawn_scoped(scope, || policy(&args, &settings))?;
        let history = paths.into_iter().map(read).collect::<anyhow::Result<Vec<_>>>();
        let policy = loading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        anyhow::Ok((history?, policy?))
    })?;
    let history = in_order(history, out);
    let (Inspected { file, report }, earlier) = history.split_last().context("no path")?;

    let cluster = args.target.cluster(&settings, &file.location, out)?;
    let restore = args.target.restore(report, &cluster)?;
    let verdict = watcher::judge(&history, args.target.parallelism, &cluster, policy);
    let verdict = verdict.unwrap_or(Verdict::Allow);
    let total = report.total();
    let inspection = Inspection {
        path: &file.location,
        report,
        inline_bytes: total.inline_bytes,
        referenced_bytes: total.referenced_bytes,
        verdict: verdict.name(),
        message: verdict.message(),
        growth: earlier.last().map(|earlier| Growth::between(&earlier.report, report)),
        advice: advice::advise(report, &restore, &cluster, verdict.message()),
        restore,
    };
    out.show(&inspection, |text| {
        Description { inspection: &inspection, out, top: args.top }.write(text)
    })?;
    let passes = inspection.restore.fits && !matches!(verdict, Verdict::Reject(_));
    Ok(Exit::check(passes || !args.check))
}

fn policy(args: &Args, settings: &Arc<Settings>) -> anyhow::Result<Policy<Metadata>> {
    let policy = load_policy(settings, args.policy_dir.clone().or(settings.get(&POLICY_DIR)))?;
    policy.warm()?;
    Ok(policy)
}

fn is_stdin(path: &Location) -> bool {
    path.local() == Some(Path::new("-"))
}

fn read(path: &Location) -> anyhow::Result<Inspected> {
    if is_stdin(path) {
        let report = format::read_stream(io::stdin().lock()).context("standard input")?;
        let (location, modified_ms) = (path.clone(), clock::unix_ms());
        return Ok(Inspected {
            file: Entry { location, bytes: report.bytes, modified_ms },
            report,
        });
    }
    let file = locate::latest(path)?;
    let report = format::read(&file.location).with_context(|| format!("`{}`", file.location))?;
    Ok(Inspected { file, report })
}

/// A shell puts `chk-10` before `chk-9`, and the wrong order would hide the growth.
fn in_order(mut history: Vec<Inspected>, out: Output) -> Vec<Inspected> {
    let id = |snapshot: &Inspected| snapshot.report.checkpoint_id;
    let mut pairs = history.array_windows();
    if pairs.all(|[a, b]| locate::are_of_one_job(&a.file.location, &b.file.location)) {
        history.sort_by_key(id);
    } else if !history.is_sorted_by_key(id) {
        out.warn("a later path has a lower checkpoint id: if it is the earlier one, give it first");
    }
    history
}

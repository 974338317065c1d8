//! `weir zk scan`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_base::text::size;
use weir_fluss::{laketable, names};
use weir_zookeeper::client::{Session, ZkError};
use weir_zookeeper::scan::{self, Finding, Limit, Limits, Scan, ScanOptions, WARN_RATIO};

use super::connection::no_znode;
use super::{Source, percent, shown, with_connection};
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The top of the tree
    #[arg(default_value = "/", value_parser = znode)]
    path: String,
    /// How many znodes to list, and how many child lists
    #[arg(long, default_value_t = 10, value_name = "N")]
    top: u16,
    /// The share of a limit past which the command fails, as 0.8 or 80%
    #[arg(long, default_value_t = WARN_RATIO, value_name = "RATIO", value_parser = ratio)]
    warn_ratio: f64,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    scan: Scan,
    /// By the path of a `laketable` znode.
    table_names: BTreeMap<String, String>,
}

/// Progress is printed after this long or this many znodes, whichever comes first.
const PROGRESS: (Duration, u64) = (Duration::from_secs(2), 20_000);

pub(super) fn run(args: Args, source: Source, out: Output) -> anyhow::Result<Exit> {
    let options =
        ScanOptions { path: args.path, top: args.top.into(), warn_ratio: args.warn_ratio };
    let mut reported = (Instant::now(), 0);
    let progress = |scan: &Scan| {
        if reported.0.elapsed() >= PROGRESS.0 || scan.scanned - reported.1 >= PROGRESS.1 {
            out.note(format_args!("{} znodes so far", scan.scanned));
            reported = (Instant::now(), scan.scanned);
        }
    };
    let report = with_connection(source.sources(), out, async |command| {
        let limits = Limits::new(&command.settings);
        let scan = match scan::scan(&command.session, limits, &options, progress).await {
            Err(ZkError::NoNode) => return Err(no_znode(&options.path)),
            scanned => scanned?,
        };
        Ok(Report { table_names: table_names(&command.session, &scan).await, scan })
    })?;

    out.show(&report, |text| describe(text, &report, options.warn_ratio, out))?;
    let scan = report.scan;
    if scan.denied > 0 {
        let example = scan.denied_paths.first().map(|path| format!(", such as `{}`", shown(path)));
        let example = example.unwrap_or_default();
        out.warn(format_args!(
            "ACLs hide {} znodes and all below them{example}: set `weir.zookeeper.digest` or \
             `.sasl`",
            scan.denied
        ));
    }
    // If ACLs hide the top znode, nothing was checked, so the scan fails.
    Ok(Exit::check(scan.warnings == 0 && !scan.denied_paths.contains(&options.path)))
}

async fn table_names(session: &Session, scan: &Scan) -> BTreeMap<String, String> {
    let mut by_root = BTreeMap::<_, BTreeSet<_>>::new();
    for (root, id) in scan.znodes.iter().filter_map(|znode| laketable::split_path(&znode.path)) {
        by_root.entry(root).or_default().insert(id);
    }
    let mut by_path = BTreeMap::new();
    for (root, ids) in by_root {
        let names = names::names_of(session, root, &ids).await.into_iter();
        by_path.extend(names.map(|(id, name)| (laketable::path(root, id), name)));
    }
    by_path
}

fn describe(text: &mut String, report: &Report, warn_ratio: f64, out: Output) -> fmt::Result {
    let Report { scan, table_names } = report;
    for (title, findings) in [("Znodes", &scan.znodes), ("Child lists", &scan.child_lists)] {
        if findings.is_empty() {
            continue;
        }
        let heading = format!("{title:<11}  of limit        size  children  path");
        writeln!(text, "{}", out.paint(Style::Bold, heading))?;
        for Finding { path, bytes, children, limit, share, .. } in findings {
            let style = match *share {
                share if share > 1.0 => Style::Red,
                share if share > warn_ratio => Style::Yellow,
                _ => Style::Green,
            };
            let share = out.paint(style, format!("{:>11}", percent(*share)));
            let limit = if *limit == Limit::Request { "request" } else { "reply" };
            let name = names::suffix(table_names.get(path));
            let (size, path) = (size(*bytes), shown(path));
            writeln!(text, "{share}  {limit:<8}  {size:>10}  {children:>8}  {path}{name}")?;
        }
        writeln!(text)?;
    }
    let Scan { max_request, max_reply, .. } = scan;
    writeln!(
        text,
        "The limits are {max_request} bytes for a request, and {max_reply} for a reply."
    )?;
    let (scanned, level) = (scan.scanned, percent(warn_ratio));
    writeln!(text, "{scanned} znodes scanned, {} past the warning level of {level}.", scan.warnings)
}

fn znode(text: &str) -> Result<String, &'static str> {
    match text.strip_prefix('/') {
        Some(below) => Ok(format!("/{}", below.trim_end_matches('/'))),
        None => Err("a znode's path starts with `/`"),
    }
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    let (number, scale) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let ratio = number.trim().parse::<f64>().ok().map(|number| number / scale);
    ratio.filter(|ratio| (0.0..=1.0).contains(ratio)).ok_or("give a ratio, such as 0.8 or 80%")
}

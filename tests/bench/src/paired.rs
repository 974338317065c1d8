//! What the agent and its host cost a server that is far from any limit.
//!
//! One client writes to two clusters in turn, one stock and one guarded. The processes of the one
//! that is not measured are frozen, so the guarded one pays for its own idle threads.

use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;

use crate::measure::{Report, median};
use crate::support::{Server, Writers};

/// One way of writing.
pub(crate) struct Load {
    pub(crate) name: &'static str,
    /// In each round.
    pub(crate) rows: u32,
    /// After each start, so many rounds are not counted.
    pub(crate) warm_up: usize,
    /// The options of its table or topic.
    pub(crate) table: &'static str,
    pub(crate) writer: &'static str,
}

/// One of the two clusters.
pub(crate) trait Cluster {
    /// Restarts the server that stores the data, and gives the time that its start took.
    fn restart(&mut self) -> Duration;

    /// Writes one round to a new table, and gives the writer's answer to `time`.
    fn write(&mut self, writer: &mut Writers, load: &Load) -> String;

    fn servers(&self) -> Vec<&Server>;
}

/// The JIT does not compile alike in every run, so the servers are started this often.
const STARTS: usize = 3;

/// The seconds and the p99 of one round, stock first.
type Pair = [(f64, f64); 2];

/// The stock cluster is the first. Each load has so many `rounds` after each start.
pub(crate) fn compare(
    report: &mut Report,
    mut clusters: [impl Cluster; 2],
    writer: &mut Writers,
    loads: &[Load],
    rounds: usize,
) -> Result<()> {
    let mut starts = [Vec::new(), Vec::new()];
    let mut pairs = vec![Vec::new(); loads.len()];
    for start in 1..=STARTS {
        for (cluster, seconds) in clusters.iter_mut().zip(&mut starts) {
            seconds.push(cluster.restart().as_secs_f64());
        }
        for (load, pairs) in loads.iter().zip(&mut pairs) {
            let all = (0..load.warm_up + rounds).map(|n| pair(&mut clusters, writer, load, n % 2));
            let measured = all.collect::<Result<Vec<_>>>()?.split_off(load.warm_up);
            let ratio = median(ratios(&measured));
            report.figure(&format!("{}, start {start}", load.name), format_args!("{ratio:.3}"));
            pairs.extend(measured);
        }
    }
    loads.iter().zip(&pairs).for_each(|(load, pairs)| summarize(report, load, pairs));
    let [stock, guarded] = starts.map(median);
    report.figure("a server's start", format_args!("{guarded:.2} s; stock {stock:.2} s"));
    Ok(())
}

fn pair(
    clusters: &mut [impl Cluster; 2],
    writer: &mut Writers,
    load: &Load,
    first: usize,
) -> Result<Pair> {
    let mut pair = Pair::default();
    for side in [first, 1 - first] {
        signal(&clusters[1 - side], Signal::STOP);
        let answer = clusters[side].write(writer, load);
        signal(&clusters[1 - side], Signal::CONT);
        let (seconds, p99) = answer.split_once(' ').context("the writer gave no figures")?;
        pair[side] = (seconds.parse().context(answer.clone())?, p99.parse()?);
    }
    Ok(pair)
}

fn signal(cluster: &impl Cluster, signal: Signal) {
    for server in cluster.servers() {
        server.signal(signal);
        if server.with_agent {
            server.weir.signal(signal);
        }
    }
}

fn summarize(report: &mut Report, load: &Load, pairs: &[Pair]) {
    for (side, label) in ["stock", "guarded"].into_iter().enumerate() {
        let (seconds, p99) = pairs.iter().map(|pair| pair[side]).unzip();
        let (rate, p99) = (f64::from(load.rows) / median(seconds), median(p99));
        report.figure(
            &format!("{}, {label}", load.name),
            format_args!("{rate:.0} rows a second, p99 {p99:.2} ms"),
        );
    }
    let mut ratios = ratios(pairs);
    ratios.sort_by(f64::total_cmp);
    let [low, high] = [1, 3].map(|quarter| ratios[ratios.len() * quarter / 4]);
    report.figure("half of the rounds' ratios", format_args!("{low:.3} to {high:.3}"));
    report.at_least(&format!("{}, guarded over stock", load.name), median(ratios), 0.98);
}

/// The guarded cluster's rate over the stock one's, round by round.
fn ratios(pairs: &[Pair]) -> Vec<f64> {
    pairs.iter().map(|[stock, guarded]| stock.0 / guarded.0).collect()
}

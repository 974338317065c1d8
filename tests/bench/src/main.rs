//! Measures Weir beside its peers: `weir-bench [NAME]...`, or `just bench`.
//!
//! A target is a ratio to a peer in the same run wherever there is a peer. The exit status is 1 if
//! any target was missed.

mod admission;
mod backoff;
mod cluster;
mod fleet;
mod flink;
#[expect(clippy::indexing_slicing, reason = "the indices are of fixed lists of servers")]
mod fluss;
mod http;
mod isolation;
mod java;
#[expect(clippy::indexing_slicing, reason = "the indices are of fixed lists of servers")]
mod kafka;
mod languages;
mod measure;
#[expect(clippy::indexing_slicing, reason = "the indices are of fixed lists of servers")]
mod noisy;
#[expect(clippy::indexing_slicing, reason = "the indices are of the two sides")]
mod paired;
mod proxy;
mod retention;
mod servers;
mod swap;
mod write;

use std::process::ExitCode;

use anyhow::{Result, bail};
use measure::Report;
use weir_test_guests as guests;
use weir_test_support as support;

type Benchmark = fn(&mut Report) -> Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("write", write::run),
    ("swap", swap::run),
    ("languages", languages::run),
    ("decision", backoff::decision::run),
    ("backoff", backoff::run),
    ("http", http::run),
    ("admission", admission::run),
    ("cluster", cluster::run),
    ("fleet", fleet::run),
    ("isolation", isolation::run),
    ("proxy", proxy::run),
    ("retention", retention::run),
    ("flink", flink::run),
    ("java", java::run),
    ("fluss-throughput", fluss::throughput::run),
    ("fluss-outage", fluss::outage::run),
    ("fluss-follower", fluss::follower::run),
    ("kafka-throughput", kafka::throughput::run),
    ("kafka-outage", kafka::outage::run),
    ("kafka-follower", kafka::follower::run),
    ("kafka-throttle", kafka::throttle::run),
    ("noisy-tenant", noisy::run),
];

fn main() -> Result<ExitCode> {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, address] = &wanted[..]
        && flag == http::FLOOR_FLAG
    {
        return http::serve_floor(address.parse()?).map(|()| ExitCode::SUCCESS);
    }
    let names: Vec<_> = BENCHMARKS.iter().map(|&(name, _)| name).collect();
    if let Some(unknown) = wanted.iter().find(|wanted| !names.contains(&wanted.as_str())) {
        bail!("there is no benchmark `{unknown}`: choose from {}", names.join(", "));
    }
    let mut report = Report::default();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name);
    for (name, run) in BENCHMARKS.iter().filter(|(name, _)| is_wanted(name)) {
        println!("\n{name}");
        if let Err(error) = run(&mut report) {
            report.failure(&error);
        }
    }
    Ok(report.finish())
}

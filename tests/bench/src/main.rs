//! Measures Weir beside its peers: `weir-bench [NAME]...`, or `just bench`.
//!
//! A target is a ratio to a peer in the same run wherever there is a peer. The exit status is 1 if
//! any target was missed.

mod admission;
mod backoff;
mod flink;
#[expect(clippy::indexing_slicing, reason = "the indices are of fixed lists of servers")]
mod fluss;
mod http;
mod java;
#[expect(clippy::indexing_slicing, reason = "the indices are of fixed lists of servers")]
mod kafka;
mod measure;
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
    ("backoff", backoff::run),
    ("http", http::run),
    ("admission", admission::run),
    ("proxy", proxy::run),
    ("retention", retention::run),
    ("flink", flink::run),
    ("java", java::run),
    ("fluss-throughput", fluss::throughput),
    ("fluss-outage", fluss::outage),
    ("fluss-follower", fluss::follower),
    ("kafka-throughput", kafka::throughput),
    ("kafka-outage", kafka::outage),
    ("kafka-follower", kafka::follower),
    ("kafka-throttle", kafka::throttle),
];

fn main() -> Result<ExitCode> {
    let wanted: Vec<_> = std::env::args().skip(1).collect();
    let names = || BENCHMARKS.iter().map(|&(name, _)| name);
    if let Some(unknown) = wanted.iter().find(|wanted| !names().any(|name| name == *wanted)) {
        bail!(
            "there is no benchmark `{unknown}`: choose from {}",
            names().collect::<Vec<_>>().join(", ")
        );
    }
    let mut report = Report::default();
    for (name, run) in
        BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|w| w == name))
    {
        println!("\n{name}");
        if let Err(error) = run(&mut report) {
            report.failure(&error);
        }
    }
    Ok(report.finish())
}

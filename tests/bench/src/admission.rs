//! Admission beside a large Fluss cluster, on a real ZooKeeper: how long the first view takes, and
//! whether a decision's cost grows with the number of tables.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir::Host;
use weir::admission::Kind;

use crate::measure::{Report, median};
use crate::support::znodes::{self, Znodes};
use crate::support::zookeeper::Ensemble;

const SERVERS: u32 = 1_000;
const DATABASES: u32 = 100;
const BUCKETS: u32 = 16;
const DECISIONS: u32 = 500;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let ensemble = Ensemble::start().context("ZooKeeper is not installed")?;
    let fluss = Znodes::connect(&ensemble.address());
    let (small, _) = load(&ensemble, &fluss, 1_000)?;
    let (large, first_view) = load(&ensemble, &fluss, 10_000)?;
    let what = "seconds to the first view of 1,000 servers and 10,000 tables";
    report.at_most(what, first_view.as_secs_f64(), 10.0);

    // A refusal reads and decides. An admission also writes the ledger.
    for (what, buckets) in [("an admission", u64::from(BUCKETS)), ("a refusal", 1 << 30)] {
        let (mut with_small, mut with_large) = (Vec::new(), Vec::new());
        // In turns, so that both meet the same noise and the same warmth of the JVM.
        for number in 0..DECISIONS {
            with_small.push(micros_to_decide(&small, number, buckets)?);
            with_large.push(micros_to_decide(&large, number, buckets)?);
        }
        let (with_small, with_large) = (median(with_small), median(with_large));
        report.figure(&format!("{what} with 1,000 tables"), format_args!("{with_small:.0} µs"));
        report.figure(&format!("{what} with 10,000 tables"), format_args!("{with_large:.0} µs"));
        report.at_most(&format!("{what}, 10,000 tables over 1,000"), with_large / with_small, 2.0);
    }
    Ok(())
}

/// Writes a cluster under a root of its own, and times a host from its start until it has counted
/// all of it.
fn load(ensemble: &Ensemble, fluss: &Znodes, tables: u32) -> Result<(Host, Duration)> {
    let root = format!("/fluss-{tables}");
    fluss.put_all((0..SERVERS).map(|id| znodes::server(&root, id, Some(32 << 30))));
    let name = |id| format!("db{}.t{id}", id % DATABASES);
    fluss.put_all((0..tables).map(|id| znodes::table(&root, &name(id), id, true, Some(BUCKETS))));

    let start = Instant::now();
    let host = Host::builder()
        .set("zookeeper.address", ensemble.address())
        .set("zookeeper.path.root", root)
        .set("kv.leader-replica.memory-reserved", "8mb")
        .set("weir.admission.timeout", "120s")
        .build()?;
    // It is answered as soon as there is a view.
    host.admission().release_blocking("db0.none")?;
    let first_view = start.elapsed();

    let seen = host.status().cluster;
    let counts = (seen.live_servers, seen.kv_leader_replica_count);
    ensure!(counts == (SERVERS as usize, u64::from(tables * BUCKETS)), "the view has {counts:?}");
    Ok((host, first_view))
}

fn micros_to_decide(host: &Host, number: u32, buckets: u64) -> Result<f64> {
    let (admission, name) = (host.admission(), format!("db0.new{number}-{buckets}"));
    let start = Instant::now();
    let verdict = admission.admit_blocking(&name, Kind::Kv, buckets)?;
    let micros = start.elapsed().as_secs_f64() * 1e6;
    let expected = (buckets > u64::from(BUCKETS)).then_some(71);
    ensure!(verdict.rejection().map(|no| no.error().code()) == expected, "it answered {verdict:?}");
    Ok(micros)
}

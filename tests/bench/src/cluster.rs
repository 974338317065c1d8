//! What a cluster of hosts asks of a real ZooKeeper, and what one more partition costs a host.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use weir_fluss::catalog::FlussCatalog;
use weir_zookeeper::client::{Node, Reading, Tree};

use crate::measure::{Report, median};
use crate::support::znodes::{self, Nodes, Znodes};
use crate::support::zookeeper::Ensemble;
use crate::support::{Weir, wait_for};

const HOSTS: u32 = 20;
const TABLES: u32 = 500;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let mut ensemble = Ensemble::start().context("ZooKeeper is not installed")?;
    let table = |id| znodes::table("/fluss", &format!("db.t{id}"), id, true, Some(1));
    Znodes::connect(&ensemble.address()).put_all((0..TABLES).map(table));
    let start = |id| {
        let host = Weir::new().set("tablet-server.id", id);
        host.args(["--zookeeper", &ensemble.address()]).start()
    };
    let hosts: Vec<_> = (0..HOSTS).map(start).collect();
    count_requests(report, "until all have started", &ensemble, &hosts)?;
    ensemble.restart(0);
    count_requests(report, "after a restart of ZooKeeper", &ensemble, &hosts)?;

    let (small, large) = (nanos_per_partition(1_000)?, nanos_per_partition(100_000)?);
    report.figure("a partition added to 1,000", format_args!("{small:.0} ns"));
    report.figure("a partition added to 100,000", format_args!("{large:.0} ns"));
    report.at_most("100,000 partitions over 1,000", large / small, 3.0);
    Ok(())
}

/// ZooKeeper's own count for each host's connection, once every host shows all tables.
fn count_requests(
    report: &mut Report,
    when: &str,
    ensemble: &Ensemble,
    hosts: &[Weir],
) -> Result<()> {
    let requests_of = |host: &Weir| {
        let status = host.status();
        let is_counted = status.pointer("/cluster/kv_leader_replica_count")? == TABLES
            && status.pointer("/cluster/stale")? == false
            && status.pointer("/retention/watching")? == true;
        let session_id = status.pointer("/cluster/zookeeper/session_id")?.as_str()?;
        ensemble.requests_of(session_id).filter(|_| is_counted)
    };
    let all = || hosts.iter().map(requests_of).collect::<Option<Vec<_>>>();
    let mut requests = wait_for("every host to show the count", all);
    requests.sort_unstable();
    report.figure(&format!("requests of each host {when}"), format_args!("{requests:?}"));
    report.figure("in all", requests.iter().sum::<u64>());
    let others = requests.iter().rev().nth(2).context("too few hosts")?;
    report.at_most("the most of a host that reads neither tables nor lists", *others as f64, 199.0);
    Ok(())
}

fn nanos_per_partition(existing: u32) -> Result<f64> {
    const ADDED: u32 = 1_000;
    let partition = |id| znodes::partition("", "db.t", &format!("p{id}"), id, 1);
    let mut catalog = FlussCatalog::default();
    apply(&mut catalog, znodes::table("", "db.t", 0, true, None));
    (0..existing).for_each(|id| apply(&mut catalog, partition(id)));
    let add = |nodes| {
        let start = Instant::now();
        apply(&mut catalog, nodes);
        start.elapsed().as_secs_f64() * 1e9
    };
    let nanos = median((existing..existing + ADDED).map(partition).map(add).collect());
    ensure!(catalog.table_count() == 1 && catalog.skipped_count() == 0, "it was not counted");
    Ok(nanos)
}

fn apply(catalog: &mut FlussCatalog, nodes: Nodes) {
    for (path, data) in nodes {
        let node = Node { data: data.into(), ..Node::default() };
        catalog.apply(path.trim_start_matches('/'), Reading::Present(node));
    }
}

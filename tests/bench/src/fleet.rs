//! How soon a published policy serves on every host, and what an idle fleet costs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use crate::guests::Guest;
use crate::measure::{Report, cpu_time};
use crate::support::fleet::{Fleet, with_released_state, with_traffic};
use crate::support::zookeeper::Ensemble;

const HOSTS: usize = 20;
const ROLLOUTS: usize = 5;
const IDLE: Duration = Duration::from_secs(30);

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let ensemble = Ensemble::start().context("ZooKeeper is not installed")?;
    for (how, ensemble) in [("with ZooKeeper", Some(&ensemble)), ("with a list", None)] {
        let fleet = Fleet::start_with(HOSTS, ensemble, |index, host| {
            if index % 4 == 3 { with_released_state(host) } else { host }
        });
        let seconds = (1..=ROLLOUTS).map(|number| seconds_to_reach_all(&fleet, number));
        let seconds = seconds.collect::<Result<Vec<_>>>()?;
        report
            .figure(&format!("{how}: seconds after the last stage"), format_args!("{seconds:.2?}"));
        report.at_most("the longest", seconds.into_iter().fold(0.0, f64::max), 5.0);
        measure_idle(report, &fleet, ensemble)?;
    }
    Ok(())
}

/// From the time in the manifest of the last stage, until the last host's swap.
fn seconds_to_reach_all(fleet: &Fleet, number: usize) -> Result<f64> {
    let module = Guest::new("backoff").padded(100 * number).build();
    with_traffic(fleet, || fleet.publish(&module, "--auto 1s")).success();
    let status = fleet.first().context("no host")?.status();
    let published = status.pointer("/fleet/store/published").and_then(|it| it.as_str());
    let published: Timestamp = published.context("nothing is published")?.parse()?;
    let served = fleet.served("backoff", &module);
    ensure!(served.len() == HOSTS, "only {} hosts serve it", served.len());
    let last = served.into_iter().map(|(_, since)| since).max().unwrap_or_default();
    Ok(last.duration_since(published).as_secs_f64())
}

fn measure_idle(report: &mut Report, fleet: &Fleet, ensemble: Option<&Ensemble>) -> Result<()> {
    let cpu = || fleet.iter().map(|host| cpu_time(host.process())).sum::<Result<Duration>>();
    let sessions = fleet.iter().filter_map(|host| {
        Some(host.status().pointer("/cluster/zookeeper/session_id")?.as_str()?.to_owned())
    });
    let sessions: Vec<_> = sessions.collect();
    let requests = || sessions.iter().filter_map(|id| ensemble?.requests_of(id)).sum::<u64>();
    let (cpu_before, requests_before, start) = (cpu()?, requests(), Instant::now());
    std::thread::sleep(IDLE);
    let host_seconds = start.elapsed().as_secs_f64() * HOSTS as f64;
    let share = (cpu()? - cpu_before).as_secs_f64() / host_seconds;
    report.figure("an idle host's share of a core", format_args!("{:.3}%", share * 100.0));
    if ensemble.is_some() {
        let rate = (requests() - requests_before) as f64 / host_seconds;
        report.figure("its requests to ZooKeeper, with pings", format_args!("{rate:.2} a second"));
    }
    Ok(())
}

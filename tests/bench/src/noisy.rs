//! What other tenants keep while the example `write-noisy-go` slows the table that writes most.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::measure::Report;
use crate::support::fluss::Library;
use crate::support::kafka::Role;
use crate::support::{Language, Server, Writers};
use crate::{fluss, kafka};

/// Each has a client of its own, and sends so many rows of 1,000 bytes a second. The second writes
/// more than the first is slowed to.
const TENANTS: [(&str, u32); 4] =
    [("noisy", 30_000), ("busy", 3000), ("steady", 1000), ("light", 100)];
/// The example's defaults.
const SLOW_FROM: f64 = 0.7;
const SLOW_RATE: f64 = 1_048_576.0;
const MEASURED: Duration = Duration::from_secs(20);

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let module = Language::Go.example("write-noisy-go").context("Go is missing")?.build();

    let mut kafka = kafka::cluster(&[Role::Both], true)?;
    kafka.start();
    let mut java = kafka.java();
    for (name, rate) in TENANTS {
        java.ok(&format!("create topic={name}"));
        java.ok(&format!("write name={name} topic={name} rate={rate} bytes=1000"));
    }
    measure(report, "Kafka", &kafka.servers[0], &mut java, &module)?;
    drop((java, kafka));

    let mut fluss = fluss::cluster(1, true)?;
    fluss.start();
    let mut client = fluss.client(Library::Java100);
    for (name, rate) in TENANTS {
        client.create(name);
        client.ok(&format!("write name={name} tables={name} rate={rate}"));
    }
    measure(report, "Fluss", &fluss.tablets[0], &mut client, &module)
}

/// The writers themselves fill the disk to where the policy acts.
fn measure(
    report: &mut Report,
    name: &str,
    server: &Server,
    client: &mut Writers,
    module: &[u8],
) -> Result<()> {
    server.weir.serve("write", module);
    sleep(Duration::from_secs(5));
    let before = rates(client);
    ensure!(server.disk().usage() < SLOW_FROM, "the disk filled too soon");
    server
        .weir
        .wait_for_status("the throttle", |it| it["disk"]["writers"][0]["verdict"] == "throttle");
    let slowed_at = server.disk().usage();
    let after = rates(client);
    ensure!(server.weir.status()["disk"]["locked"] == false, "the disk locked");

    let [from, to] = [before[0], after[0]].map(|rows| rows / 1000.0);
    report.figure(
        name,
        format_args!(
            "at {:.2}% of the disk, noisy went from {from:.1} to {to:.2} MB/s",
            slowed_at * 100.0
        ),
    );
    report.at_most(
        &format!("{name}, its rate over the throttle's"),
        after[0] * 1000.0 / SLOW_RATE,
        1.25,
    );
    for (index, (tenant, _)) in TENANTS.iter().enumerate().skip(1) {
        report.at_least(
            &format!("{name}, the share of its rate that {tenant} kept"),
            after[index] / before[index],
            0.95,
        );
    }
    Ok(())
}

/// Each tenant's acknowledged rows a second.
fn rates(client: &mut Writers) -> [f64; 4] {
    let mut acknowledged = || TENANTS.map(|(name, _)| client.progress(name).acknowledged);
    let (started, before) = (Instant::now(), acknowledged());
    sleep(MEASURED);
    let after = acknowledged();
    std::array::from_fn(|index| {
        (after[index] - before[index]) as f64 / started.elapsed().as_secs_f64()
    })
}

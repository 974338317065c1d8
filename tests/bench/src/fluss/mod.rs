//! Stock Fluss with the agent, beside the same server without it.

mod follower;
mod outage;
mod throughput;

use anyhow::{Context, Result};

pub(crate) use self::follower::run as follower;
pub(crate) use self::outage::run as outage;
pub(crate) use self::throughput::run as throughput;
use crate::support::fluss::Fluss;

/// Each tablet server's disk. It is a tmpfs, so what is written to it counts as memory.
const DISK: u64 = 2 << 30;

/// A cluster that is not started, whose JVMs compile and collect as they do in production.
fn cluster(tablet_servers: usize, with_agent: bool) -> Result<Fluss> {
    let disks = vec![Some(DISK); tablet_servers];
    let mut fluss = Fluss::new(&disks, "").context("Fluss cannot run here")?;
    let flags = || ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC"].map(str::to_owned).to_vec();
    fluss.client_flags = flags();
    fluss.tablets.iter_mut().for_each(|server| server.jvm_flags = flags());
    fluss.servers().for_each(|server| server.with_agent = with_agent);
    Ok(fluss)
}

/// How far a usage is past the default limit, in percentage points.
fn overshoot(usage: f64) -> f64 {
    (usage - 0.85) * 100.0
}

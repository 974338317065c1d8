//! Stock Fluss with the agent, beside the same server without it.

mod follower;
mod outage;
mod throughput;

use anyhow::{Context, Result};

pub(crate) use self::follower::run as follower;
pub(crate) use self::outage::run as outage;
pub(crate) use self::throughput::run as throughput;
use crate::support::fluss::Fluss;

/// A cluster that is not started, whose JVMs compile and collect as they do in production.
fn cluster(disks: &[Option<u64>], with_agent: bool) -> Result<Fluss> {
    let mut fluss = Fluss::new(disks, "").context("Fluss cannot run here")?;
    let flags = || ["-Xms2g", "-Xmx2g", "-XX:+UseG1GC"].map(str::to_owned).to_vec();
    fluss.client_flags = flags();
    fluss.tablets.iter_mut().for_each(|server| server.jvm_flags = flags());
    fluss.servers().for_each(|server| server.with_agent = with_agent);
    Ok(fluss)
}

/// How far a usage is past the default limit, in percentage points.
fn overshoot(usage: f64) -> f64 {
    (usage - 0.85) * 100.0
}

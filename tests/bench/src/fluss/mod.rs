//! Stock Fluss with the agent, beside the same server without it.

pub(crate) mod follower;
pub(crate) mod outage;
pub(crate) mod throughput;

use anyhow::{Context, Result};

use crate::servers::{DISK, production_jvm};
use crate::support::fluss::Fluss;

/// A cluster that is not started.
pub(crate) fn cluster(tablet_servers: usize, with_agent: bool) -> Result<Fluss> {
    let disks = vec![Some(DISK); tablet_servers];
    let mut fluss = Fluss::new(&disks, "").context("Fluss cannot run here")?;
    fluss.client_flags = production_jvm();
    fluss.tablets.iter_mut().for_each(|server| server.jvm_flags = production_jvm());
    fluss.servers().for_each(|server| server.with_agent = with_agent);
    Ok(fluss)
}

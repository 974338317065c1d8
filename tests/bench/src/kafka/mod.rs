//! Stock Kafka with the agent, beside the same broker without it and with Strimzi's quota plugin.

pub(crate) mod follower;
pub(crate) mod outage;
pub(crate) mod throttle;
pub(crate) mod throughput;

use anyhow::{Context, Result};

use crate::servers::{DISK, production_jvm};
use crate::support::kafka::{Kafka, Role, newest};

/// Rows of 100 KB, as fast as the machine can write them.
const FULL_SPEED: &str = "bytes=100000 batch.size=1000000";

/// A cluster that is not started.
pub(crate) fn cluster(roles: &[Role], with_agent: bool) -> Result<Kafka> {
    let mut kafka = Kafka::new(&newest(), roles, DISK, "").context("Kafka cannot run here")?;
    kafka.client_flags = production_jvm();
    for server in &mut kafka.servers {
        server.jvm_flags = production_jvm();
        server.with_agent = with_agent;
    }
    Ok(kafka)
}

//! What Fluss keeps in ZooKeeper: its catalog of servers and tables, and each lake table's list of
//! snapshots, which the keeper trims and archives.
//!
//! The feature `client` adds everything but the keys and the status.

pub mod alerts;
#[cfg(feature = "client")]
pub mod catalog;
#[cfg(feature = "client")]
pub mod keeper;
pub mod keys;
#[cfg(feature = "client")]
mod lake;
#[cfg(feature = "client")]
pub mod laketable;
pub mod metrics;
#[cfg(feature = "client")]
pub mod names;
pub mod status;
#[cfg(feature = "client")]
pub mod trim;

//! Weir's session with ZooKeeper, and the sizes that ZooKeeper allows.
//!
//! The feature `client` adds everything that connects, and `testing` an ensemble in memory.

#[cfg(feature = "client")]
pub mod client;
pub mod keys;
pub mod path;
#[cfg(feature = "client")]
pub mod scan;
pub mod size;
pub mod znode_format;

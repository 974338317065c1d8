//! One module for each decision, and one for the agents in servers. A guard gathers facts, asks the
//! policy and enforces its answer. It never decides.

pub mod admission;
pub mod agents;
pub mod backoff;
mod host_ref;
pub mod metadata;
mod mounts;
mod rejection;
pub mod retention;
pub mod server;
#[cfg(test)]
mod testing;
pub mod write;

pub use self::host_ref::HostRef;
pub use self::rejection::{ErrorCode, Rejection};

//! One module for each decision, one for the agents in servers, and one for the sensors that every
//! policy can read. A guard gathers an input, asks the policy and enforces its answer. It never
//! decides.

pub mod admission;
pub mod agents;
pub mod alerts;
pub mod backoff;
mod host_ref;
pub mod metadata;
mod mounts;
mod rejection;
pub mod retention;
pub mod sensors;
pub mod server;
#[cfg(test)]
mod testing;
pub mod write;

pub use self::host_ref::HostRef;
pub use self::rejection::{ErrorCode, Rejection};

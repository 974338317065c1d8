//! A ZooKeeper proxy that turns an oversized request into an ordinary error, where the server would
//! drop the connection.
//!
//! `wire` and `relay` hold the protocol. They do no I/O, and build without Wasmtime. The feature
//! `server` adds the sockets, and the calls to the policy.

#![cfg_attr(not(feature = "server"), allow(dead_code, reason = "the server uses the relay"))]

pub mod alerts;
pub mod finding;
pub mod keys;
mod memory;
pub mod metrics;
mod patterns;
mod relay;
mod rules;
#[cfg(feature = "server")]
pub mod server;
pub mod status;
mod wire;

#[cfg(any(test, feature = "testing"))]
pub use self::relay::fuzz::fuzz_frames;

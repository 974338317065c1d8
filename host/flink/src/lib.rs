//! Flink's checkpoints: the `_metadata` format, whether a snapshot fits a cluster, a repair for one
//! that does not, and a watcher of the folders that hold them.
//!
//! The watcher asks a policy, so it is behind the feature `watcher`. The rest builds without
//! Wasmtime.

#![cfg_attr(not(feature = "watcher"), allow(dead_code, reason = "the watcher uses the rest"))]

pub mod alerts;
pub mod cluster;
pub mod fit;
pub mod format;
pub mod keys;
pub mod repair;
#[cfg(feature = "watcher")]
pub mod watcher;

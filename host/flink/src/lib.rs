//! Flink's checkpoints: the `_metadata` format, and a watcher of the folders that hold them.
//!
//! The watcher asks a policy, so it is behind the feature `watcher`. The format builds without
//! Wasmtime.

#![cfg_attr(not(feature = "watcher"), allow(dead_code, reason = "the watcher uses the rest"))]

pub mod format;
pub mod keys;
#[cfg(feature = "watcher")]
pub mod watcher;

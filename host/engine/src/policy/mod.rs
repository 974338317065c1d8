//! The life of a policy: watch, validate, swap, fall back, shadow and log.
//!
//! A module with its settings is a `generation`. The generations that may answer one decision
//! form a `chain`, which its `slot` replaces atomically. Everything slow happens before that,
//! in the `compiler`, on the `reload` thread or in the caller who changes a setting. Nothing here
//! knows a data disk or a znode.

mod any_slot;
mod buffer;
mod cache;
mod chain;
mod code;
mod compare;
mod compiler;
mod context;
mod cost;
mod file;
mod folder;
mod generation;
mod latency;
pub mod log;
mod log_entry;
mod manifest;
pub mod offline;
mod overrides;
mod policies;
pub mod published;
mod reconcile;
mod reload;
mod repeats;
pub mod replay;
mod restore;
mod shadow;
mod shards;
mod slot;
pub mod status;
mod swap;
#[cfg(test)]
mod tests;

pub use code::compile_builtins;
pub use compiler::{is_compiler_isolated, isolate_compiler};
pub use overrides::{OperatorStep, RolloutError, is_builtin_name, is_named_by};
pub use policies::{Policies, PolicySources, Staged};
pub use slot::Policy;

pub use crate::sandbox::MAX_MODULE_BYTES;

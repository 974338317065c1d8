//! The life of a policy: watch, vet, swap, fall back, shadow and log.
//!
//! A module with its settings is a [`generation`]. The generations that may answer one decision
//! form a [`lineup`], which its [`slot`] replaces atomically. Everything slow happens before that,
//! on the [`reload`] thread or in the caller who changes a setting. Nothing here knows a disk or a
//! znode.

mod any_slot;
mod book;
mod code;
mod context;
mod file;
mod generation;
mod lineup;
pub(crate) mod log;
mod log_entry;
mod policies;
mod reload;
mod repeats;
pub(crate) mod replay;
mod shadow;
mod shards;
mod slot;
pub(crate) mod status;
mod succession;
mod tap;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod upkeep;
pub(crate) mod workbench;

pub(crate) use code::compile_builtins;
pub(crate) use policies::{Policies, Staged};
pub(crate) use slot::Policy;
pub use succession::RolloutError;

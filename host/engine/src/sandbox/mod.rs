//! Compiles a guest and calls it within limits. No Wasmtime type leaves this module.

mod error;
mod fault;
mod guest;
mod instance;
mod limits;
mod module;
#[cfg(test)]
mod tests;
mod wrap;

pub(crate) use error::LoadError;
pub(crate) use fault::Fault;
pub(crate) use instance::{Instance, Usage};
pub(crate) use limits::{MAX_COMPILED_BYTES, MAX_MEMORY_BYTES, MAX_MODULE_BYTES, fuel_for};
pub(crate) use module::{Digest, Module};

//! Compiles a guest and calls it within limits. No Wasmtime type leaves this module.

mod error;
mod fault;
mod guest;
mod imports;
mod instance;
mod limits;
mod module;
mod output;
#[cfg(test)]
mod tests;
mod wrap;

pub(crate) use error::LoadError;
pub(crate) use fault::Fault;
pub(crate) use instance::{Instance, Usage};
pub use limits::MAX_MODULE_BYTES;
pub(crate) use limits::{Limits, MAX_COMPILED_BYTES};
pub(crate) use module::{Digest, Module};

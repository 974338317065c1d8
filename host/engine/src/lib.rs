//! Runs policies: the types of each decision, the sandbox, and the life of a policy and of a
//! running host's settings. No other crate names Wasmtime.

pub mod alerts;
pub mod call;
pub mod decision;
pub mod facts;
pub mod keys;
pub mod live_settings;
pub mod metrics;
pub mod policy;
pub mod refusals;
mod sandbox;

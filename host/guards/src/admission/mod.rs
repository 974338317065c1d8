//! The `admission` decision. [`api`] is what an embedder sees of it.

pub mod api;
pub mod batch;
mod guard;
pub mod keys;
mod leadership;
pub mod ledger;
pub mod local_resources;
pub mod local_store;
pub mod metrics;
pub mod queue;
pub mod resources;
mod service;
pub mod status;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::guard::AdmissionGuard;
pub use self::leadership::Leaders;
use self::local_resources::LocalResources;
use self::queue::RequestQueue;
pub use self::service::AdmissionService;
pub use self::verdict::{AdmissionError, Kind, Verdict};

//! The `write` decision. [`api`] is what an embedder sees of it.

pub mod api;
mod cadence;
mod cell;
mod class_state;
mod disk;
mod evaluator;
pub(crate) mod folders;
mod gate;
mod guard;
mod headroom;
pub mod keys;
mod limiter;
mod lock_record;
mod lock_watch;
pub mod manual;
pub mod metrics;
mod pace;
pub mod page;
pub mod peers;
pub mod sampler;
mod scope;
pub mod status;
#[cfg(test)]
mod tests;
pub mod traffic;
mod verdict;
mod volumes;
pub(crate) mod writers;

pub use self::gate::{UnknownClassError, WriteGate};
pub use self::guard::{DiskSummary, WriteGuard};
pub use self::pace::Paced;
pub(crate) use self::verdict::ClassVerdict;
pub use self::verdict::Verdict;
pub(crate) use self::volumes::VolumeView;

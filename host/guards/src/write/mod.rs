//! The `write` decision. [`api`] is what an embedder sees of it.

pub mod api;
mod disk;
pub(crate) mod folders;
mod gate;
mod judge;
pub mod keys;
mod lane;
mod limiter;
mod lock_record;
pub mod metrics;
mod pace;
pub mod page;
pub mod peers;
pub mod sampler;
mod scope;
mod standing;
pub mod status;
mod survey;
#[cfg(test)]
mod tests;
mod verdict;

pub use self::gate::{UnknownClassError, WriteGate};
pub use self::judge::{DiskSummary, WriteGuard};
pub use self::pace::Paced;
pub(crate) use self::verdict::Posted;
pub use self::verdict::Verdict;

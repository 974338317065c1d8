//! The steps of a trim, which the keeper and `weir zk` share.

pub(crate) mod blocking;
pub mod election;
pub mod progress;
pub mod shared;
pub mod table_plan;
pub mod trimmer;

//! Keeps a list of snapshots within its budget.
//!
//! Describe your list as a [`SnapshotList`], ask the [`RetentionGuard`], and carry out its
//! [`Plan`]. Whatever the policy answers, a plan keeps the last entry, the last readable one, the
//! last that is not readable, and any that you pin.

pub use super::{ListError, Plan, RetentionGuard, Snapshot, SnapshotList};

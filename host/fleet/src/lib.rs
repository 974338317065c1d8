//! Many hosts as one: policies that are published once, and a view of all hosts.
//!
//! ```text
//!  weir fleet publish ──► store ──► follower ──► policies       on each host
//!          ▲           (manifest,      │
//!          │            modules)       ▼
//!          └────── view of all ◄──── report                     by ZooKeeper or HTTP
//! ```
//!
//! Only commands write to the store. Each host judges a rollout by what it sees itself, and takes a
//! bad module back without the command. The command only moves a rollout on, once the reports allow.
//! Nothing here speaks ZooKeeper or HTTP: the cluster and the binary carry the reports.

pub mod alerts;
pub mod follower;
pub mod keys;
pub mod manifest;
pub mod members;
pub mod metrics;
pub mod publisher;
pub mod report;
pub mod rollout;
pub mod signature;
pub mod store;
pub mod view;

#[cfg(test)]
mod tests;

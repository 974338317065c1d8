//! The long-running loops, each on only when configured. None of them decides.

pub(crate) mod agents;
pub(crate) mod checkpoints;
#[cfg(feature = "zookeeper")]
pub(crate) mod cluster;
#[cfg(feature = "zookeeper")]
pub(crate) mod keeper;
#[cfg(feature = "zookeeper")]
pub(crate) mod proxy;
pub(crate) mod sampler;
pub(crate) mod settings;

//! The cluster, for the binary and the benchmarks.

pub use crate::decision::admission::Server;
pub use crate::guard::admission::presence::Advertised;
pub use crate::guard::admission::status::{ClusterStatus, Verdicts, ZooKeeperStatus};
#[cfg(feature = "zookeeper")]
pub use clustered::*;

#[cfg(feature = "zookeeper")]
mod clustered {
    use crate::Host;
    pub use crate::service::cluster::{HostOutcome, Outcome, ShareError};
    pub use crate::settings::Edit as SharedChange;
    pub use crate::zookeeper::client::ZkError;

    /// Whether the host has an ensemble, reachable or not.
    pub fn is_clustered(host: &Host) -> bool {
        host.cluster().is_some()
    }

    /// Gives a change of settings to every host, and says how each took it. It needs a tokio
    /// runtime.
    pub async fn share(host: &Host, change: SharedChange) -> Result<Vec<HostOutcome>, ShareError> {
        let alone = || ShareError::Unavailable("this host stands alone".to_owned());
        host.cluster().ok_or_else(alone)?.share(&change).await
    }
}

//! Persistent watches, which last for one connection.

use futures_util::stream::Fuse;
use futures_util::{FutureExt, StreamExt};

use super::connection::Events;
use super::{Session, ZkError};

/// Reports changes until the connection breaks.
///
/// Changes made between two connections are never reported, and `zookeeper-client` 0.11 does not
/// set persistent watches again when it reconnects. So a watch ends with its connection: make a new
/// one, and then read everything again. Keep reading it, since its queue has no bound.
pub struct Watch(Fuse<Events>);

impl Session {
    /// Watches a node, which need not exist, and all below it. It needs ZooKeeper 3.6.
    pub async fn watch(&self, path: &str) -> Result<Watch, ZkError> {
        Ok(Watch(self.with_timeout(self.connection()?.watch(path)).await?.fuse()))
    }
}

impl Watch {
    /// Waits for the path of the next node that is created, written or deleted. Once it has failed
    /// it always fails. It is safe to cancel.
    pub async fn next(&mut self) -> Result<String, ZkError> {
        self.0.next().await.ok_or(ZkError::ConnectionLost)
    }

    /// A change that has arrived already, if there is one.
    pub fn try_next(&mut self) -> Result<Option<String>, ZkError> {
        self.next().now_or_never().transpose()
    }
}

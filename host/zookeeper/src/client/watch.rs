//! Persistent watches, which last for one connection.

use futures_util::FutureExt;
use zookeeper_client::{AddWatchMode, EventType, PersistentWatcher, WatchedEvent};

use super::{Session, ZkError};
use crate::path::below;

/// Reports changes until the connection breaks.
///
/// Changes made between two connections are never reported, and `zookeeper-client` 0.11 does not
/// set persistent watches again when it reconnects. So a watch ends with its connection: make a new
/// one, and then read everything again. Keep reading it, since its queue has no bound.
pub struct Watch {
    watcher: Option<PersistentWatcher>,
    chroot: String,
}

impl Session {
    /// Watches a node, which need not exist, and all below it. It needs ZooKeeper 3.6.
    pub async fn watch(&self, path: &str) -> Result<Watch, ZkError> {
        let mode = AddWatchMode::PersistentRecursive;
        let watcher = self.with_timeout(self.client()?.watch(&self.full(path), mode)).await?;
        Ok(Watch { watcher: Some(watcher), chroot: self.options().chroot().to_owned() })
    }
}

impl Watch {
    /// Waits for the path of the next node that is created, written or deleted. Once it has failed
    /// it always fails. It is safe to cancel.
    pub async fn next(&mut self) -> Result<String, ZkError> {
        while let Some(watcher) = &mut self.watcher {
            let WatchedEvent { event_type, path, .. } = watcher.changed().await;
            if event_type == EventType::Session {
                break;
            }
            if let Some(rest) = below(&self.chroot, &path) {
                return Ok(format!("/{rest}"));
            }
        }
        self.watcher = None;
        Err(ZkError::ConnectionLost)
    }

    /// A change that has arrived already, if there is one.
    pub fn try_next(&mut self) -> Result<Option<String>, ZkError> {
        self.next().now_or_never().transpose()
    }
}

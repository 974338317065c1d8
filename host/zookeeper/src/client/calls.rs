//! Reads, and writes to single nodes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use weir_base::clock;
use weir_base::settings::{Overrides, Pairs};

use super::connection::Connection;
use super::multi::Op;
use super::{Session, ZkError};
use crate::path::join;
use crate::znode_format::{RECOVERY, SETTINGS, decode, has_lost_settings};

/// A node's metadata.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the sizes explain themselves")]
pub struct Stat {
    /// Counts changes of its data. A conditional write gives the version that it expects.
    pub version: i32,
    /// The transaction that created it, which distinguishes it from an earlier node of that path.
    pub created_zxid: i64,
    /// By the leader's clock.
    pub created_unix_ms: i64,
    /// The transaction that last changed its data.
    pub modified_zxid: i64,
    /// By the leader's clock.
    pub modified_unix_ms: i64,
    /// The session that holds it, if it is ephemeral.
    pub ephemeral_owner: Option<i64>,
    pub data_bytes: u64,
    pub children: u64,
}

/// A node's data and its stat.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields explain themselves")]
pub struct Node {
    pub data: Vec<u8>,
    pub stat: Stat,
}

/// How long a new node lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Until it is deleted.
    Persistent,
    /// Until this session ends.
    Ephemeral,
}

/// Calls may be made together, and are then pipelined. Keep to a few hundred at a time, since each
/// one's time limit runs while it waits its turn.
impl Session {
    /// A node's data, or `None` if there is no such node.
    pub async fn get(&self, path: &str) -> Result<Option<Node>, ZkError> {
        optional(self.with_timeout(self.connection()?.get(path)).await)
    }

    /// A node's stat, or `None` if there is no such node.
    pub async fn exists(&self, path: &str) -> Result<Option<Stat>, ZkError> {
        self.with_timeout(self.connection()?.exists(path)).await
    }

    /// The names of a node's children in no order, or `None` if there is no such node.
    pub async fn children(&self, path: &str) -> Result<Option<Vec<String>>, ZkError> {
        optional(self.with_timeout(self.connection()?.children(path)).await)
    }

    /// Waits until this connection's server has caught up with the leader. Every [`Watch`] then
    /// holds the events of all earlier writes.
    ///
    /// [`Watch`]: super::Watch
    pub async fn sync(&self) -> Result<(), ZkError> {
        self.with_timeout(self.connection()?.sync()).await
    }

    /// Creates a node, whose parent must exist.
    pub async fn create(&self, path: &str, data: &[u8], mode: Mode) -> Result<Stat, ZkError> {
        self.check_size(Op::Create { path, data, mode }.request_bytes(self.options()))?;
        self.with_timeout(self.connection()?.create(path, data, mode)).await
    }

    /// Creates a persistent node and all above it, the chroot included, unless they exist. New ones
    /// are empty.
    pub async fn create_all(&self, path: &str) -> Result<(), ZkError> {
        if self.exists(path).await?.is_some() {
            return Ok(());
        }
        match path.rsplit_once('/') {
            Some(("", "")) | None => {}
            Some(("", _)) => Box::pin(self.create_all("/")).await?,
            Some((parent, _)) => Box::pin(self.create_all(parent)).await?,
        }
        let mode = Mode::Persistent;
        self.check_size(Op::Create { path, data: &[], mode }.request_bytes(self.options()))?;
        self.with_timeout(self.connection()?.create_folder(path)).await
    }

    /// Replaces a node's data, if it is still at `version`.
    pub async fn set(&self, path: &str, data: &[u8], version: i32) -> Result<Stat, ZkError> {
        self.check_size(Op::Set { path, data, version }.request_bytes(self.options()))?;
        self.with_timeout(self.connection()?.set(path, data, version)).await
    }

    /// Deletes a node, if it is still at `version` or none is given.
    pub async fn delete(&self, path: &str, version: Option<i32>) -> Result<(), ZkError> {
        self.check_size(Op::Delete { path, version }.request_bytes(self.options()))?;
        self.with_timeout(self.connection()?.delete(path, version)).await
    }

    /// What `weir config set` has given to all hosts, up to date with the leader. Settings that
    /// cannot be read are an error, since they are not the same as none.
    pub async fn shared_settings(&self) -> Result<Pairs, ZkError> {
        let path = join(&self.options().weir_root, SETTINGS);
        self.sync().await?;
        let unusable =
            |why| ZkError::BadOptions(format!("cannot use the shared settings at `{path}`: {why}"));
        let recovery = self.get(&join(&self.options().weir_root, RECOVERY)).await?;
        if recovery.is_some_and(|node| has_lost_settings(&node.data)) {
            return Err(unusable(
                "ZooKeeper has lost some: `weir status` says how to recover".into(),
            ));
        }
        let Some(node) = self.get(&path).await? else { return Ok(Pairs::new()) };
        Ok(decode::<Overrides>(&node.data).map_err(unusable)?.at(clock::wall()).pairs())
    }

    pub(super) fn connection(&self) -> Result<Arc<dyn Connection>, ZkError> {
        self.0.link.borrow().clone().ok_or(ZkError::Disconnected)
    }

    pub(super) fn check_size(&self, bytes: u64) -> Result<(), ZkError> {
        let limit = self.0.max_request.load(Ordering::Relaxed);
        if bytes > limit { Err(ZkError::TooLarge { bytes, limit }) } else { Ok(()) }
    }

    /// The client gives up on a silent server sooner. This catches one that only answers pings.
    pub(super) async fn with_timeout<T>(
        &self,
        call: impl Future<Output = Result<T, ZkError>>,
    ) -> Result<T, ZkError> {
        let reply = tokio::time::timeout(self.options().session_timeout, call).await;
        reply.map_err(|_| ZkError::TimedOut)?
    }
}

fn optional<T>(result: Result<T, ZkError>) -> Result<Option<T>, ZkError> {
    match result {
        Err(ZkError::NoNode) => Ok(None),
        result => result.map(Some),
    }
}

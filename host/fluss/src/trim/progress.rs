//! How far a table's readable snapshot has fallen behind.
//!
//! The node shows this only until it is trimmed. So each trim first leaves the count in a znode of
//! Weir's own, from which any host can carry on after a restart.

use serde::{Deserialize, Serialize};
use weir_base::format::{self, DecodeError};
use weir_zookeeper::client::{Mode, Node, Session, ZkError};
use weir_zookeeper::path::join;

use super::table_plan::List;
use crate::laketable::Fingerprint;

/// The count of commits since the last readable snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The last readable entry, if there is one.
    readable: Option<Fingerprint>,
    /// The last entry that has been counted.
    last: Option<Fingerprint>,
    /// The commits since `readable`, whether or not they are still in the node.
    pub commits_behind: u64,
}

impl Progress {
    /// The count for `list`, carried on from an earlier one if that is of the same stall.
    pub fn of(list: &List, earlier: Option<Self>) -> Self {
        let listed = list.items.iter().rev().take_while(|item| !item.readable).count() as u64;
        let carried = earlier.filter(|earlier| earlier.readable == readable(list)).map(|earlier| {
            // Every trim keeps the last entry, but a host can miss the commits between two trims.
            let new = earlier.last.and_then(|last| list.after(last)).map_or(0, <[_]>::len);
            earlier.commits_behind.saturating_add(new as u64)
        });
        Self {
            readable: readable(list),
            last: list.items.last().map(|item| item.fingerprint),
            commits_behind: listed.max(carried.unwrap_or(0)),
        }
    }

    /// The bytes that commits have added to `list` since this count, if the stall goes on.
    pub(crate) fn appended_bytes(self, list: &List) -> Option<u64> {
        let new = list.after(self.last?).filter(|_| self.readable == readable(list))?;
        // Each brought a comma with it, which all but the last count as their own.
        Some(new.iter().map(|item| item.bytes).sum::<u64>() + u64::from(!new.is_empty()))
    }
}

fn readable(list: &List) -> Option<Fingerprint> {
    list.last_readable().map(|item| item.fingerprint)
}

const VERSION: u32 = 1;

/// The count at the table's last trim. Only a lost connection is an error.
pub async fn load(session: &Session, table_id: u64) -> Result<Option<Progress>, ZkError> {
    match session.get(&path(session, table_id)).await {
        Ok(node) => Ok(node.and_then(|node| format::decode(&node.data, VERSION).ok())),
        Err(error) if error.is_transient() => Err(error),
        Err(_) => Ok(None),
    }
}

/// A failure is only logged, because the trim matters more.
pub(crate) async fn store(session: &Session, table_id: u64, progress: Progress) {
    let path = path(session, table_id);
    let data = format::encode(&progress, VERSION);
    let storing = async {
        match session.get(&path).await? {
            Some(node) if is_newer(&node) => Ok(()),
            Some(node) => session.set(&path, &data, node.stat.version).await.map(drop),
            None => {
                session.create_all(&folder(session)).await?;
                session.create(&path, &data, Mode::Persistent).await.map(drop)
            }
        }
    };
    if let Err(error) = storing.await {
        tracing::warn!(table_id, %error, "cannot record how far the readable snapshot is behind");
    }
}

/// Removes the count of a table that has been dropped.
pub(crate) async fn forget(session: &Session, table_id: u64) {
    let path = path(session, table_id);
    if let Ok(Some(node)) = session.get(&path).await
        && !is_newer(&node)
    {
        // Another host may be first, and what is left behind is a hundred bytes.
        let _ = session.delete(&path, Some(node.stat.version)).await;
    }
}

fn is_newer(node: &Node) -> bool {
    matches!(format::decode::<Progress>(&node.data, VERSION), Err(DecodeError::Newer(_)))
}

fn folder(session: &Session) -> String {
    join(&session.options().weir_root, "retention/progress")
}

fn path(session: &Session, table_id: u64) -> String {
    join(&folder(session), &table_id.to_string())
}

//! Which host reads the lists: the one that trims, or if none would, one of those that observe.
//!
//! It holds an ephemeral znode with a summary, which is all that the other hosts read.

use serde::{Deserialize, Serialize};
use weir_base::{format, text};
use weir_zookeeper::client::{Mode, Session, ZkError};
use weir_zookeeper::path::join;

use crate::trim::election;

/// What the reader tells the other hosts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Summary {
    pub(super) hostname: String,
    pub(super) watching: bool,
    pub(super) table_count: u64,
    pub(super) stalled_count: u64,
    pub(super) unhealthy_count: u64,
}

/// Whether this host is to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    Always,
    /// Unless another host does, or would trim.
    IfNeeded,
    Never,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Reader {
    ThisHost,
    /// It has no summary yet, or is of a release that writes none.
    Unknown,
    Other(Summary),
}

const VERSION: u32 = 1;

/// The parent of all the keepers' znodes.
pub(super) fn folder(session: &Session) -> String {
    join(&session.options().weir_root, "retention")
}

pub(super) fn path(session: &Session) -> String {
    join(&folder(session), "reader")
}

/// Takes, updates or gives up the znode. Only a fault of the connection is an error: a host that is
/// refused the znode reads, because many readers are better than none.
pub(super) async fn settle(
    session: &Session,
    session_id: i64,
    claim: Claim,
    summary: &Summary,
) -> Result<Reader, ZkError> {
    match try_settle(session, session_id, claim, summary).await {
        Err(error) if error.is_transient() => Err(error),
        Err(_) if claim == Claim::Never => Ok(Reader::Unknown),
        // Another host was first, and its znode's event brings its summary.
        Err(ZkError::NodeExists) if claim == Claim::IfNeeded => Ok(Reader::Unknown),
        Err(_) => Ok(Reader::ThisHost),
        settled => settled,
    }
}

async fn try_settle(
    session: &Session,
    session_id: i64,
    claim: Claim,
    summary: &Summary,
) -> Result<Reader, ZkError> {
    let path = path(session);
    let node = session.get(&path).await?;
    if let Some(node) = &node
        && node.stat.ephemeral_owner.is_some_and(|owner| owner != session_id)
    {
        return Ok(if claim == Claim::Always { Reader::ThisHost } else { other(&node.data) });
    }
    let reads = match claim {
        Claim::Always => true,
        Claim::IfNeeded => !election::has_candidates(session).await?,
        Claim::Never => false,
    };
    let data = format::encode(summary, VERSION);
    match node {
        // A persistent znode that somebody left here is in the way of every reader.
        Some(node) if !reads || node.stat.ephemeral_owner.is_none() => {
            session.delete(&path, Some(node.stat.version)).await?;
        }
        Some(node) if node.data != data => _ = session.set(&path, &data, node.stat.version).await?,
        None if reads => {
            session.create_all(&folder(session)).await?;
            session.create(&path, &data, Mode::Ephemeral).await?;
        }
        _ => {}
    }
    Ok(if reads { Reader::ThisHost } else { Reader::Unknown })
}

/// Nobody rewrites another's summary, so one of a later version is read too.
fn other(data: &[u8]) -> Reader {
    let summary: Summary = serde_json::from_slice(data).unwrap_or_default();
    Reader::Other(Summary { hostname: text::printable(&summary.hostname, 256), ..summary })
}

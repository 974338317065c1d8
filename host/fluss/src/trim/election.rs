//! Which host trims: of those that would, the one that has been waiting longest.
//!
//! This only saves work. Every write names the version that it read, so two hosts that both think
//! they lead lose nothing.

use serde::{Deserialize, Serialize};
use weir_base::format;
use weir_base::settings::Pairs;
use weir_zookeeper::client::{Mode, Node, Session, ZkError};
use weir_zookeeper::path::join;
use weir_zookeeper::scan::Limits;

/// What a host that would trim publishes: enough for `weir zk restore` to plan as it does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    /// The hash of its retention module.
    pub policy_sha256: String,
    /// That policy's settings.
    pub policy_settings: Pairs,
    /// The values of `jute.maxbuffer` that it plans with.
    pub limits: Limits,
}

const VERSION: u32 = 1;

/// The parent of one ephemeral znode for each candidate.
pub(crate) fn folder(session: &Session) -> String {
    join(&session.options().weir_root, "retention/keepers")
}

/// Named for the session, so that a create whose reply was lost can be repeated.
fn path(session: &Session, session_id: i64) -> String {
    join(&folder(session), &format!("{session_id:016x}"))
}

/// Joins the queue or keeps its place there, and says whether this host is first.
pub(crate) async fn enter(
    session: &Session,
    session_id: i64,
    candidate: &Candidate,
) -> Result<bool, ZkError> {
    let path = path(session, session_id);
    let data = format::encode(candidate, VERSION);
    let own = match session.get(&path).await? {
        Some(node) if node.data == data => node.stat,
        Some(node) => session.set(&path, &data, node.stat.version).await?,
        None => {
            session.create_all(&folder(session)).await?;
            session.create(&path, &data, Mode::Ephemeral).await?
        }
    };
    Ok(queue(session).await?.iter().all(|node| node.stat.created_zxid >= own.created_zxid))
}

pub(crate) async fn withdraw(session: &Session, session_id: i64) -> Result<(), ZkError> {
    match session.delete(&path(session, session_id), None).await {
        Err(ZkError::NoNode) => Ok(()),
        outcome => outcome,
    }
}

/// Every host that trims or is waiting to. One is `None` if this release cannot read its znode.
pub async fn candidates(session: &Session) -> Result<Vec<Option<Candidate>>, ZkError> {
    Ok(queue(session).await?.iter().map(|node| format::decode(&node.data, VERSION).ok()).collect())
}

async fn queue(session: &Session) -> Result<Vec<Node>, ZkError> {
    let folder = folder(session);
    let mut nodes = Vec::new();
    for name in session.children(&folder).await?.unwrap_or_default() {
        nodes.extend(session.get(&join(&folder, &name)).await?);
    }
    // A persistent znode that somebody left here would lead for ever.
    nodes.retain(|node| node.stat.ephemeral_owner.is_some());
    Ok(nodes)
}

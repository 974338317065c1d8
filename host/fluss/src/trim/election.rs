//! Which host trims: of those that would, the one that has been waiting longest.
//!
//! This only saves work. Every write names the version that it read, so two hosts that both think
//! they lead lose nothing.

use serde::{Deserialize, Serialize};
use weir_base::format;
use weir_base::settings::Pairs;
use weir_zookeeper::client::{Mode, Session, Stat, ZkError};
use weir_zookeeper::path::join;
use weir_zookeeper::scan::Limits;

/// What a host that would trim publishes: enough for others to plan as it does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    /// The hash of its retention module.
    pub policy_sha256: String,
    /// That policy's settings.
    pub policy_settings: Pairs,
    /// The values of `jute.maxbuffer` that it plans with.
    pub limits: Limits,
    /// Whether it tells the policy which snapshots the lake retains.
    #[serde(default)]
    pub reads_lake: bool,
    /// Its name in the fleet. Weir 1.0 gives none.
    #[serde(default)]
    pub name: Option<String>,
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

/// A candidate's place in the queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    own: String,
    created_zxid: i64,
    /// Any one candidate that has waited longer. Until it goes, no other matters.
    ahead: Option<String>,
}

impl Place {
    pub(crate) fn is_first(&self) -> bool {
        self.ahead.is_none()
    }

    /// Whether a change of this znode can change the place.
    pub(crate) fn depends_on(&self, path: &str) -> bool {
        self.own == path || self.ahead.as_deref() == Some(path)
    }
}

/// Joins the queue or keeps its place there. A place that has not changed costs two requests,
/// however long the queue is.
pub(crate) async fn enter(
    session: &Session,
    session_id: i64,
    candidate: &Candidate,
    known: Option<Place>,
) -> Result<Place, ZkError> {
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
    let created_zxid = own.created_zxid;
    if let Some(known) = known.filter(|it| it.own == path && it.created_zxid == created_zxid) {
        let Some(ahead) = &known.ahead else { return Ok(known) };
        if joined_before(session, ahead, created_zxid).await? {
            return Ok(known);
        }
    }
    Ok(Place { own: path, created_zxid, ahead: any_before(session, created_zxid).await? })
}

/// Whether any host trims.
pub(crate) async fn has_candidates(session: &Session) -> Result<bool, ZkError> {
    Ok(any_before(session, i64::MAX).await?.is_some())
}

/// Searches in random order, so that few hosts wake when one leaves.
async fn any_before(session: &Session, zxid: i64) -> Result<Option<String>, ZkError> {
    let folder = folder(session);
    let mut names = session.children(&folder).await?.unwrap_or_default();
    fastrand::shuffle(&mut names);
    for path in names.iter().map(|name| join(&folder, name)) {
        if joined_before(session, &path, zxid).await? {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

async fn joined_before(session: &Session, path: &str, zxid: i64) -> Result<bool, ZkError> {
    Ok(session.exists(path).await?.is_some_and(|stat| is_live(&stat) && stat.created_zxid < zxid))
}

/// A persistent znode that somebody left in the queue would lead for ever.
fn is_live(stat: &Stat) -> bool {
    stat.ephemeral_owner.is_some()
}

pub(crate) async fn withdraw(session: &Session, session_id: i64) -> Result<(), ZkError> {
    match session.delete(&path(session, session_id), None).await {
        Err(ZkError::NoNode) => Ok(()),
        outcome => outcome,
    }
}

/// Every other host that trims or is waiting to. One is `None` if this release cannot read its znode.
pub async fn candidates(session: &Session) -> Result<Vec<Option<Candidate>>, ZkError> {
    let folder = folder(session);
    let own = session.state().session_id();
    let mut candidates = Vec::new();
    for name in session.children(&folder).await?.unwrap_or_default() {
        let node = session.get(&join(&folder, &name)).await?;
        let node = node.filter(|it| is_live(&it.stat) && it.stat.ephemeral_owner != own);
        candidates.extend(node.map(|node| format::decode(&node.data, VERSION).ok()));
    }
    Ok(candidates)
}

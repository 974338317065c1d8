//! Walks any ZooKeeper tree for the znodes and child lists that are nearest their limits.
//!
//! It reads stats and names but never data, so it is cheap and can see a znode that is too large
//! for other clients to read.

mod limits;

use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;
use weir_base::{clock, text};

pub use self::limits::{Limit, Limits};
use crate::client::{Session, ZkError};
use crate::path::join;
use crate::size;

/// The share of a limit past which a znode deserves attention.
pub const WARN_RATIO: f64 = 0.8;

/// What to walk, and what to report.
#[derive(Clone, Debug)]
pub struct ScanOptions {
    /// The top of the tree.
    pub path: String,
    /// How many znodes to report, and how many child lists.
    pub top: usize,
    /// The share of a limit past which a finding counts as a warning.
    pub warn_ratio: f64,
}

/// What a walk has found so far.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scan {
    /// The servers' `jute.maxbuffer`, as the settings give it.
    pub max_request: u64,
    /// The readers' `jute.maxbuffer`.
    pub max_reply: u64,
    /// How many znodes were measured.
    pub scanned: u64,
    /// How many znodes and child lists are past the warning level, reported or not.
    pub warnings: u64,
    /// How many znodes an ACL hid, each with all below it.
    pub denied: u64,
    /// The first few of those, and at least one. So the top of the tree is here if it is hidden.
    pub denied_paths: Vec<String>,
    /// The fullest first.
    pub znodes: Vec<Finding>,
    /// The fullest first.
    pub child_lists: Vec<Finding>,
}

/// A znode's data, or the list of its children.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The znode.
    pub path: String,
    /// The size of the data, or of the names as a reply lists them.
    pub bytes: u64,
    /// How many children it has.
    pub children: u64,
    /// The request or reply that comes nearest its limit, in bytes.
    pub packet_bytes: u64,
    /// Which limit that is.
    pub limit: Limit,
    /// The packet's size divided by the limit.
    pub share: f64,
}

/// Walks the tree, calling `progress` after each batch of znodes.
pub async fn scan(
    session: &Session,
    limits: Limits,
    options: &ScanOptions,
    mut progress: impl FnMut(&Scan),
) -> Result<Scan, ZkError> {
    session.exists(&options.path).await?.ok_or(ZkError::NoNode)?;
    let Limits { max_request, max_reply } = limits;
    let mut scan = Scan { max_request, max_reply, ..Scan::default() };
    // Depth first, so that only the siblings along one branch are held at a time.
    let mut pending = vec![options.path.clone()];
    while !pending.is_empty() {
        let batch = pending.split_off(pending.len().saturating_sub(BATCH));
        let visits = join_all(batch.iter().map(|path| visit(session, path))).await;
        for (path, visit) in batch.into_iter().zip(visits) {
            let ScannedZnode { data_bytes, names, denied } = visit?;
            if let Some(bytes) = data_bytes {
                let full_path = session.options().full_path(&path);
                let (limit, packet_bytes, share) = limits.of_data(&full_path, bytes);
                let (path, children) = (path.clone(), names.len() as u64);
                let finding = Finding { path, bytes, children, packet_bytes, limit, share };
                scan.scanned += 1;
                scan.warnings += u64::from(share > options.warn_ratio);
                rank(&mut scan.znodes, finding, options.top);
            }
            if !names.is_empty() {
                let finding = child_list(&path, &names, limits);
                scan.warnings += u64::from(finding.share > options.warn_ratio);
                rank(&mut scan.child_lists, finding, options.top);
                pending.extend(names.iter().map(|name| join(&path, name)));
            }
            scan.denied += u64::from(denied);
            if denied && scan.denied_paths.len() < options.top.max(1) {
                scan.denied_paths.push(path);
            }
        }
        progress(&scan);
    }
    Ok(scan)
}

/// The calls in flight: enough to hide the round trip, and well under a server's limit of 1,000.
const BATCH: usize = 128;

#[derive(Default)]
struct ScannedZnode {
    /// None if the znode has gone, or its stat is hidden.
    data_bytes: Option<u64>,
    names: Vec<String>,
    denied: bool,
}

/// A long walk should survive the election of a new leader, so it waits to reconnect.
async fn visit(session: &Session, path: &str) -> Result<ScannedZnode, ZkError> {
    let deadline = clock::now() + 2 * session.options().session_timeout;
    loop {
        let mut znode = ScannedZnode::default();
        match read(session, path, &mut znode).await {
            Err(ZkError::NoAuth) => return Ok(ScannedZnode { denied: true, ..znode }),
            Err(error) if error.is_transient() && clock::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            Err(ZkError::Refused(why)) => {
                return Err(ZkError::Refused(format!("`{}`: {why}", text::printable(path, 256))));
            }
            outcome => return outcome.map(|()| znode),
        }
    }
}

async fn read(session: &Session, path: &str, znode: &mut ScannedZnode) -> Result<(), ZkError> {
    let Some(stat) = session.exists(path).await? else { return Ok(()) };
    znode.data_bytes = Some(stat.data_bytes);
    if stat.children > 0 {
        znode.names = session.children(path).await?.unwrap_or_default();
    }
    Ok(())
}

fn child_list(path: &str, names: &[String], limits: Limits) -> Finding {
    let bytes = names.iter().map(|name| size::field(name.len() as u64)).sum();
    let packet_bytes = size::children_reply(bytes);
    Finding {
        path: path.to_owned(),
        bytes,
        children: names.len() as u64,
        packet_bytes,
        limit: Limit::Reply,
        share: packet_bytes as f64 / limits.max_reply as f64,
    }
}

fn rank(ranking: &mut Vec<Finding>, finding: Finding, top: usize) {
    let is_ahead = |other: &Finding| (other.share, &finding.path) > (finding.share, &other.path);
    let place = ranking.partition_point(is_ahead);
    if place < top {
        ranking.insert(place, finding);
        ranking.truncate(top);
    }
}

//! The `proxy` section of a status report.

use std::net::SocketAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Outcome, Reason};
use crate::keys::Mode;

/// What the ZooKeeper proxy is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProxyStatus {
    /// Whether it refuses, or only reports.
    pub mode: Mode,
    /// The largest request that passes.
    pub max_request: u64,
    /// The largest reply that passes, if replies are guarded.
    pub max_reply: Option<u64>,
    /// One for each member.
    pub routes: Vec<RouteStatus>,
    /// What has become of creates, setDatas and multis.
    pub writes: WriteCounts,
    /// How many findings there have been, by kind.
    pub totals: Vec<FindingCount>,
    /// The latest findings, the latest first.
    pub findings: Vec<RecentFinding>,
    /// How often a client has read `/zookeeper/config`.
    pub config_reads: u64,
    /// How many clients spoke TLS to the proxy, and so went unguarded.
    pub tls_clients: u64,
    /// Its mode and its counts in one line, as `weir status` and the status page show them.
    #[serde(default)]
    pub words: String,
}

/// One local port and its member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RouteStatus {
    /// Where clients connect.
    pub listen: SocketAddr,
    /// The member.
    pub member: String,
    /// Whether the way to the member is TLS.
    pub tls: bool,
    /// The connections that are open.
    pub connections: u64,
    /// The connections that there have been.
    pub accepted: u64,
    /// Those that the proxy ended itself.
    pub dropped: DropCounts,
    /// The bytes read from clients.
    pub request_bytes: u64,
    /// The bytes read from the member.
    pub reply_bytes: u64,
    /// Why the last client could not be served, until one can or five minutes pass.
    pub last_error: Option<String>,
}

/// Why the proxy ended connections.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DropCounts {
    /// There were too many.
    pub over_limit: u64,
    /// The client sent no handshake in time.
    pub silent: u64,
    /// One end did not speak ZooKeeper's protocol.
    pub malformed: u64,
    /// The member could not be reached, or hung up on the handshake.
    pub unreachable: u64,
    /// One end stopped reading for longer than the session lives.
    pub stalled: u64,
}

/// What has become of writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteCounts {
    /// They passed.
    pub allowed: u64,
    /// They passed with a warning.
    pub warned: u64,
    /// They passed against the policy, being exempt from it.
    pub exempt: u64,
    /// They passed only because the proxy is observing.
    pub would_refuse: u64,
    /// They were refused.
    pub refused: u64,
}

/// How many findings of one kind there have been.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FindingCount {
    /// Which limit.
    pub reason: Reason,
    /// What the proxy did.
    pub outcome: Outcome,
    /// How often.
    pub count: u64,
}

/// The latest of like findings on one path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecentFinding {
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
    /// When.
    pub at: Timestamp,
    /// How often, since it entered the list.
    pub count: u64,
    /// Whether it is still the last that was heard of the path, within the hour.
    pub standing: bool,
}

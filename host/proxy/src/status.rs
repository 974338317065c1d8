//! The `proxy` section of a status report.

use std::net::SocketAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Outcome, Reason};
use crate::keys::Mode;

/// What the ZooKeeper proxy is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ProxyStatus {
    /// Whether it refuses, or only reports.
    pub mode: Mode,
    /// The largest request that passes.
    pub max_request: u64,
    /// The largest reply that passes, if replies are guarded.
    pub max_reply: Option<u64>,
    /// One for each member.
    pub routes: Vec<RouteStatus>,
    /// What has become of creates, setDatas and multis, and of other requests over the limit.
    pub writes: WriteCounts,
    /// How many findings there have been, by kind.
    pub totals: Vec<FindingCount>,
    /// The latest findings, the latest first.
    pub findings: Vec<RecentFinding>,
    /// How often a client has read `/zookeeper/config`.
    pub config_reads: u64,
    /// How many clients spoke TLS to the proxy, and so went unguarded.
    pub tls_clients: u64,
    /// How many writes were judged by the hard limits alone, because the policy was too slow.
    #[serde(default)]
    pub policy_skips: u64,
    /// The memory that connections share.
    #[serde(default)]
    pub memory: MemoryStatus,
    /// Its mode and its counts in one line, as `weir status` and the status page show them.
    #[serde(default)]
    pub words: String,
}

/// The memory that connections share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MemoryStatus {
    /// What connections hold or have reserved.
    pub used_bytes: u64,
    /// The value of `weir.proxy.max-memory`.
    pub limit_bytes: u64,
    /// The connections that wait for memory for a large write.
    pub waiting: u64,
}

/// One local port and its member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RouteStatus {
    /// Where clients connect.
    pub listen: SocketAddr,
    /// The member, as `HOST:PORT`.
    pub member: String,
    /// Whether the way to the member is TLS.
    pub tls: bool,
    /// The connections that are open.
    pub connections: u64,
    /// The connections accepted since the start.
    pub accepted: u64,
    /// Those that the proxy ended itself.
    pub dropped: DropCounts,
    /// The bytes read from clients.
    pub request_bytes: u64,
    /// The bytes read from the member.
    pub reply_bytes: u64,
    /// Why the last client could not be served, until one can or five minutes pass.
    pub last_error: Option<String>,
    /// Whether the member is older than 3.6, so that ephemeral znodes are not limited here.
    #[serde(default)]
    pub member_too_old: bool,
}

/// Why the proxy ended connections.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DropCounts {
    /// There were too many.
    pub over_limit: u64,
    /// The client sent no handshake in time.
    pub silent: u64,
    /// One end did not speak ZooKeeper's protocol.
    pub malformed: u64,
    /// The member could not be reached, or hung up on the handshake.
    pub unreachable: u64,
    /// One end stopped reading for longer than the session lives, or a write kept memory for too
    /// long while others waited for it.
    pub stalled: u64,
}

/// What has become of writes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "ProxyWriteCounts"))]
#[expect(missing_docs, reason = "the names describe the fields")]
#[non_exhaustive]
pub struct WriteCounts {
    pub allowed: u64,
    pub warned: u64,
    /// The policy rejected them, but they passed because they are exempt.
    pub exempt: u64,
    /// They passed only because the proxy is observing.
    pub would_refuse: u64,
    pub refused: u64,
}

/// How many findings of one kind there have been.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[expect(missing_docs, reason = "the names describe the fields")]
#[non_exhaustive]
pub struct FindingCount {
    pub reason: Reason,
    pub outcome: Outcome,
    pub count: u64,
}

/// The latest finding with one path, reason and outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RecentFinding {
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
    /// When it was last found.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub at: Timestamp,
    /// How often, since it entered the list.
    pub count: u64,
    /// Whether it is still current: under an hour old, and not replaced by a newer event on the
    /// path.
    pub standing: bool,
}

/// The words for a status, which follow from its other fields.
pub fn describe(proxy: &ProxyStatus) -> String {
    let WriteCounts { refused, would_refuse, warned, .. } = proxy.writes;
    format!(
        "{}. Routes: {}. Connections: {}. Writes: {refused} refused, {would_refuse} would be \
         refused, {warned} passed with a warning.",
        if proxy.mode == Mode::Enforce { "Enforcing" } else { "Observing" },
        proxy.routes.len(),
        proxy.routes.iter().map(|route| route.connections).sum::<u64>(),
    )
}

//! The `cluster` section of status.

use serde::{Deserialize, Serialize};
use weir_base::headroom::{Headroom, Health, Unit};
use weir_base::status_builder::StatusBuilder;
use weir_base::{clock, text};
use weir_engine::decision::admission::{Request, Server};

use super::AdmissionService;
use super::keys::{ADVERTISED_MEMORY, MEMORY_RESERVED, PID};
use super::local_resources::Advertised;
use crate::alerts;

/// The `cluster` section of status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ClusterStatus {
    /// The KV buckets that count, reservations included.
    pub kv_leader_replica_count: u64,
    /// How many the cluster can hold: -1 with no limit, and none if the policy cannot say.
    pub kv_leader_replica_capacity: Option<i64>,
    /// The part of the count that is reserved, and not shown by Fluss.
    pub reserved: u64,
    /// How many names the ledger holds.
    pub reservations: usize,
    /// Whether the figures are out of date, as they are while ZooKeeper is unreachable.
    pub stale: bool,
    /// How many servers count.
    pub live_servers: usize,
    /// How many of them report their memory.
    pub servers_with_memory: usize,
    /// How many of them refuse client writes.
    pub servers_locked: usize,
    /// The first 100 of them, locked ones first.
    pub servers: Vec<Server>,
    /// This host's id, if it has one.
    pub server_id: Option<String>,
    /// What this host advertises.
    pub resources: Advertised,
    /// This host's verdicts on creates.
    pub verdicts: Verdicts,
    /// None for a standalone host.
    pub zookeeper: Option<ZooKeeperStatus>,
}

/// Verdicts on creates since the start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "AdmissionVerdicts")
)]
#[non_exhaustive]
pub struct Verdicts {
    /// Creates that were admitted.
    pub allowed: u64,
    /// The part of `allowed` that could not be reserved, while the limit was off.
    pub uncounted: u64,
    /// Creates that the policy refused.
    pub rejected: u64,
    /// Creates that got a retriable error, because Weir could not decide.
    pub unavailable: u64,
}

/// This host's place in the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ZooKeeperStatus {
    /// The connect string.
    pub address: String,
    /// Weir's root.
    pub root: String,
    /// The session, in hex, while there is a connection.
    pub session_id: Option<String>,
    /// How many Weir hosts are registered.
    pub hosts: usize,
    /// The first of the server ids that more than one host claims.
    pub duplicate_ids: Vec<String>,
    /// Fluss's root, if it exists.
    pub fluss_root: Option<String>,
    /// How many tables Fluss has, of either kind.
    pub fluss_tables: usize,
    /// How many znodes do not count, because they are unreadable or incomplete.
    #[serde(rename = "passed_over_count")]
    pub skipped_count: usize,
    /// The first of them, each with its reason.
    #[serde(rename = "passed_over")]
    pub skipped: Vec<String>,
    /// Whether this host counts the KV buckets itself. Otherwise it shows another host's count.
    #[serde(default)]
    pub counts_buckets: bool,
    /// What ZooKeeper has lost, until `weir cluster recover` is run.
    pub loss: Option<LossStatus>,
}

/// What ZooKeeper no longer has, after it came back empty or from an older copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct LossStatus {
    /// The name of the host that noticed first.
    pub noticed_by: String,
    /// Whether it has lost the ledger, or changes to it.
    pub ledger: bool,
    /// Whether it has lost changes to the shared settings.
    pub settings: bool,
    /// Whether it has lost changes to Fluss's dynamic config.
    pub fluss_config: bool,
}

impl AdmissionService {
    /// The `cluster` section of status, without its `zookeeper` part.
    pub fn status(&self, builder: &mut StatusBuilder) -> ClusterStatus {
        let snapshot = self.snapshot();
        let mut input = self.input(&snapshot, Request::Capacity);
        // An idle host need not call the policy to learn that nothing is limited.
        let capacity = if self.is_limit_on() {
            self.policy.decide(&input).ok().map(|r| r.capacity)
        } else {
            Some(None)
        };
        let count = |is: fn(&Server) -> bool| input.servers.iter().filter(|s| is(s)).count();
        let verdicts = self.verdicts.lock().clone();
        let status = ClusterStatus {
            kv_leader_replica_count: input.in_use,
            kv_leader_replica_capacity: capacity
                .map(|limit| limit.map_or(-1, |limit| limit.try_into().unwrap_or(i64::MAX))),
            reserved: input.reserved,
            reservations: snapshot.reservations,
            stale: snapshot.outage.is_some() || snapshot.awaits_count,
            live_servers: input.servers.len(),
            servers_with_memory: count(|server| server.memory_bytes.is_some()),
            servers_locked: count(|server| server.disk_locked),
            servers: {
                input.servers.sort_by_key(|server| !server.disk_locked);
                input.servers.truncate(SERVERS_SHOWN);
                input.servers
            },
            server_id: self.local_resources.server_id(),
            resources: self.local_resources.advertised(clock::now()),
            verdicts,
            zookeeper: None,
        };
        if let Some(outage) = &snapshot.outage {
            let age = text::duration(clock::now().saturating_duration_since(outage.since));
            let message =
                format!("the view of the cluster has been stale for {age}: {}", outage.cause);
            builder.raise(alerts::CLUSTER_STALE, [message]);
        } else if capacity == Some(None) && self.policy.settings().get(&MEMORY_RESERVED) > 0 {
            builder.raise(alerts::REPLICA_LIMIT_OFF, [status.why_unlimited()]);
        }
        if let Some(error) = &status.resources.error {
            let message = format!("cannot read the server's resources: {error}");
            builder.raise(alerts::RESOURCES_UNKNOWN, [message]);
        }
        if self.is_limit_on() || status.kv_leader_replica_count > 0 {
            let mut headroom = status.headroom(self.is_limit_on());
            if !status.stale {
                let mut growth = self.growth.lock();
                growth.observe(clock::now(), status.kv_leader_replica_count as f64);
                headroom.seconds_to_limit =
                    headroom.limit.and_then(|limit| growth.seconds_to(limit as f64));
            }
            builder.headroom.push(headroom);
        }
        status
    }
}

impl ClusterStatus {
    /// Whether the host is standalone, or has found no Fluss in its ZooKeeper.
    pub fn misses_fluss(&self) -> bool {
        self.zookeeper.as_ref().is_none_or(|seen| !self.stale && seen.fluss_root.is_none())
    }

    fn why_unlimited(&self) -> String {
        format!(
            "`{}` is set but nothing is limited, and {} of {} live servers report memory: give \
             more than half of them a server id, and the agent, `{}` or `{}`",
            MEMORY_RESERVED.name(),
            self.servers_with_memory,
            self.live_servers,
            PID.name(),
            ADVERTISED_MEMORY.name(),
        )
    }

    fn headroom(&self, is_limit_on: bool) -> Headroom {
        let used = self.kv_leader_replica_count;
        let limit = self.kv_leader_replica_capacity.and_then(|limit| u64::try_from(limit).ok());
        let is_unknown = self.stale || self.kv_leader_replica_capacity.is_none();
        let (health, action) = match limit {
            _ if is_unknown && is_limit_on => (Health::Unknown, "asking KV creates to retry"),
            _ if is_unknown => (Health::Unknown, "admitting without counting"),
            Some(limit) if used >= limit => (Health::Critical, "refusing new KV tables"),
            Some(limit) if used >= limit - limit / 10 => (Health::Warning, "admitting"),
            Some(_) => (Health::Ok, "admitting"),
            None => (Health::Ok, "counting, with no limit"),
        };
        let used = (!self.stale || self.live_servers > 0).then_some(used);
        Headroom::new("replicas", "KV leaders", Unit::Count, health, action)
            .measured(used, limit, None)
    }
}

const SERVERS_SHOWN: usize = 100;

//! Everything that a host reports, at one moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
pub use weir_base::alerts::Alert;
pub use weir_base::headroom::{Headroom, HeadroomWords, Health, Mark, Unit};
use weir_base::metrics::Metrics;
use weir_base::status_builder::{self, StatusBuilder, overall_health};
use weir_base::{clock, supervisor};
use weir_engine::decision::DecisionKind;
pub use weir_engine::facts::FactStatus;
pub use weir_engine::live_settings::{Change, SettingsStatus};
use weir_engine::policy::log::DecisionLog;
pub use weir_engine::policy::log::DecisionLogStatus;
pub use weir_engine::policy::status::{
    Disagreement, FaultStatus, GenerationRecord, Override, OverrideKind, PolicyStatus, PolicyWords,
    RecentFault, ShadowStatus, Source,
};
pub use weir_engine::refusals::Refusal;
use weir_guards::agents::HostView;
pub use weir_guards::agents::page::PageStatus;
pub use weir_guards::agents::{AgentStatus, AgentWords};
use weir_guards::server;
use weir_zookeeper::keys::unreadable_to_fluss;

use crate::Host;
use crate::host::Parts;

/// The `disk` section.
pub mod disk {
    pub use weir_guards::write::status::{ClassStatus, DiskStatus, VolumeStatus, WriterStatus};
}

/// The `cluster` section.
pub mod cluster {
    pub use weir_engine::decision::admission::Server;
    pub use weir_guards::admission::local_resources::Advertised;
    pub use weir_guards::admission::status::{
        ClusterStatus, LossStatus, Verdicts, ZooKeeperStatus,
    };
}

/// The `backoff` section.
pub mod backoff {
    pub use weir_guards::backoff::status::{BackoffStatus, Tallies, Tally};
}

/// The `commits` section.
pub mod commits {
    pub use weir_guards::metadata::status::{CommitStatus, CommitsStatus, TargetStatus};
}

/// The `proxy` section.
pub mod proxy {
    pub use weir_proxy::finding::{Finding, Outcome, Reason};
    pub use weir_proxy::keys::Mode;
    pub use weir_proxy::status::{
        DropCounts, FindingCount, MemoryStatus, ProxyStatus, RecentFinding, RouteStatus,
        WriteCounts,
    };
}

/// The `retention` section.
pub mod retention {
    pub use weir_fluss::status::{RetentionStatus, Role, TableStatus, Totals};
}

/// The `flink` section.
pub mod flink {
    pub use weir_flink::fit::Fit;
    pub use weir_flink::format::Kind;
    pub use weir_flink::watcher::status::{
        DirStatus, FlinkStatus, JobStatus, OperatorStatus, SnapshotStatus, UnionStatus, Verdicts,
    };
}

/// The `fleet` section.
pub mod fleet {
    pub use weir_fleet::members::FleetStatus;
    pub use weir_fleet::report::{Halt, Progress, State, StoreReport};
    pub use weir_fleet::view::Discovery;
}

/// The `stores` section.
pub mod stores {
    pub use weir_storage::requests::StoreStatus;
}

/// The body of `GET /v1/status`.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Status {
    /// The version of Weir.
    pub version: &'static str,
    /// This server's id, if it has one.
    pub server_id: Option<String>,
    /// When the host started.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub started: Timestamp,
    /// When this was taken.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub now: Timestamp,
    /// The state folder, if there is one.
    pub state_dir: Option<String>,
    /// The worst health of any headroom. An alert makes `ok` a warning, and a failure is critical.
    pub health: Health,
    /// What serves each decision.
    pub policies: BTreeMap<DecisionKind, PolicyStatus>,
    /// The decision log.
    pub decision_log: DecisionLogStatus,
    /// What policies can read by name.
    pub facts: BTreeMap<String, FactStatus>,
    /// The `write` decision.
    pub disk: disk::DiskStatus,
    /// The memory-mapped file of write verdicts.
    pub page: PageStatus,
    /// The agents in servers that have reported.
    pub agents: Vec<AgentStatus>,
    /// The `admission` decision.
    pub cluster: cluster::ClusterStatus,
    /// The `backoff` decision.
    pub backoff: backoff::BackoffStatus,
    /// The `metadata` decision.
    pub commits: commits::CommitsStatus,
    /// The ZooKeeper proxy, if it has routes.
    pub proxy: Option<proxy::ProxyStatus>,
    /// The keeper of lake tables, if the host has an ensemble.
    pub retention: Option<retention::RetentionStatus>,
    /// The checkpoint watcher, if it has folders.
    pub flink: Option<flink::FlinkStatus>,
    /// The requests to each object store that the process has used.
    pub stores: Vec<stores::StoreStatus>,
    /// The settings, and the latest changes to them.
    pub settings: SettingsStatus,
    /// The store that it follows, and the other hosts in brief.
    pub fleet: fleet::FleetStatus,
    /// Everything that can fill up.
    pub headroom: Vec<Headroom>,
    /// Everything that an operator should fix.
    pub alerts: Vec<Alert>,
    /// The parts of the host that do not run. Each is an alert too, and makes `/readyz` fail.
    pub failures: Vec<String>,
    /// Recent refusals, the latest first.
    pub refusals: Vec<Refusal>,
}

impl Host {
    /// A snapshot that serializes to the JSON of `GET /v1/status`. It waits for no disk, policy or
    /// ZooKeeper.
    ///
    /// ```
    /// use weir::policy::DecisionKind;
    /// use weir::status::Source;
    ///
    /// let status = weir::Host::builder().build()?.status();
    /// assert_eq!(status.policies[&DecisionKind::Write].source, Source::Builtin);
    /// # Ok::<(), weir::StartError>(())
    /// ```
    pub fn status(&self) -> Status {
        self.parts.status()
    }
}

impl Parts {
    pub(crate) fn status(&self) -> Status {
        let context = &self.context;
        let builder = &mut StatusBuilder::default();
        supervisor::report(builder, clock::now());
        context.state.report(builder);
        let policies = context.policies.status(builder);
        let disk = context.write.status(builder, clock::now());
        let mut page = self.page.status(builder);
        let mut cluster = self.admission.status(builder);
        cluster.zookeeper = cfg_select! {
            feature = "zookeeper" => self.ensemble.cluster.as_ref().map(|it| it.status(builder)),
            _ => None,
        };
        let backoff = self.backoff.status(builder);
        let commits = self.metadata.status(clock::now(), builder);
        // After the limits that agents enforce, since an unhealthy one makes their headroom unknown.
        let view = HostView { page_id: page.id.as_deref(), misses_fluss: cluster.misses_fluss() };
        let agents = context.agents.status(view, clock::now(), builder);
        if agents.is_empty() {
            self.page.report_if_unread(clock::now(), builder);
        }
        let reporting = agents.iter().filter(|agent| !agent.quiet);
        page.locked_peers.extend(reporting.flat_map(|agent| agent.report.locked_followers.clone()));
        let (proxy, retention) = cfg_select! {
            feature = "zookeeper" => self.ensemble.status(builder),
            _ => (None, None),
        };
        if cluster.zookeeper.as_ref().is_some_and(|it| it.fluss_root.is_some()) {
            let warning = unreadable_to_fluss(&context.settings.current());
            builder.raise(weir_fluss::alerts::MAX_REPLY_TOO_HIGH, warning);
        }
        let flink = self.flink.status(builder);
        let settings = context.settings.status(builder);
        let fleet = context.fleet.status(clock::now(), builder);
        Status {
            version: env!("CARGO_PKG_VERSION"),
            server_id: server::id(&context.settings.current()),
            started: context.started,
            now: clock::wall(),
            state_dir: context.state.path().map(|path| path.display().to_string()),
            health: overall_health(&builder.headroom, &builder.alerts, &builder.failures),
            policies,
            decision_log: context
                .decision_log
                .as_ref()
                .map(DecisionLog::status)
                .unwrap_or_default(),
            facts: context.policies.facts().status(clock::now()),
            disk,
            page,
            agents,
            cluster,
            backoff,
            commits,
            proxy,
            retention,
            flink,
            stores: weir_storage::requests::status(),
            settings,
            fleet,
            headroom: builder.take_headroom(),
            alerts: builder.take_alerts(),
            failures: std::mem::take(&mut builder.failures),
            refusals: context.refusals.recent(),
        }
    }
}

impl Status {
    /// The same report as metrics. `docs/metrics.md` lists them.
    ///
    /// ```
    /// let metrics = weir::Host::builder().build()?.status().metrics();
    /// assert!(metrics.families().any(|(name, _)| name == "weir_disk_write_locked"));
    /// # Ok::<(), weir::StartError>(())
    /// ```
    pub fn metrics(&self) -> Metrics {
        let mut all = Metrics::default();
        let metrics = &mut all;
        status_builder::collect(self.health, &self.headroom, &self.alerts, metrics);
        weir_engine::metrics::collect(&self.policies, &self.decision_log, metrics);
        weir_engine::metrics::collect_inputs(&self.facts, &self.settings, metrics);
        weir_guards::write::metrics::collect(&self.disk, metrics);
        weir_guards::agents::metrics::collect(&self.agents, &self.page, metrics);
        weir_guards::admission::metrics::collect(&self.cluster, metrics);
        weir_guards::backoff::metrics::collect(&self.backoff, metrics);
        weir_guards::metadata::metrics::collect(&self.commits, metrics);
        self.proxy.iter().for_each(|proxy| weir_proxy::metrics::collect(proxy, metrics));
        self.retention.iter().for_each(|keeper| weir_fluss::metrics::collect(keeper, metrics));
        self.flink.iter().for_each(|flink| weir_flink::watcher::metrics::collect(flink, metrics));
        weir_storage::requests::collect(&self.stores, metrics);
        weir_fleet::metrics::collect(&self.fleet, metrics);
        all
    }
}

#[test]
fn a_page_that_nothing_has_read_for_a_minute_is_an_alert() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("verdicts").display().to_string();
    let host = Host::builder().data_dir(folder.path()).set("weir.page.file", page).build().unwrap();
    let kinds_after = |seconds| {
        let mut builder = StatusBuilder::default();
        let now = clock::now() + std::time::Duration::from_secs(seconds);
        host.parts.page.report_if_unread(now, &mut builder);
        Vec::from_iter(builder.alerts.into_iter().map(|alert| alert.kind))
    };
    assert_eq!([kinds_after(0), kinds_after(60)], [vec![], vec!["agent_missing"]]);
    host.write_gate("client").unwrap().check();
    assert!(kinds_after(60).is_empty());
}

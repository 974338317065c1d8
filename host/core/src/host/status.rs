//! Everything that a host reports, at one moment.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::{Host, admission, backoff, flink, metadata, page, proxy, retention};
use crate::clock;
use crate::decision::DecisionKind;
use crate::guard::write::status::DiskStatus;
use crate::outlook::{Alert, Headroom, Outlook, Refusal};
use crate::policy::log::{DecisionLog, DecisionLogStatus};
use crate::policy::status::PolicyStatus;
use crate::service::agents::{AgentStatus, HostView};
use crate::service::settings::SettingsStatus;

/// The body of `GET /v1/status`.
#[derive(Serialize)]
pub struct Status {
    /// Of Weir.
    pub version: &'static str,
    /// This server's id, if it has one.
    pub server_id: Option<String>,
    /// When the host started.
    pub started: Timestamp,
    /// When this was taken.
    pub now: Timestamp,
    /// The state folder, if there is one.
    pub state_dir: Option<String>,
    /// What serves each decision.
    pub policies: BTreeMap<DecisionKind, PolicyStatus>,
    /// The decision log.
    pub decision_log: DecisionLogStatus,
    /// The `write` decision.
    pub disk: DiskStatus,
    /// The memory-mapped file of write verdicts.
    pub page: page::Status,
    /// The agents in servers that have reported.
    pub agents: Vec<AgentStatus>,
    /// The `admission` decision.
    pub cluster: admission::Status,
    /// The `backoff` decision.
    pub backoff: backoff::Status,
    /// The `metadata` decision.
    pub commits: metadata::Status,
    /// The ZooKeeper proxy.
    pub proxy: proxy::Status,
    /// The `retention` decision and the keeper.
    pub retention: retention::Status,
    /// The checkpoint watcher.
    pub flink: flink::Status,
    /// The settings, and the latest changes to them.
    pub settings: SettingsStatus,
    /// Everything that can fill up, the most urgent first.
    pub headroom: Vec<Headroom>,
    /// All that an operator should mend.
    pub alerts: Vec<Alert>,
    /// The latest first.
    pub refusals: Vec<Refusal>,
}

impl Host {
    /// A snapshot that serializes to the JSON of `GET /v1/status`. It waits for no disk, policy or
    /// ZooKeeper.
    ///
    /// ```
    /// let status = serde_json::to_value(weir::Host::builder().build()?.status())?;
    /// assert_eq!(status["policies"]["write"]["source"], "builtin");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn status(&self) -> impl Serialize + use<> {
        status(self)
    }
}

/// The snapshot, with its fields in reach.
pub fn status(host: &Host) -> Status {
    let (parts, context) = (&*host.parts, host.context());
    let outlook = &mut Outlook::default();
    context.state.report(outlook);
    let policies = context.policies.status(outlook);
    let disk = context.write.status(outlook, clock::now());
    let mut page = parts.page.status(outlook);
    let cluster = parts.admission.status(outlook);
    let backoff = parts.backoff.status(outlook);
    let commits = parts.metadata.status(outlook);
    // After the limits that agents enforce, since an unhealthy one makes their headroom unknown.
    let view = HostView { page_id: page.id.as_deref(), misses_fluss: cluster.misses_fluss() };
    let agents = context.agents.status(view, clock::now(), outlook);
    let reporting = agents.iter().filter(|agent| !agent.quiet);
    page.locked_peers.extend(reporting.flat_map(|agent| agent.report.locked_followers.clone()));
    Status {
        version: env!("CARGO_PKG_VERSION"),
        server_id: context.settings.current().server_id(),
        started: context.started,
        now: clock::wall(),
        state_dir: context.state.path().map(|path| path.display().to_string()),
        policies,
        decision_log: context.decision_log.as_ref().map(DecisionLog::status).unwrap_or_default(),
        disk,
        page,
        agents,
        cluster,
        backoff,
        commits,
        proxy: parts.proxy.status(outlook),
        retention: parts.retention.status(outlook),
        flink: parts.flink.status(outlook),
        settings: context.settings.status(outlook),
        headroom: outlook.take_headroom(),
        alerts: outlook.take_alerts(),
        refusals: context.refusals.recent(),
    }
}

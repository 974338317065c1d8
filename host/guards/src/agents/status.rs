//! The `agents` section of status, and what makes an agent an alert.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_base::alerts::Alert;
use weir_base::headroom::{Headroom, Health};
use weir_base::settings::{Layer, Settings};
use weir_base::status_builder::StatusBuilder;
use weir_base::{clock, text};

use super::keys::DELIVERY_TIMEOUT;
use super::{AgentReport, Agents, WriteCounts, is_another_hosts};
use crate::server::folders::{client_dirs, data_dirs, is_named_by_fluss, naming_layer, normalize};
use crate::write::page::keys as page;
use crate::{alerts, server};

/// One agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AgentStatus {
    /// Such as `fluss tablet-server 3`.
    pub name: String,
    /// Whether nothing is known to be wrong with it. Otherwise an alert says what is.
    pub healthy: bool,
    /// Whether its reports have stopped.
    pub quiet: bool,
    /// The age of its last report.
    pub report_age_ms: u64,
    /// Its state and its writes as people read them.
    #[serde(default)]
    pub words: AgentWords,
    /// That report.
    #[serde(flatten)]
    pub report: AgentReport,
}

/// The wording that `weir status` and the status page show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AgentWords {
    /// `guarding`, `quiet` or `impaired`.
    pub state: String,
    /// What has happened to the writes of each class.
    pub writes: BTreeMap<String, String>,
}

/// What an agent's report is compared with.
#[derive(Clone, Copy, Debug)]
pub struct HostView<'a> {
    /// The id of this host's verdict page, if it has one.
    pub page_id: Option<&'a str>,
    /// Whether this host does not see the znodes of a Fluss cluster.
    pub misses_fluss: bool,
}

/// Ten reports, which is more than a long garbage collection in the server.
pub(crate) const QUIET_AFTER: Duration = Duration::from_secs(10);

impl Agents {
    /// The `agents` section of status. Call it after the guards have added their headroom.
    pub fn status(
        &self,
        host: HostView<'_>,
        now: Instant,
        builder: &mut StatusBuilder,
    ) -> Vec<AgentStatus> {
        let settings = self.settings.borrow().clone();
        let mut agents = Vec::new();
        for received in self.latest.lock().iter() {
            let report = received.report.clone();
            let name = report.name();
            let age = now.saturating_duration_since(received.at);
            let quiet = age >= QUIET_AFTER;
            if quiet && is_another_hosts(&report, &settings) {
                // Its address has been corrected.
                continue;
            }
            let problems = if quiet {
                vec![format!(
                    "has not reported for {}. Its server is down, has a wrong token, or runs \
                     without the agent and is not guarded. If that is intended, restart Weir",
                    text::duration(age)
                )]
            } else {
                problems(&report, &settings, host)
            };
            let healthy = problems.is_empty();
            let kind = if quiet { alerts::AGENT_QUIET } else { alerts::AGENT_IMPAIRED };
            builder.raise(kind, problems.iter().map(|it| format!("the agent in {name} {it}")));
            builder.alerts.extend(long_pause(&report, &settings).filter(|_| !quiet));
            let report_age_ms = clock::millis(age);

            let words = AgentWords::default();
            let agent = AgentStatus { name, healthy, quiet, report_age_ms, words, report };
            agents.push(AgentStatus { words: describe(&agent), ..agent });
        }
        builder.headroom.iter_mut().for_each(|item| mark_if_unenforced(item, &agents));
        agents.sort_by(|a, b| a.name.cmp(&b.name));
        agents
    }
}

/// The words for a status, which follow from its other fields.
pub fn describe(agent: &AgentStatus) -> AgentWords {
    let state = match (agent.healthy, agent.quiet) {
        (true, _) => "guarding",
        (false, true) => "quiet",
        (false, false) => "impaired",
    };
    let classes = agent.report.classes.iter();
    let writes = classes.map(|(class, counts)| (class.clone(), describe_writes(counts)));
    AgentWords { state: state.to_owned(), writes: writes.collect() }
}

fn describe_writes(counts: &WriteCounts) -> String {
    let passed = format!("{} ({})", counts.passed_writes, text::size(counts.passed_bytes));
    let refused = format!("{} ({})", counts.refused_writes, text::size(counts.refused_bytes));
    let text = format!("passed {passed}, refused {refused}");
    match counts.dropped_writes {
        0 => text,
        lost => format!("{text}, of which {lost} had acks=0 and are lost"),
    }
}

/// A limit is not shown as safe while the agent that enforces it is unhealthy.
fn mark_if_unenforced(item: &mut Headroom, agents: &[AgentStatus]) {
    let enforces = |agent: &&AgentStatus| match item.kind.as_str() {
        "disk" | "inodes" => agent.report.stores_data,
        "replicas" => agent.report.role == "coordinator",
        "commit" if item.name == "zookeeper" => agent.report.role == "coordinator",
        "commit" if item.name == "kraft" => agent.report.role.contains("controller"),
        _ => false,
    };
    if agents.iter().filter(enforces).any(|agent| !agent.healthy) {
        item.health = item.health.max(Health::Unknown);
        item.action.push_str("; the agent may not enforce this");
    }
}

/// Kafka's producers give up on a record after a while, so this comes before they do.
fn long_pause(report: &AgentReport, settings: &Settings) -> Option<Alert> {
    let paused = Duration::from_millis(report.paused_ms);
    let timeout = settings.get(&DELIVERY_TIMEOUT);
    let message = format!(
        "producers on {} have been paused for {}. Their sends fail after `delivery.timeout.ms`, \
         assumed to be {}. Free up space on each locked broker now",
        report.name(),
        text::duration(paused),
        text::duration(timeout)
    );
    (report.server == "kafka" && paused >= timeout / 2)
        .then(|| alerts::PRODUCERS_PAUSED.alert(message))
}

/// A server's folder that this host does not sample. An operator who names the folders may have
/// mounted them elsewhere, so those settings are trusted.
fn unguarded_dir<'a>(report: &'a AgentReport, settings: &Settings) -> Option<&'a String> {
    if naming_layer(settings) > Some(Layer::Default) && !is_named_by_fluss(settings) {
        return None;
    }
    let lacks = |guarded: Vec<PathBuf>, dir: &str| {
        let mut absolute = guarded.into_iter().flat_map(std::path::absolute);
        !absolute.any(|own| text::path(&normalize(&own)) == dir)
    };
    let data = report.data_dirs.iter().find(|dir| lacks(client_dirs(settings), dir));
    data.or(report.metadata_dir.as_ref().filter(|dir| lacks(data_dirs(settings), dir)))
}

/// Each one ends a sentence that starts with the agent's name.
fn problems(report: &AgentReport, settings: &Settings, host: HostView<'_>) -> Vec<String> {
    let mut problems = Vec::new();
    for (name, hook) in &report.hooks {
        let error = hook.error.as_deref().unwrap_or("no cause was given");
        if !hook.bound {
            problems.push(format!(
                "could not bind its hook `{name}`, so that part of the server is not guarded: \
                 {error}"
            ));
        } else if hook.error.is_some() {
            problems.push(format!(
                "let requests pass unchecked, because its hook `{name}` failed: {error}. The \
                 server's log has the details"
            ));
        }
    }
    if !report.version_known {
        problems.push(format!(
            "does not know version `{}` of its server, and may miss some of its requests. Upgrade \
             the agent",
            report.server_version
        ));
    }
    if report.page.state != "live" || report.page.id.as_deref() != host.page_id {
        let error = report.page.error.as_deref().unwrap_or("it reads the page of another host");
        let fix = match settings.get(&page::FILE) {
            Some(file) => format!("Its `-Dweir.page` must lead to `{}`", text::path(&file)),
            None => format!("Set `{}`, and restart Weir", page::FILE.name()),
        };
        problems.push(format!("does not get this host's verdicts: {error}. {fix}"));
    }
    if is_another_hosts(report, settings) {
        problems.push(format!(
            "reports to the host of server `{}`. Give it the `-Dweir.address` of its own host",
            server::id(settings).unwrap_or_default()
        ));
    } else if let Some(dir) = unguarded_dir(report, settings) {
        let fix = match report.server.as_str() {
            "kafka" => "the server's `log.dirs` and `metadata.log.dir`",
            _ => "that folder with `--data-dir`",
        };
        problems.push(format!(
            "writes to `{dir}`, which this host does not guard. Give Weir {fix}, and restart it"
        ));
    } else if report.server == "fluss"
        && report.server_id.is_some()
        && server::id(settings).is_none()
    {
        problems.push(
            "reports to a host that has no server id, so other servers never learn of its lock or \
             its memory. Set `weir.server-id`"
                .to_owned(),
        );
    }
    if host.misses_fluss && report.server == "fluss" {
        problems.push(
            "reports to a host that sees no Fluss cluster, so tables are not counted and followers \
             are not protected. Give Weir the server's `zookeeper.address` and \
             `zookeeper.path.root`"
                .to_owned(),
        );
    }
    problems
}

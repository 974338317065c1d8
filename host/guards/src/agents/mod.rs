//! The agents that report to this host from inside their servers.

pub mod keys;
pub mod metrics;
pub mod page;
mod report;
mod status;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::watch;
use weir_base::settings::{Settings, SettingsWatch};
use weir_base::wait::set_if_changed;

pub use self::report::{
    AgentReport, AgentSettings, ClassPatterns, HookReport, PageReport, WriteCounts,
};
pub(crate) use self::status::QUIET_AFTER;
pub use self::status::{AgentStatus, AgentWords, HostView, describe};
use crate::admission::local_resources::LocalServer;
use crate::server;
use crate::write::traffic::Traffic;

/// The latest report of each agent. One that stops reporting stays, so that its silence raises an
/// alert.
pub struct Agents {
    settings: SettingsWatch,
    /// The one that reported last is last.
    latest: Mutex<Vec<Received>>,
    local_server: watch::Sender<LocalServer>,
    traffic: Arc<Traffic>,
}

struct Received {
    report: AgentReport,
    at: Instant,
}

impl Agents {
    /// Starts with no reports. What its own server's clients write goes to `traffic`.
    pub fn new(settings: SettingsWatch, traffic: Arc<Traffic>) -> Self {
        Self { settings, latest: Mutex::default(), local_server: watch::Sender::default(), traffic }
    }

    /// A receiver of what the reports show about this host's own server.
    pub fn local_server(&self) -> watch::Receiver<LocalServer> {
        self.local_server.subscribe()
    }

    /// Stores a report, and returns the reply for its agent.
    pub fn on_report(&self, mut report: AgentReport, now: Instant) -> AgentSettings {
        report.sanitize();
        let settings = self.settings.borrow().clone();
        let mut latest = self.latest.lock();
        if report.stores_data && !is_another_hosts(&report, &settings) {
            set_if_changed(&self.local_server, LocalServer::Data(report.process.clone()));
            let passed = report.classes.iter().map(|(class, counts)| (class, counts.passed_bytes));
            self.traffic.on_report(&report.instance, passed, &report.writers, now);
        } else if !report.stores_data && *self.local_server.borrow() == LocalServer::Unknown {
            set_if_changed(&self.local_server, LocalServer::Coordinator);
        }

        let name = report.name();
        let is_new = latest.iter().all(|known| known.report.instance != report.instance);
        // A server learns its id after its first report, and keeps its name across restarts.
        latest.retain(|old| old.report.instance != report.instance && old.report.name() != name);
        if latest.len() == MAX_AGENTS {
            latest.remove(0);
        }
        latest.push(Received { report, at: now });
        drop(latest);
        if is_new {
            tracing::info!("the agent in {name} is reporting");
        }
        AgentSettings::of(&settings)
    }
}

/// Whether the agent's server has an id, and this host has another.
fn is_another_hosts(report: &AgentReport, settings: &Settings) -> bool {
    report.server_id.as_ref().zip(server::id(settings)).is_some_and(|(its, ours)| *its != ours)
}

/// A host has one server, or two where a coordinator shares the machine.
const MAX_AGENTS: usize = 16;

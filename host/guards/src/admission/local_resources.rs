//! What this host advertises about its own server: memory, CPU and disk.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use weir_base::settings::{Settings, SettingsWatch};
use weir_engine::decision::admission::Server;

use super::resources::ServerProcess;
use super::{keys, resources};
use crate::server;
use crate::write::DiskSummary;

/// The resources that a host advertises, and where each figure came from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Advertised {
    /// None when it is unknown.
    pub memory_bytes: Option<u64>,
    /// The file or setting that gave it.
    pub memory_source: Option<String>,
    /// None when it is unknown.
    pub cpu_cores: Option<f64>,
    /// The file or setting that gave it.
    pub cpu_source: Option<String>,
    /// What may hide a tighter limit.
    pub warnings: Vec<String>,
    /// Why the latest reading failed. The figures are then those of the last that did not.
    pub error: Option<String>,
}

/// What agents have reported about the server beside this host.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LocalServer {
    /// No agent has reported.
    #[default]
    Unknown,
    /// Only a server that stores no data has reported.
    Coordinator,
    /// A server that stores data has reported, from this process.
    Data(ServerProcess),
}

/// Reads resources when asked, and no more often than the settings say, so it needs no timer.
pub struct LocalResources {
    /// The host's current settings.
    pub settings: SettingsWatch,
    /// The state of the host's disks.
    pub disk: watch::Receiver<DiskSummary>,
    /// What the agents have reported.
    pub local_server: watch::Receiver<LocalServer>,
    /// Whether this process's cgroup may stand for the server's.
    own_cgroup_counts: bool,
    root: PathBuf,
    last: Mutex<Option<Reading>>,
}

struct Reading {
    at: Instant,
    settings: Arc<Settings>,
    local_server: LocalServer,
    advertised: Advertised,
}

impl LocalResources {
    /// `root` is `/`, or a fake root for tests.
    pub fn new(
        settings: SettingsWatch,
        disk: watch::Receiver<DiskSummary>,
        local_server: watch::Receiver<LocalServer>,
        own_cgroup_counts: bool,
        root: PathBuf,
    ) -> Self {
        Self { settings, disk, local_server, own_cgroup_counts, root, last: Mutex::default() }
    }

    /// The id in the settings, if there is one.
    pub fn server_id(&self) -> Option<String> {
        server::id(&self.settings.borrow())
    }

    /// The id, unless it may be another machine's: Fluss's stock file has `tablet-server.id: 0`,
    /// and a coordinator's often keeps that line.
    pub fn certain_server_id(&self) -> Option<String> {
        self.server_id().filter(|_| *self.local_server.borrow() != LocalServer::Coordinator)
    }

    /// Whether there may be an agent that has yet to report.
    pub fn awaits_agent(&self) -> bool {
        let has_page = self.settings.borrow().get(&crate::write::page::keys::FILE).is_some();
        has_page && !matches!(*self.local_server.borrow(), LocalServer::Data(_))
    }

    /// This host as a server.
    pub fn server(&self, now: Instant) -> Server {
        let Advertised { memory_bytes, cpu_cores, .. } = self.advertised(now);
        let disk = self.disk.borrow();
        Server {
            id: self.server_id().unwrap_or_else(|| "local".to_owned()),
            memory_bytes,
            cpu_cores,
            disk_usage_ratio: disk.usage_ratio,
            disk_locked: disk.locked,
            ..Server::default()
        }
    }

    pub(crate) fn advertised(&self, now: Instant) -> Advertised {
        let settings = Arc::clone(&self.settings.borrow());
        let local_server = self.local_server.borrow().clone();
        let mut last = self.last.lock();
        let interval = settings.get(&keys::RESOURCES_INTERVAL);
        let comparable = last.as_ref().filter(|last| {
            last.local_server == local_server && sources(&last.settings) == sources(&settings)
        });
        if let Some(last) = comparable.filter(|l| now.saturating_duration_since(l.at) < interval) {
            return last.advertised.clone();
        }
        // A server that is restarting, or a wrong pid, must not turn the limit off.
        let advertised = self.read(&settings, &local_server).unwrap_or_else(|error| Advertised {
            error: Some(error.to_string()),
            ..last.as_ref().map(|last| last.advertised.clone()).unwrap_or_default()
        });
        *last = Some(Reading { at: now, settings, local_server, advertised: advertised.clone() });
        advertised
    }

    fn read(
        &self,
        settings: &Settings,
        local_server: &LocalServer,
    ) -> Result<Advertised, resources::DetectError> {
        let has_pid = settings.get(&keys::PID).is_some();
        let has_agent = matches!(local_server, LocalServer::Data(_));
        let found = match local_server {
            LocalServer::Data(process) if !has_pid => {
                resources::overridden(process.resources(&self.root), settings)
            }
            _ => resources::resolve(settings, &self.root, None)?,
        };
        let is_servers = self.own_cgroup_counts || has_pid || has_agent;
        let has_memory = is_servers || found.memory_source == keys::ADVERTISED_MEMORY.name();
        let has_cpu = is_servers || found.cpu_source == keys::ADVERTISED_CPU.name();
        Ok(Advertised {
            memory_bytes: has_memory.then_some(found.memory_bytes),
            memory_source: has_memory.then_some(found.memory_source),
            cpu_cores: has_cpu.then_some(found.cpu_cores),
            cpu_source: has_cpu.then_some(found.cpu_source),
            warnings: found.warnings,
            error: None,
        })
    }
}

/// The settings that say where the figures come from.
fn sources(settings: &Settings) -> impl PartialEq + use<> {
    let overrides = (settings.get(&keys::ADVERTISED_MEMORY), settings.get(&keys::ADVERTISED_CPU));
    (settings.get(&keys::PID), overrides)
}

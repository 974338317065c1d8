//! Keeps this host's registration in place and up to date.

use std::time::{Duration, Instant};

use weir_guards::admission::local_resources::{LocalResources, LocalServer};
use weir_guards::server;
use weir_zookeeper::client::{Mode, Session, ZkError};
use weir_zookeeper::path::join;

use crate::layers::ClusterLayers;
use crate::tree::WeirTree;
use crate::znodes::{self, HOSTS, Registration};

/// Writes this host's znode under `hosts`. It lasts for one connection.
pub(super) struct Registrar {
    name: String,
    hostname: String,
    written: Option<Registration>,
    /// Why ZooKeeper refused the last write, and when.
    pub(super) refused: Option<(ZkError, Instant)>,
}

impl Registrar {
    pub(super) fn new(session_id: i64) -> Self {
        let hostname = server::hostname();
        Self { name: znodes::host_name(session_id), hostname, written: None, refused: None }
    }

    /// The name of this host's znode.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn hostname(&self) -> &str {
        &self.hostname
    }

    /// The registration that this host should have.
    pub(super) fn describe(&self, local_resources: &LocalResources, now: Instant) -> Registration {
        let own = local_resources.server(now);
        let stores_data = match *local_resources.local_server.borrow() {
            LocalServer::Unknown => None,
            LocalServer::Coordinator => Some(false),
            LocalServer::Data(_) => Some(true),
        };
        Registration {
            hostname: self.hostname.clone(),
            server_id: local_resources.server_id(),
            stores_data,
            memory_bytes: own.memory_bytes,
            cpu_cores: own.cpu_cores,
            disk_usage_ratio: own.disk_usage_ratio,
            disk_locked: own.disk_locked,
            class_locks: local_resources.disk.borrow().class_locks.clone(),
            ..Registration::default()
        }
    }

    /// Writes the registration if it has changed, or someone has deleted it, and says whether it
    /// did. `tree` must have been refreshed since the last write.
    pub(super) async fn update(
        &mut self,
        session: &Session,
        layers: &mut ClusterLayers,
        tree: &WeirTree,
        wanted: Registration,
        now: Instant,
    ) -> Result<bool, ZkError> {
        let is_there = tree.hosts.contains_key(&self.name)
            || tree.unreadable.contains_key(&join(HOSTS, &self.name));
        // A connection that only resumes its session finds the registration as it left it.
        let found = tree.hosts.get(&self.name).map(|host| &host.registration);
        let last = self
            .written
            .as_ref()
            .or(found.filter(|_| layers.registration.as_ref() == Some(&self.name)));
        let is_current = is_there && last.is_some_and(|last| last.is_close_to(&wanted));
        if is_current || self.next_try(now).is_some() {
            return Ok(false);
        }
        self.refused = match self.write(session, layers, &wanted).await {
            Err(error) if error.is_transient() => return Err(error),
            written => written.err().map(|error| (error, now)),
        };
        self.written = self.refused.is_none().then_some(wanted);
        Ok(self.written.is_some())
    }

    /// The wait before a refused write is tried again.
    pub(super) fn next_try(&self, now: Instant) -> Option<Duration> {
        let waited = now.saturating_duration_since(self.refused.as_ref()?.1);
        Some(RETRY.saturating_sub(waited)).filter(|wait| !wait.is_zero())
    }

    async fn write(
        &self,
        session: &Session,
        layers: &mut ClusterLayers,
        registration: &Registration,
    ) -> Result<(), ZkError> {
        let hosts = join(&session.options().weir_root, HOSTS);
        let (path, data) = (join(&hosts, &self.name), znodes::encode(registration));
        if let Some(stat) = session.exists(&path).await? {
            session.set(&path, &data, stat.version).await?;
        } else {
            session.create_all(&hosts).await?;
            session.create(&path, &data, Mode::Ephemeral).await?;
        }
        // After a crash or an outage the previous registration would stay, as a duplicate, until
        // its session timed out. It is deleted last, so that the server is never missing from the
        // capacity.
        if let Some(previous) = layers.registration.as_deref().filter(|&name| name != self.name)
            && let Err(error) = session.delete(&join(&hosts, previous), None).await
            && error.is_transient()
        {
            return Err(error);
        }
        layers.registration = Some(self.name.clone());
        Ok(())
    }
}

const RETRY: Duration = Duration::from_secs(2);

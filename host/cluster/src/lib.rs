//! A host's part in a cluster: its registration, its view of the others and of Fluss, the shared
//! ledger, the shared settings, and the reports that make the view of the fleet.

pub mod alerts;
mod connection;
mod counter;
mod history;
mod layers;
mod loss;
mod member;
mod outcome;
mod recover;
mod registrar;
mod reports;
mod servers;
mod share;
#[cfg(test)]
mod simulation;
mod stored;
#[cfg(test)]
mod tests;
mod transaction;
mod tree;
mod view;
mod znodes;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::watch;
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_base::{supervisor, text};
use weir_engine::live_settings::LiveSettings;
use weir_guards::admission::local_resources::LocalResources;
use weir_guards::admission::queue::RequestQueue;
use weir_guards::admission::status::ZooKeeperStatus;
use weir_guards::write::peers::PeerLocks;
use weir_zookeeper::client::Session;

use self::layers::ClusterLayers;
use self::member::Member;
pub use self::outcome::{HostOutcome, Outcome};
pub use self::recover::{RecoverError, Recovered, Recovery};
use self::reports::Records;
pub use self::share::{Preview, ShareError};
pub use self::stored::remembered_layers;
use self::stored::{Stored, keep_written};
use self::view::Report;

/// This host's membership. It lasts until the session is closed.
pub struct Cluster {
    session: Session,
    live: LiveSettings,
    report: watch::Receiver<Report>,
    records: watch::Sender<Records>,
}

impl Cluster {
    /// Puts the settings that were last seen in force, and joins in the background.
    pub fn join(
        session: Session,
        queue: RequestQueue,
        local_resources: Arc<LocalResources>,
        peer_locks: Arc<PeerLocks>,
        live: LiveSettings,
        state: StateDir,
        runtime: &Handle,
    ) -> Self {
        let (stored, mut latest) = watch::channel(Stored::load(&state, session.options()));
        runtime.spawn(async move {
            while supervisor::needs_restart("cluster-file", keep_written(&state, &mut latest)).await
            {
            }
        });
        let (cluster, mut member) =
            Self::new(session, queue, local_resources, peer_locks, live, stored);
        runtime.spawn(
            async move { while supervisor::needs_restart("cluster", member.run()).await {} },
        );
        cluster
    }

    /// The handle, and the member that must be run for it.
    fn new(
        session: Session,
        queue: RequestQueue,
        local_resources: Arc<LocalResources>,
        peer_locks: Arc<PeerLocks>,
        live: LiveSettings,
        stored: watch::Sender<Stored>,
    ) -> (Self, Member) {
        let layers = ClusterLayers::restore(live.clone(), stored);
        let (sender, report) = watch::channel(Report::default());
        let member = Member {
            session: session.clone(),
            queue,
            local_resources,
            peer_locks,
            layers,
            report: sender,
            was_disconnected: false,
            admits: false,
        };
        member.mark_stale("still connecting to ZooKeeper");
        (Self { session, live, report, records: watch::Sender::default() }, member)
    }

    /// When each shared override ends.
    pub fn expiries(&self) -> BTreeMap<String, Timestamp> {
        self.report.borrow().expiries.clone()
    }

    /// Gives the state of the connection and the cluster, and adds their alerts to `builder`.
    pub fn status(&self, builder: &mut StatusBuilder) -> ZooKeeperStatus {
        let (report, options) = (self.report.borrow().clone(), self.session.options());
        let duplicates = report.duplicates.iter().map(|(id, hosts)| {
            format!(
                "server id `{id}` is claimed by more than one host ({hosts}), and counts once: \
                 give each host its own id"
            )
        });
        let skipped = report.skipped.first().map(|first| match report.skipped_count {
            1 => format!("a znode is skipped: {first}"),
            count => format!("{count} znodes are skipped, such as {first}"),
        });
        builder.raise(alerts::MEMBERSHIP_FAILING, &report.faults);
        builder.raise(alerts::DUPLICATE_ID, duplicates);
        builder.raise(alerts::ZNODE_SKIPPED, skipped);
        let mut status = ZooKeeperStatus::default();
        status.address = text::printable(&options.address, 1024);
        status.root = options.weir_root.clone();
        status.session_id = self.session.state().session_id().map(|id| format!("{id:#x}"));
        status.hosts = report.hosts.len();
        status.duplicate_ids = report.duplicates.into_iter().map(|(id, _)| id).collect();
        status.fluss_root = report.has_fluss.then(|| options.fluss_root.clone());
        status.fluss_tables = report.fluss_tables;
        status.skipped_count = report.skipped_count;
        status.skipped = report.skipped;
        status.counts_buckets = report.counts_buckets;
        status.loss = report.loss;
        status
    }
}

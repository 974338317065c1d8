//! A host's part in a cluster: its registration, its view of the others and of Fluss, the shared
//! ledger and the shared settings.

mod layers;
mod member;
mod registrar;
mod servers;
mod share;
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
use weir_base::outlook::{Alert, Outlook};
use weir_base::state::StateDir;
use weir_base::text;
use weir_engine::live_settings::LiveSettings;
use weir_guards::admission::clerk::Clerk;
use weir_guards::admission::presence::Presence;
use weir_guards::admission::status::ZooKeeperStatus;
use weir_guards::write::peers::PeerLocks;
use weir_zookeeper::client::Session;

use self::layers::Layers;
pub use self::layers::remembered_layers;
use self::member::Member;
pub use self::share::{HostOutcome, Outcome, ShareError};
use self::view::Report;

pub struct Cluster {
    session: Session,
    live: LiveSettings,
    report: watch::Receiver<Report>,
}

impl Cluster {
    /// Puts the settings that were last seen in force, and joins in the background.
    pub fn join(
        session: Session,
        clerk: Clerk,
        presence: Arc<Presence>,
        peer_locks: Arc<PeerLocks>,
        live: LiveSettings,
        state: StateDir,
        runtime: &Handle,
    ) -> Self {
        let layers = Layers::restore(live.clone(), state, session.options());
        let (sender, report) = watch::channel(Report::default());
        let member = Member {
            session: session.clone(),
            clerk,
            presence,
            peer_locks,
            layers,
            report: sender,
            was_cut_off: false,
        };
        member.go_stale("still connecting to ZooKeeper");
        runtime.spawn(member.run());
        Self { session, live, report }
    }

    /// When each shared override ends.
    pub fn lapses(&self) -> BTreeMap<String, Timestamp> {
        self.report.borrow().lapses.clone()
    }

    pub fn status(&self, outlook: &mut Outlook) -> ZooKeeperStatus {
        let (report, options) = (self.report.borrow().clone(), self.session.options());
        let duplicates = report.duplicates.iter().map(|(id, hosts)| {
            format!("server id `{id}` is claimed by more than one host ({hosts}), and counts once: give each its own")
        });
        let passed_over = report.passed_over.first().map(|first| match report.passed_over_count {
            1 => format!("a znode is passed over, {first}"),
            count => format!("{count} znodes are passed over, such as {first}"),
        });
        let alerts = report.faults.iter().cloned().chain(duplicates).chain(passed_over);
        outlook.alerts.extend(alerts.map(|message| Alert::new("cluster", message)));
        ZooKeeperStatus {
            address: text::printable(&options.address, 1024),
            root: options.weir_root.clone(),
            session_id: self.session.state().session_id().map(|id| format!("{id:#x}")),
            hosts: report.hosts.len(),
            duplicate_ids: report.duplicates.into_iter().map(|(id, _)| id).collect(),
            fluss_root: report.is_beside_fluss.then(|| options.fluss_root.clone()),
            fluss_tables: report.fluss_tables,
            passed_over_count: report.passed_over_count,
            passed_over: report.passed_over,
        }
    }
}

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

use self::layers::Layers;
pub(crate) use self::layers::remembered_layers;
use self::member::Member;
pub use self::share::{HostOutcome, Outcome, ShareError};
use self::view::Report;
use self::znodes::SETTINGS;
use crate::guard::admission::clerk::Clerk;
use crate::guard::admission::presence::Presence;
use crate::guard::admission::status::ZooKeeperStatus;
use crate::guard::write::peers::PeerLocks;
use crate::outlook::{Alert, Outlook};
use crate::service::settings::LiveSettings;
use crate::settings::Overrides;
use crate::settings::Pairs;
use crate::state::StateDir;
use crate::zookeeper::client::{Session, ZkError, join};
use crate::{clock, text};

pub(crate) struct Cluster {
    session: Session,
    live: LiveSettings,
    report: watch::Receiver<Report>,
}

impl Cluster {
    /// Puts the settings that were last seen in force, and joins in the background.
    pub(crate) fn join(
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
    pub(crate) fn lapses(&self) -> BTreeMap<String, Timestamp> {
        self.report.borrow().lapses.clone()
    }

    pub(crate) fn status(&self, outlook: &mut Outlook) -> ZooKeeperStatus {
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

/// What `weir config set` has given to all hosts, as it stands now. Settings that cannot be read
/// are an error, since they are not the same as none.
pub(crate) async fn shared_pairs(session: &Session) -> Result<Pairs, ZkError> {
    let path = join(&session.options().weir_root, SETTINGS);
    session.sync().await?;
    let Some(node) = session.get(&path).await? else { return Ok(Pairs::new()) };
    let unusable =
        |why| ZkError::BadOptions(format!("cannot use the shared settings at `{path}`: {why}"));
    Ok(znodes::decode::<Overrides>(&node.data).map_err(unusable)?.at(clock::wall()).pairs())
}

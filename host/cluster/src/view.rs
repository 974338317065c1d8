//! The cluster as one connection shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use weir_base::text;
use weir_engine::decision::admission::Server;
use weir_fluss::catalog::Fluss;
use weir_guards::admission::batch::Catalog;
use weir_guards::write::peers::PeerLock;
use weir_zookeeper::client::{Mirror, Session, ZkError};
use weir_zookeeper::path::join;

use crate::servers::Claims;
use crate::tree::WeirTree;
use crate::znodes::Registration;

pub(super) struct View {
    pub(super) weir: Mirror<WeirTree>,
    pub(super) fluss: Mirror<Fluss>,
    pub(super) servers: Arc<[Server]>,
    pub(super) locks: Vec<PeerLock>,
    hosts: Arc<[Registration]>,
    duplicates: Vec<(String, String)>,
}

/// What status and `weir config set` need to know of a [`View`].
#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    pub(super) hosts: Arc<[Registration]>,
    pub(super) settings_zxid: i64,
    /// The first of the ids that several hosts claim, each with their names.
    pub(super) duplicates: Vec<(String, String)>,
    pub(super) has_fluss: bool,
    pub(super) fluss_tables: usize,
    pub(super) skipped_count: usize,
    pub(super) skipped: Vec<String>,
    /// Alerts about this host's registration and admissions.
    pub(super) faults: Vec<String>,
    /// When each shared override ends.
    pub(super) expiries: BTreeMap<String, Timestamp>,
}

impl View {
    /// [`refresh`](Self::refresh) it before use.
    pub(super) async fn load(session: &Session) -> Result<Self, ZkError> {
        let options = session.options();
        let weir = Mirror::load(session, &options.weir_root).await?;
        let fluss = Mirror::load(session, &options.fluss_root).await?;
        let (servers, locks, hosts, duplicates) = Default::default();
        Ok(Self { weir, fluss, servers, locks, hosts, duplicates })
    }

    /// Waits for something to refresh. It is safe to cancel.
    pub(super) async fn changed(&mut self) -> Result<(), ZkError> {
        tokio::select! {
            changed = self.weir.changed() => changed,
            changed = self.fluss.changed() => changed,
        }
    }

    /// Fluss's part comes last, so that it shows the table of any reservation that has gone.
    pub(super) async fn refresh(&mut self) -> Result<(), ZkError> {
        self.weir.refresh().await?;
        self.fluss.refresh().await?;
        let (weir, fluss) = (&mut self.weir.tree, &mut self.fluss.tree);
        if std::mem::take(&mut weir.hosts_changed) | fluss.take_servers_changed() {
            let claims = Claims::of(weir.hosts.values());
            self.servers = claims.servers(fluss).into();
            self.locks = claims.locks(fluss);
            let shown = |(id, names): (&str, Vec<&str>)| {
                (text::printable(id, 128), text::printable(&names.join(", "), 512))
            };
            self.duplicates = claims.duplicates().take(LISTED).map(shown).collect();
            self.hosts = weir.hosts.values().map(|host| host.registration.clone()).collect();
        }
        Ok(())
    }

    /// Whether Fluss has live servers, and none with this id.
    pub(super) fn is_unknown_to_fluss(&self, id: &str) -> bool {
        let servers = self.fluss.tree.servers();
        !self.servers.is_empty() && servers.is_some_and(|mut all| all.all(|(other, _)| other != id))
    }

    pub(super) fn report(&self, session: &Session) -> Report {
        let (weir, fluss, options) = (&self.weir.tree, &self.fluss.tree, session.options());
        let line = |root: &str, path: &str, why: &str| {
            text::printable(&format!("`{}`: {why}", join(root, path)), 1024)
        };
        let own = weir.unreadable.iter().map(|(path, why)| line(&options.weir_root, path, why));
        let of_fluss = fluss.skipped().map(|(path, why)| line(&options.fluss_root, &path, why));
        Report {
            hosts: Arc::clone(&self.hosts),
            settings_zxid: weir.settings_zxid,
            duplicates: self.duplicates.clone(),
            has_fluss: fluss.exists(),
            fluss_tables: fluss.table_count(),
            skipped_count: weir.unreadable.len() + fluss.skipped_count(),
            skipped: own.chain(of_fluss).take(LISTED).collect(),
            ..Report::default()
        }
    }
}

/// Fluss's tables, where its root exists.
pub(super) fn catalog(fluss: &Fluss) -> Option<&dyn Catalog> {
    fluss.exists().then_some(fluss)
}

const LISTED: usize = 20;

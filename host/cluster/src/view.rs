//! The cluster as one connection shows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use weir_base::settings::Pairs;
use weir_base::text;
use weir_engine::decision::admission::Server;
use weir_fluss::catalog::Fluss;
use weir_guards::admission::status::LossStatus;
use weir_guards::write::peers::PeerLock;
use weir_zookeeper::client::{Mirror, Session, ZkError};
use weir_zookeeper::path::join;

use crate::servers::Claims;
use crate::tree::WeirTree;
use crate::znodes::{Count, Registration};

/// The part that every host reads. It does not grow with the number of tables.
pub(super) struct View {
    pub(super) weir: Mirror<WeirTree>,
    pub(super) fluss: Mirror<Fluss>,
    pub(super) servers: Arc<[Server]>,
    pub(super) locks: Vec<PeerLock>,
    hosts: Hosts,
    duplicates: Vec<(String, String)>,
}

/// The live hosts, by the names of their znodes.
pub(super) type Hosts = Arc<BTreeMap<String, Registration>>;

/// What status and the commands need to know of a [`View`].
#[derive(Clone, Debug, Default)]
pub(super) struct Report {
    /// Whether it is of the connection that is open now.
    pub(super) is_current: bool,
    pub(super) counts_buckets: bool,
    pub(super) hosts: Hosts,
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
    pub(super) loss: Option<LossStatus>,
    /// Why that loss could not be recorded.
    pub(super) unrecorded: Option<String>,
    /// During a loss, what is left of Fluss's dynamic config.
    pub(super) fluss_config: Pairs,
    pub(super) fluss_config_unix_ms: Option<i64>,
}

impl View {
    /// [`refresh`](Self::refresh) it before use.
    pub(super) async fn load(session: &Session) -> Result<Self, ZkError> {
        // A member of the ensemble that lags must not look like one that has lost data.
        session.sync().await?;
        let options = session.options();
        let weir = Mirror::load(session, &options.weir_root).await?;
        let fluss = Mirror::load(session, &options.fluss_root).await?;
        let (servers, locks, hosts, duplicates) = Default::default();
        Ok(Self { weir, fluss, servers, locks, hosts, duplicates })
    }

    /// Waits for something to refresh. It is safe to cancel.
    pub(super) async fn changed(&mut self) -> Result<(), ZkError> {
        tokio::select! {
            biased;
            changed = self.weir.changed() => changed,
            changed = self.fluss.changed() => changed,
        }
    }

    pub(super) async fn refresh(&mut self) -> Result<(), ZkError> {
        // A recovery writes the settings too, and a read can show one change without the other.
        loop {
            let epoch = self.weir.tree.recovery.epoch;
            self.weir.refresh().await?;
            if self.weir.tree.recovery.epoch == epoch {
                break;
            }
        }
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
            let hosts = weir.hosts.iter().map(|(name, it)| (name.clone(), it.registration.clone()));
            self.hosts = Arc::new(hosts.collect());
        }
        Ok(())
    }

    pub(super) fn servers_with_memory(&self) -> usize {
        self.servers.iter().filter(|server| server.memory_bytes.is_some()).count()
    }

    /// Whether Fluss has live servers, and none with this id.
    pub(super) fn is_unknown_to_fluss(&self, id: &str) -> bool {
        let servers = self.fluss.tree.servers();
        !self.servers.is_empty() && servers.is_some_and(|mut all| all.all(|(other, _)| other != id))
    }

    pub(super) fn report(&self, session: &Session, count: Option<&Count>) -> Report {
        let (weir, fluss, options) = (&self.weir.tree, &self.fluss.tree, session.options());
        let own =
            weir.unreadable.iter().map(|(path, why)| skipped_line(&options.weir_root, path, why));
        let of_fluss =
            fluss.skipped().map(|(path, why)| skipped_line(&options.fluss_root, &path, why));
        // Another host may have written these.
        let counted = count.iter().flat_map(|it| &it.skipped).map(|it| text::printable(it, 1024));
        let skipped_count = weir.unreadable.len() + fluss.skipped().len();
        Report {
            hosts: Arc::clone(&self.hosts),
            settings_zxid: weir.settings_zxid,
            duplicates: self.duplicates.clone(),
            has_fluss: fluss.exists(),
            fluss_config_unix_ms: fluss.config_stat().map(|stat| stat.modified_unix_ms),
            fluss_tables: count.map_or(0, |count| count.tables),
            skipped_count: skipped_count.saturating_add(count.map_or(0, |it| it.skipped_count)),
            skipped: own.chain(of_fluss).chain(counted).take(LISTED).collect(),
            ..Report::default()
        }
    }
}

pub(super) fn skipped_line(root: &str, path: &str, why: &str) -> String {
    text::printable(&format!("`{}`: {why}", join(root, path)), 1024)
}

pub(super) const LISTED: usize = 20;

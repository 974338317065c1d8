//! The steps of one trim, which the keeper and `weir zk trim` share: read and plan, archive, write.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use weir_base::settings::Settings;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_storage::Location;
use weir_zookeeper::client::{Session, Stat, ZkError};
use weir_zookeeper::scan::Limits;

use super::blocking::{HungError, StorageCalls, blocking};
use super::progress::{self, Progress};
use super::table_plan::{List, TablePlan, UnplannedError};
use crate::lake::Warehouse;
use crate::laketable::archive::{ArchiveError, TrimRecord};
use crate::laketable::{self, Fingerprint, LakeTable, archive};
use crate::names;

/// Reads and trims the tables under one Fluss root.
pub struct Trimmer {
    /// The session that reads and writes the nodes.
    pub session: Session,
    /// Decides what to drop.
    pub policy: Policy<Retention>,
    /// The path of Fluss's znodes.
    pub fluss_root: String,
    pub(crate) limits: Limits,
    /// Or why Fluss's cannot be read from here.
    pub(crate) warehouse: Option<Result<Warehouse, String>>,
    storage_calls: StorageCalls,
}

/// Why a trim was not written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum TrimError {
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error("the archive folder {0}")]
    ArchiveHung(#[from] HungError),
    #[error(transparent)]
    Unplanned(#[from] UnplannedError),
    #[error(
        "the trimmed znode would have {bytes} bytes, but ZooKeeper accepts {writable}: let the \
         policy drop more, or raise `jute.maxbuffer`, then `weir.zookeeper.max-request`"
    )]
    StillTooLarge { bytes: u64, writable: u64 },
    #[error(transparent)]
    ZooKeeper(#[from] ZkError),
}

/// Detects whether a later list has brought back what a trim dropped.
#[derive(Clone, Copy, Debug)]
pub struct TrimMarker {
    entry: Fingerprint,
    copies_left: usize,
}

/// How many trims in a row may be lost to Fluss's writes before an operator must know.
pub const MAX_LOST_TRIMS: u32 = 5;
/// The keeper does nothing else while it waits for the archive.
const STORE_WAIT: Duration = Duration::from_secs(30);
const PROBE_WAIT: Duration = Duration::from_secs(10);
/// A trim goes on without the lake's boundary after this.
const LAKE_WAIT: Duration = Duration::from_secs(5);

impl Trimmer {
    /// For the Fluss root in the session's options.
    pub fn new(session: Session, policy: Policy<Retention>, settings: &Settings) -> Self {
        let fluss_root = session.options().fluss_root.clone();
        let (limits, warehouse) = (Limits::new(settings), Warehouse::of(settings));
        Self {
            session,
            policy,
            fluss_root,
            limits,
            warehouse,
            storage_calls: StorageCalls::default(),
        }
    }

    /// The path of a table's `laketable` node.
    pub fn path(&self, table_id: u64) -> String {
        laketable::path(&self.fluss_root, table_id)
    }

    pub(crate) fn budget(&self, table_id: u64, limits: Limits) -> u64 {
        limits.budget(&self.session.options().full_path(&self.path(table_id)))
    }

    /// The ids of the tables that have a `laketable`, the largest node first. `None` if there is
    /// no Fluss under the root.
    pub async fn lake_tables(&self) -> Result<Option<Vec<u64>>, ZkError> {
        let Some(ids) = self.table_ids().await? else { return Ok(None) };
        let mut sized = Vec::new();
        for batch in ids.chunks(128) {
            let stats = batch.iter().zip(self.stats(batch).await?);
            sized.extend(stats.filter_map(|(&id, stat)| Some((stat?.data_bytes, id))));
        }
        sized.sort_unstable_by_key(|&(bytes, id)| (std::cmp::Reverse(bytes), id));
        Ok(Some(sized.into_iter().map(|(_, id)| id).collect()))
    }

    /// The ids of all tables. `None` if there is no Fluss under the root.
    pub(crate) async fn table_ids(&self) -> Result<Option<Vec<u64>>, ZkError> {
        let names = self.session.children(&laketable::tables_path(&self.fluss_root)).await?;
        Ok(names.map(|names| names.iter().filter_map(|name| name.parse().ok()).collect()))
    }

    /// The stat of each table's node, if it has one. They are all asked for at once.
    pub(crate) async fn stats(&self, table_ids: &[u64]) -> Result<Vec<Option<Stat>>, ZkError> {
        let paths: Vec<_> = table_ids.iter().map(|&id| self.path(id)).collect();
        let stats = join_all(paths.iter().map(|path| self.session.exists(path))).await;
        let tolerate = |stat: Result<_, ZkError>| match stat {
            // Reading it will fail too, and that is reported for the one table.
            Err(error) if !error.is_transient() => Ok(Some(Stat::default())),
            stat => stat,
        };
        stats.into_iter().map(tolerate).collect()
    }

    /// Reads a table's node and plans for it. `None` if it has none.
    pub async fn table_plan(&self, table_id: u64) -> Result<Option<Arc<TablePlan>>, ZkError> {
        let Some(node) = self.session.get(&self.path(table_id)).await? else { return Ok(None) };
        let (policy, budget) = (self.policy.clone(), self.budget(table_id, self.limits));
        let mut table_plan =
            blocking(move || TablePlan::new(&policy, table_id, node, budget)).await;
        // Only a trim is worth a request to the warehouse.
        if let Some((list, warehouse)) = table_plan.to_trim().zip(self.warehouse.clone()) {
            let earliest = self.earliest_snapshot(warehouse, table_id, list).await;
            let policy = self.policy.clone();
            table_plan = blocking(move || table_plan.with_lake(&policy, earliest)).await;
        }
        Ok(Some(Arc::new(table_plan)))
    }

    async fn earliest_snapshot(
        &self,
        warehouse: Result<Warehouse, String>,
        table_id: u64,
        list: &List,
    ) -> Result<i64, String> {
        let warehouse = warehouse?;
        let name = match &list.table_name {
            Some(name) => name.clone(),
            None => {
                let ids = [table_id].into();
                let mut names = names::names_of(&self.session, &self.fluss_root, &ids).await;
                names.remove(&table_id).ok_or("the table's name is not known")?
            }
        };
        let root = warehouse.root().clone();
        let find = move |_: &Location| warehouse.earliest_snapshot(&name);
        self.storage_calls.call(&root, LAKE_WAIT, find).await.map_err(|hung| hung.to_string())?
    }

    /// Refuses a plan whose result no server would accept, before anything is archived for it.
    pub fn check_writable(&self, table_id: u64, list: &List) -> Result<(), TrimError> {
        let writable = self.budget(table_id, Limits { max_reply: u64::MAX, ..self.limits });
        match list.plan.bytes_after() {
            bytes if bytes > writable => Err(TrimError::StillTooLarge { bytes, writable }),
            _ => Ok(()),
        }
    }

    /// Archives what the plan drops. Only its result can be [written](Self::write).
    pub async fn archive(
        &self,
        table_plan: &Arc<TablePlan>,
        archive_dir: &Location,
    ) -> Result<Archived, TrimError> {
        let list = table_plan.list.as_ref().map_err(Clone::clone)?;
        self.check_writable(table_plan.table_id, list)?;
        let table_plan = Arc::clone(table_plan);
        let root = self.fluss_root.clone();
        let store = move |dir: &Location| Archived::store(&table_plan, &root, dir);
        self.storage_calls.call(archive_dir, STORE_WAIT, store).await?
    }

    /// Finds out before a trim is due whether it could be archived.
    pub(crate) async fn probe(&self, archive_dir: &Location) -> Result<(), TrimError> {
        Ok(self.storage_calls.call(archive_dir, PROBE_WAIT, archive::prepare).await??)
    }

    /// Writes the trimmed node, unless it has changed since it was read.
    pub async fn write(
        &self,
        archived: &Archived,
        progress: Option<Progress>,
    ) -> Result<(), TrimError> {
        let Archived { table_id, version, trimmed, .. } = archived;
        if let Some(progress) = progress {
            progress::store(&self.session, *table_id, progress).await;
        }
        self.session.set(&self.path(*table_id), trimmed, *version).await?;
        Ok(())
    }
}

/// A trim whose dropped entries are durable.
pub struct Archived {
    /// None if earlier attempts had archived every entry.
    pub file: Option<Location>,
    table_id: u64,
    version: i32,
    trimmed: Vec<u8>,
}

impl Archived {
    fn store(
        table_plan: &TablePlan,
        fluss_root: &str,
        archive_dir: &Location,
    ) -> Result<Self, TrimError> {
        let plan = &table_plan.list.as_ref().map_err(Clone::clone)?.plan;
        let table = LakeTable::parse(&table_plan.node.data).map_err(UnplannedError::from)?;
        let (table_id, stat) = (table_plan.table_id, table_plan.node.stat);
        let (dropped, reason) = (plan.dropped(), plan.reason());
        let record = TrimRecord { fluss_root, table_id, table: &table, stat, dropped, reason };
        let file = archive::store(archive_dir, &record)?;
        Ok(Self { file, table_id, version: stat.version, trimmed: table.without(dropped) })
    }
}

impl TrimMarker {
    /// Takes the last entry that the plan drops, since Fluss itself drops from the head.
    pub fn of(list: &List) -> Option<Self> {
        let entry = list.items.get(*list.plan.dropped().last()?)?.fingerprint;
        let copies = list.items.iter().enumerate().filter(|(_, item)| item.fingerprint == entry);
        Some(Self { entry, copies_left: copies.filter(|(at, _)| !list.plan.drops(*at)).count() })
    }

    /// Whether `list` has the dropped entry again, which means that a commit undid the trim.
    pub fn is_undone_in(self, list: &List) -> bool {
        list.items.iter().filter(|item| item.fingerprint == self.entry).count() > self.copies_left
    }
}

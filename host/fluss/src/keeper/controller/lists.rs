//! The steps of the host that reads the lists: finding them, planning for them and trimming them.

use std::sync::Arc;

use weir_base::clock;
use weir_storage::Location;
use weir_zookeeper::client::ZkError;

use super::RetentionController;
use crate::keeper::schedule::{Schedule, Step};
use crate::keeper::state::{MAX_TABLES, RetentionState};
use crate::keeper::table::Table;
use crate::status::{Role, Totals};
use crate::trim::table_plan::{List, TablePlan};
use crate::trim::trimmer::TrimError;
use crate::trim::{election, progress};

impl RetentionController {
    /// Takes the schedule's next step, if one is due.
    pub(super) async fn read_next(&mut self, session_id: i64) -> Result<(), ZkError> {
        match self.schedule.as_mut().and_then(|schedule| schedule.next(clock::now())) {
            None => {}
            Some(Step::List) => self.list_tables().await?,
            Some(Step::Compare(table_ids)) => self.compare(&table_ids).await?,
            Some(Step::Follow(table_id)) => _ = self.check_table(table_id, session_id).await?,
            Some(Step::Reload(table_id)) => self.reload(table_id, session_id).await?,
        }
        if let Some(schedule) = &self.schedule {
            self.state.lock().watching |= !schedule.has_paced_work();
        }
        Ok(())
    }

    async fn list_tables(&mut self) -> Result<(), ZkError> {
        let listed = self.trimmer.table_ids().await?;
        self.state.lock().no_fluss = listed.is_none();
        let mut table_ids = listed.unwrap_or_default();
        {
            // Those that it knows come first, and may have been dropped.
            let known = &self.state.lock().tables;
            table_ids.retain(|table_id| !known.contains_key(table_id));
            table_ids.extend(known.keys());
        }
        self.on_schedule(|schedule| schedule.on_listed(clock::now(), table_ids));
        Ok(())
    }

    async fn compare(&mut self, table_ids: &[u64]) -> Result<(), ZkError> {
        let mut found = Vec::new();
        for (&table_id, stat) in table_ids.iter().zip(self.trimmer.stats(table_ids).await?) {
            let is_current = match self.state.lock().tables.get(&table_id) {
                Some(table) => stat.is_some() && table.planned_for == stat,
                None => stat.is_none(),
            };
            if !is_current {
                found.push((stat.unwrap_or_default().data_bytes, table_id));
            }
        }
        self.on_schedule(|schedule| schedule.on_compared(clock::now(), table_ids.len(), found));
        Ok(())
    }

    async fn reload(&mut self, table_id: u64, session_id: i64) -> Result<(), ZkError> {
        let bytes = self.check_table(table_id, session_id).await?;
        self.on_schedule(|schedule| schedule.on_reloaded(clock::now(), bytes));
        Ok(())
    }

    /// Reads a list, and trims it if that is due. It gives the size that it read.
    async fn check_table(&mut self, table_id: u64, session_id: i64) -> Result<usize, ZkError> {
        let generation = self.trimmer.policy.status().generation;
        let Some(table_plan) = self.read(table_id).await? else { return Ok(0) };
        let leads = self.state.lock().role == Role::Leader;
        if let Some((list, dir)) = table_plan.to_trim().zip(self.archive_dir())
            && leads
            && !self.update(table_id, |table, _| table.awaits_tick)
            // The end of a hold, like a new generation, has this table planned again.
            && !self.check_hold().await?
            && !self.is_objected_to(&table_plan).await?
            && self.trimmer.policy.status().generation == generation
        {
            self.trim(&table_plan, list, &dir, session_id).await?;
        }
        Ok(table_plan.node.data.len())
    }

    async fn is_objected_to(&mut self, table_plan: &Arc<TablePlan>) -> Result<bool, ZkError> {
        let table_id = table_plan.table_id;
        let objection = self.objection(table_plan).await?;
        let before = self.update(table_id, |table, _| {
            std::mem::replace(&mut table.objection, objection.clone())
        });
        if let (None, Some(objection)) = (before, &objection) {
            tracing::warn!(table_id, "a trim is on hold, because {objection}");
        }
        Ok(objection.is_some())
    }

    /// Reads a table's node, and records what it finds.
    async fn read(&self, table_id: u64) -> Result<Option<Arc<TablePlan>>, ZkError> {
        let session = &self.trimmer.session;
        let table_plan = match self.trimmer.table_plan(table_id).await {
            Ok(Some(table_plan)) => table_plan,
            Ok(None) => {
                self.state.lock().tables.remove(&table_id);
                if self.archive_dir().is_some() {
                    progress::forget(session, table_id).await;
                }
                return Ok(None);
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                self.update(table_id, |table, _| table.error = Some(error.to_string()));
                return Ok(None);
            }
        };
        if self.update(table_id, |table, _| table.progress.is_none()) {
            let stored = progress::load(session, table_id).await?;
            self.update(table_id, |table, _| table.progress = stored);
        }
        self.update(table_id, |table, totals| {
            if table.on_plan(clock::now(), &table_plan) {
                totals.undone += 1;
                tracing::warn!(table_id, "a commit has overwritten the trim");
            }
        });
        Ok(Some(table_plan))
    }

    async fn trim(
        &mut self,
        table_plan: &Arc<TablePlan>,
        list: &List,
        archive_dir: &Location,
        session_id: i64,
    ) -> Result<(), ZkError> {
        let table_id = table_plan.table_id;
        let progress = self.update(table_id, |table, _| table.progress);
        let trimming = async {
            let archived = self.trimmer.archive(table_plan, archive_dir).await?;
            self.trimmer.write(&archived, progress).await.map(|()| archived.file)
        };
        match trimming.await {
            Ok(archive) => {
                let dropped = list.plan.dropped().len() as u64;
                let bytes = list.plan.bytes_after();
                tracing::info!(
                    table_id,
                    dropped,
                    bytes,
                    archive = archive.as_ref().map(tracing::field::display),
                    "trimmed a lake table's history"
                );
                let retained = table_plan.retained_dropped();
                if retained > 0 {
                    tracing::warn!(table_id, retained, "dropped entries that the lake retains");
                }
                self.update(table_id, |table, totals| {
                    table.on_trim(list, table_plan.node.stat.version);
                    table.on_lake_outcome(clock::now(), table_plan);
                    totals.dropped_retained_entries += retained;
                    totals.trims += 1;
                    totals.dropped_entries += dropped;
                });
            }
            // Whatever changed the node starts this over, by its event or at the next poll.
            Err(TrimError::ZooKeeper(ZkError::NoNode)) => {}
            Err(TrimError::ZooKeeper(ZkError::BadVersion)) => {
                self.update(table_id, |table, totals| {
                    table.on_lost_trim(clock::now());
                    totals.conflicts += 1;
                });
            }
            Err(TrimError::ZooKeeper(error)) if error.is_transient() => return Err(error),
            Err(error) => {
                tracing::warn!(table_id, %error, "cannot trim a lake table's history");
                self.update(table_id, |table, totals| {
                    table.failure = Some(error.to_string());
                    table.awaits_tick = matches!(error, TrimError::ZooKeeper(_));
                    totals.failures += 1;
                });
                // Another host's archive or login may work.
                if !std::mem::replace(&mut self.has_yielded, true) {
                    self.election_due = true;
                    let _ = election::withdraw(&self.trimmer.session, session_id).await;
                }
            }
        }
        Ok(())
    }

    fn on_schedule(&mut self, change: impl FnOnce(&mut Schedule)) {
        if let Some(schedule) = &mut self.schedule {
            change(schedule);
        }
    }

    fn update<T>(&self, table_id: u64, change: impl FnOnce(&mut Table, &mut Totals) -> T) -> T {
        let RetentionState { tables, totals, .. } = &mut *self.state.lock();
        if tables.len() >= MAX_TABLES && !tables.contains_key(&table_id) {
            return change(&mut Table::default(), totals);
        }
        change(tables.entry(table_id).or_default(), totals)
    }
}

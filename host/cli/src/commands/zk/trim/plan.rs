//! Plans the trims of `weir zk trim`, and writes them.

use std::collections::BTreeSet;

use anyhow::{anyhow, bail};
use serde::Serialize;
use weir_base::settings::Pairs;
use weir_base::text::printable;
use weir_engine::decision::DecisionKind;
use weir_engine::decision::configure::Notice;
use weir_engine::keys::POLICY_DIR;
use weir_fluss::keys::floor_key;
use weir_fluss::trim::election;
use weir_fluss::trim::progress::{self, Progress};
use weir_fluss::trim::table_plan::{List, TablePlan};
use weir_fluss::trim::trimmer::{MAX_LOST_TRIMS, TrimError, TrimMarker, Trimmer};
use weir_fluss::{laketable, names};
use weir_storage::Location;
use weir_zookeeper::client::ZkError;
use weir_zookeeper::path::join;

use super::floor;
use crate::commands::load_policy;
use crate::commands::zk::connection::{SETTLE_TIME, ZkCommand, no_znode, too_many_lost_writes};
use crate::output::Output;

/// The plan for one table, and what came of it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct TrimReport {
    pub(crate) table: u64,
    /// As `database.table`.
    pub(crate) name: Option<String>,
    pub(crate) path: String,
    /// The floor in force: no snapshot with this id or a higher one is dropped.
    pub(crate) keep_from: Option<String>,
    /// The earliest snapshot that the lake retains, if the warehouse was read.
    pub(crate) lake_earliest_snapshot_id: Option<String>,
    /// Why it could not be.
    pub(crate) lake_error: Option<String>,
    /// How many of the dropped entries the lake retains.
    pub(crate) dropped_retained: u64,
    pub(crate) outcome: TrimOutcome,
    /// The policy's reason, or what went wrong.
    pub(crate) message: String,
    /// The largest size that can be both written and read back.
    pub(crate) budget_bytes: u64,
    /// The node's size as it was read.
    pub(crate) bytes: u64,
    /// Its size under the plan.
    pub(crate) bytes_after: u64,
    /// Whether one more commit fits after that.
    pub(crate) has_room: bool,
    /// How many entries it had.
    pub(crate) entries: usize,
    /// How many of them the plan drops.
    pub(crate) dropped: usize,
    /// Those entries, as runs of neighbours.
    pub(crate) dropped_runs: Vec<Run>,
    /// The entries that no policy may drop.
    pub(crate) protected: Vec<Run>,
    /// The commits since the last readable snapshot, trimmed ones included.
    pub(crate) commits_since_readable: u64,
    /// The files that were added to the archive.
    pub(crate) archives: Vec<Location>,
}

/// What was done to a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TrimOutcome {
    /// The policy drops nothing.
    #[default]
    NothingToDrop,
    /// It is a version 1 node.
    LeftAlone,
    /// A dry run found entries to drop.
    WouldTrim,
    /// The trim was written, and was still there a moment later.
    Trimmed,
    /// The node is not understood, or the trim could not be made.
    Failed,
}

/// Consecutive entries. Ids are text, since JSON readers round large numbers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Run {
    /// The position of the first, counted from 0.
    pub(crate) position: usize,
    pub(crate) count: usize,
    /// The snapshot id of the first.
    pub(crate) first_id: String,
    /// The snapshot id of the last.
    pub(crate) last_id: String,
}

impl ZkCommand {
    /// Plans for one table or for all, the largest first. It writes only if given an archive.
    pub(crate) async fn trim(
        &self,
        table: Option<u64>,
        archive_dir: Option<&Location>,
        out: Output,
    ) -> anyhow::Result<Vec<TrimReport>> {
        if archive_dir.is_some() {
            self.require_shared_settings()?;
        }
        let policy = load_policy(&self.settings, self.settings.get(&POLICY_DIR))?;
        let trimmer = Trimmer::new(self.session.clone(), policy, &self.settings);
        if self.session.exists(&laketable::tables_path(&trimmer.fluss_root)).await?.is_none() {
            return Err(self.no_fluss().await);
        }
        let tables = match table {
            Some(table) => vec![table],
            None => trimmer.lake_tables().await?.unwrap_or_default(),
        };
        let in_force = self.settings.policy_pairs(DecisionKind::Retention.name());
        let misplaced = floor::misplaced(&self.typed, &in_force, &tables);
        for conflict in self.conflicts(&trimmer, &in_force, out).await?.into_iter().chain(misplaced)
        {
            match archive_dir {
                Some(_) => bail!("nothing was written, because {conflict}"),
                None => out.warn(conflict),
            }
        }
        let mut reports = Vec::new();
        for id in tables {
            let keep_from = in_force.get(&floor_key(id)).cloned();
            let mut report =
                TrimReport { table: id, path: trimmer.path(id), keep_from, ..Default::default() };
            match report.plan_and_write(&trimmer, archive_dir).await {
                Ok(()) => {}
                Err(TrimError::ZooKeeper(ZkError::NoNode)) if table.is_none() => continue,
                Err(TrimError::ZooKeeper(ZkError::NoNode)) => return Err(no_znode(&report.path)),
                Err(TrimError::ZooKeeper(error)) if error.is_outcome_unknown() => {
                    report.fail(format!(
                        "{error}: run this command again to see whether the node was trimmed"
                    ));
                }
                Err(error) => report.fail(error.to_string()),
            }
            reports.push(report);
        }
        let ids = reports.iter().map(|report| report.table).collect();
        let mut names = names::names_of(&self.session, &trimmer.fluss_root, &ids).await;
        reports.iter_mut().for_each(|report| report.name = names.remove(&report.table));
        Ok(reports)
    }

    /// Finds signs that the plan drops entries that somebody meant to keep: a `--set` key that
    /// looks mistyped to the policy, or a setting whose value differs on a keeper. These block
    /// `--apply`. The rest are only warnings.
    async fn conflicts(
        &self,
        trimmer: &Trimmer,
        in_force: &Pairs,
        out: Output,
    ) -> Result<BTreeSet<String>, ZkError> {
        let keepers = match election::candidates(&self.session).await {
            Err(ZkError::NoAuth) => Vec::new(),
            keepers => keepers?.into_iter().flatten().collect(),
        };
        let sha256 = trimmer.policy.status().sha256;
        if keepers.iter().any(|keeper| keeper.policy_sha256 != sha256) {
            out.warn("a keeper has another module: to get the same plan, give its `--policy-dir`");
        }
        let theirs = || keepers.iter().flat_map(|keeper| &keeper.policy_settings);
        let mut conflicts = BTreeSet::new();
        for Notice { key, message } in trimmer.policy.notices() {
            let warning = self.settings.warning_at(&key, message);
            if self.typed.contains(&key) && theirs().all(|(its, _)| *its != key) {
                conflicts.insert(warning);
            } else {
                out.warn(warning);
            }
        }

        let differs = |&(key, value): &(&String, &String)| {
            !self.typed.contains(key) && in_force.get(key) != Some(value)
        };
        conflicts.extend(theirs().filter(differs).map(|(key, value)| {
            let setting = printable(&format!("{key}={value}"), 512);
            format!(
                "a keeper has `{setting}`: give that key, or another value for it, with `--set`"
            )
        }));
        Ok(conflicts)
    }

    /// A wrong root is the most likely mistake, so this searches for the right one.
    async fn no_fluss(&self) -> anyhow::Error {
        let mut hint = "give `zookeeper.path.root` as `--root`".to_owned();
        let names = self.session.children("/").await.ok().flatten().unwrap_or_default();
        for other in names.iter().take(100).map(|name| join("/", name)) {
            if let Ok(Some(_)) = self.session.exists(&laketable::tables_path(&other)).await {
                hint = format!("try `--root {}`", printable(&other, 256));
                break;
            }
        }
        let root = printable(&self.session.options().fluss_root, 512);
        anyhow!("there are no Fluss tables under `{root}`: {hint}")
    }
}

impl TrimReport {
    pub(super) fn may_drop_retained(&self) -> bool {
        match self.lake_earliest_snapshot_id {
            Some(_) => self.dropped_retained > 0,
            None => self.dropped > 0 && self.keep_from.is_none(),
        }
    }

    async fn plan_and_write(
        &mut self,
        trimmer: &Trimmer,
        dir: Option<&Location>,
    ) -> Result<(), TrimError> {
        let mut progress = progress::load(&trimmer.session, self.table).await?;
        let mut written: Option<TrimMarker> = None;
        for lost in 0..=MAX_LOST_TRIMS {
            let table_plan = trimmer.table_plan(self.table).await?.ok_or(ZkError::NoNode)?;
            if let (Some(marker), Ok(list)) = (written.take(), &table_plan.list)
                && !marker.is_undone_in(list)
            {
                self.outcome = TrimOutcome::Trimmed;
                return Ok(());
            }
            progress = table_plan.list.as_ref().ok().map(|list| Progress::of(list, progress));
            self.describe(&table_plan, progress);
            let Some(list) = table_plan.to_trim() else { return Ok(()) };
            if let Some(id) = self.keep_from.as_ref().and_then(|it| floor::first_broken(it, list)) {
                self.fail(format!(
                    "the policy would drop snapshot {id}, which is not below the floor: have it read \
                     `{}`, or plan without a floor",
                    floor_key(self.table)
                ));
                return Ok(());
            }
            trimmer.check_writable(self.table, list)?;
            let Some(dir) = dir else { return Ok(()) };
            if lost == MAX_LOST_TRIMS {
                break;
            }

            let archived = trimmer.archive(&table_plan, dir).await?;
            self.archives.extend(archived.file.clone());
            match trimmer.write(&archived, progress).await {
                Err(TrimError::ZooKeeper(ZkError::BadVersion)) => continue,
                outcome => outcome?,
            }
            written = TrimMarker::of(list);
            tokio::time::sleep(SETTLE_TIME).await;
        }
        self.fail(too_many_lost_writes().to_string());
        Ok(())
    }

    fn describe(&mut self, table_plan: &TablePlan, progress: Option<Progress>) {
        self.budget_bytes = table_plan.budget_bytes;
        (self.bytes, self.bytes_after) = (table_plan.bytes(), table_plan.bytes());
        self.commits_since_readable = progress.map_or(0, |progress| progress.commits_behind);
        self.lake_earliest_snapshot_id =
            table_plan.lake.iter().flatten().next().map(i64::to_string);
        self.lake_error = table_plan.lake.clone().and_then(Result::err);
        self.dropped_retained = table_plan.retained_dropped();
        match &table_plan.list {
            Ok(list @ List { items, plan, .. }) => {
                (self.entries, self.dropped) = (items.len(), plan.dropped().len());
                self.bytes_after = plan.bytes_after();
                self.has_room = list.has_room(self.bytes_after, self.budget_bytes);
                self.dropped_runs = runs(list, plan.dropped());
                self.protected = runs(list, plan.protected());
                self.message = plan.reason().to_owned();
                self.outcome = match self.dropped {
                    0 => TrimOutcome::NothingToDrop,
                    _ => TrimOutcome::WouldTrim,
                };
            }
            Err(error) => {
                self.has_room = self.bytes < self.budget_bytes;
                self.message = format!("left alone: {error}");
                self.outcome = TrimOutcome::LeftAlone;
            }
        }
        if table_plan.fault().is_some() {
            self.outcome = TrimOutcome::Failed;
        }
    }

    fn fail(&mut self, message: String) {
        (self.outcome, self.message) = (TrimOutcome::Failed, message);
    }
}

fn runs(list: &List, positions: &[usize]) -> Vec<Run> {
    let id = |position: &usize| Some(list.items.get(*position)?.snapshot_id.to_string());
    let run = |run: &[usize]| {
        let (first, last) = (run.first()?, run.last()?);
        Some(Run { position: *first, count: run.len(), first_id: id(first)?, last_id: id(last)? })
    };
    positions.chunk_by(|a, b| a + 1 == *b).filter_map(run).collect()
}

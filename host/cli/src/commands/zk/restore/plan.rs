//! Plans a restore, and writes it.

use std::cell::LazyCell;

use anyhow::Context;
use serde::Serialize;
use weir_engine::decision::retention::Retention;
use weir_engine::keys::POLICY_DIR;
use weir_engine::policy::Policy;
use weir_fluss::laketable::archive::{Creation, Selection};
use weir_fluss::laketable::{self, LakeTable};
use weir_fluss::names;
use weir_fluss::trim::table_plan::UnplannedError;
use weir_fluss::trim::trimmer::MAX_LOST_TRIMS;
use weir_fluss::trim::{election, table_plan};
use weir_zookeeper::client::{Node, ZkError};
use weir_zookeeper::scan::Limits;

use super::Args;
use super::candidate::{Candidate, first_from, first_that_fits};
use super::offsets::OffsetsFiles;
use crate::commands::load_policy;
use crate::commands::zk::connection::{SETTLE_TIME, ZkCommand, no_znode, too_many_lost_writes};

const NOT_UNDERSTOOD: &str = "the znode is left alone";
const UNKNOWN_KEEPER: &str = "a keeper with another policy module or release might trim it again: \
    give that host's `--policy-dir`, or set `weir.retention.mode` to `observe` first";

/// The plan for a restore, and what came of it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct RestoreReport {
    pub(crate) path: String,
    /// The table's name, as `database.table`.
    pub(crate) name: Option<String>,
    /// Whether it was written, and was not overwritten within [`SETTLE_TIME`].
    pub(crate) applied: bool,
    /// How many entries go back.
    pub(crate) restored: usize,
    /// The snapshot id of the first of them, as text since JSON readers round large numbers.
    pub(crate) first_id: Option<String>,
    /// How many older ones stay in the archive, because of `--from` or `--fit`.
    pub(crate) left_out: usize,
    /// How many that go back have offsets files that cannot be checked from here.
    pub(crate) unverified: usize,
    /// How many are skipped because the node has them.
    pub(crate) present: usize,
    /// How many are skipped because an offsets file of theirs is gone.
    pub(crate) missing: usize,
    /// The first few of those files.
    pub(crate) missing_files: Vec<String>,
    /// How many archives are skipped because they are of another znode of that path.
    pub(crate) foreign_archives: usize,
    /// The node's size as it was read.
    pub(crate) bytes: u64,
    /// Its size with the entries.
    pub(crate) bytes_after: u64,
    /// Whether one more commit fits after that.
    pub(crate) has_room: bool,
    /// The largest size that can be both written and read back.
    pub(crate) budget_bytes: u64,
    /// Why nothing may be written.
    pub(crate) refusals: Vec<String>,
}

impl ZkCommand {
    /// Merges archived entries back into their node.
    pub(super) async fn restore(
        &self,
        selection: &Selection,
        args: &Args,
    ) -> anyhow::Result<RestoreReport> {
        let report = self.plan_and_write(selection, args).await?;
        let ids = laketable::split_path(selection.znode()).map(|(_, id)| id).into_iter().collect();
        let names = names::names_of(&self.session, selection.fluss_root(), &ids).await;
        Ok(RestoreReport { name: names.into_values().next(), ..report })
    }

    async fn plan_and_write(
        &self,
        selection: &Selection,
        args: &Args,
    ) -> anyhow::Result<RestoreReport> {
        if args.apply {
            self.require_shared_settings()?;
        }
        let path = selection.znode();
        let mut written: Option<RestoreReport> = None;
        let mut files = OffsetsFiles::default();
        for lost in 0..=MAX_LOST_TRIMS {
            let node = self.session.get(path).await?.ok_or_else(|| no_znode(path))?;
            let (mut report, merged) =
                self.merge(selection, &node, args, &mut files).context(NOT_UNDERSTOOD)?;
            if report.restored == 0 {
                return Ok(written.unwrap_or(report));
            }
            report.refusals.extend(self.keeper_refusal(path, &merged).await?);
            if !args.apply || !report.refusals.is_empty() {
                return Ok(report);
            } else if lost == MAX_LOST_TRIMS {
                break;
            }
            match self.session.set(path, &merged, node.stat.version).await {
                Err(ZkError::BadVersion) => continue,
                outcome => outcome?,
            };
            written = Some(RestoreReport { applied: true, ..report });
            tokio::time::sleep(SETTLE_TIME).await;
        }
        Err(too_many_lost_writes())
    }

    fn merge(
        &self,
        selection: &Selection,
        node: &Node,
        args: &Args,
        files: &mut OffsetsFiles,
    ) -> Result<(RestoreReport, Vec<u8>), UnplannedError> {
        let table = LakeTable::parse(&node.data)?;
        let created = (!args.recreated).then(|| Creation::of(&node.stat));
        let history = selection.history(&table, created);
        let full_path = self.session.options().full_path(selection.znode());
        let mut report = RestoreReport {
            path: selection.znode().to_owned(),
            present: history.present(),
            foreign_archives: created.map_or(0, |created| selection.count_foreign(created)),
            bytes: table.bytes(),
            budget_bytes: Limits::new(&self.settings).budget(&full_path),
            ..RestoreReport::default()
        };

        let last_bytes = table.entries().len().checked_sub(1).map(|last| table.bytes_at(last));
        // Every entry of an archive was parsed when it was loaded.
        let parsed = history
            .absent()
            .into_iter()
            .filter_map(|(position, &text)| Candidate::new(position, text, files));
        let mut candidates: Vec<_> = parsed.collect();
        let archived = candidates.len();
        if let Some(id) = args.from {
            let first = first_from(&candidates, table.entries(), id);
            candidates.drain(..first.unwrap_or(archived));
            let refusal = format!("the table has no snapshot from {id} on: check `--from`");
            report.refusals.extend(first.is_none().then_some(refusal));
        }
        for file in candidates.iter().filter_map(|it| it.missing_file.as_ref()) {
            report.missing += 1;
            report.missing_files.extend((report.missing <= 10).then(|| file.clone()));
        }
        candidates.retain(|it| it.missing_file.is_none());
        if args.fit {
            let fits =
                |added| table_plan::has_room(report.bytes + added, last_bytes, report.budget_bytes);
            candidates.drain(..first_that_fits(&candidates, fits));
        }
        report.left_out = archived - report.missing - candidates.len();
        report.first_id = candidates.first().map(|it| it.snapshot_id.to_string());
        report.unverified = candidates.iter().filter(|it| !it.is_verified).count();
        let additions: Vec<_> = candidates.iter().map(|it| (it.position, it.text)).collect();
        let merged = table.with(&additions);
        (report.restored, report.bytes_after) = (additions.len(), merged.len() as u64);

        if additions.last().is_some_and(|&(position, _)| position == table.entries().len()) {
            report.refusals.push(
                "the archive is newer than the node's last entry: was ZooKeeper put back from a \
                 backup?"
                    .to_owned(),
            );
        }
        report.has_room = table_plan::has_room(report.bytes_after, last_bytes, report.budget_bytes);
        if report.foreign_archives > 0 && archived + report.present == 0 {
            report.refusals.push(
                "the archive is of another znode with this path: give that cluster's \
                 `--zookeeper`, or add `--recreated` if its data was copied to this one"
                    .to_owned(),
            );
        }
        if report.restored > 0 && report.bytes_after > report.budget_bytes {
            report.refusals.push(format!(
                "the node would have {} bytes, and its budget is {}: add `--fit` to restore as many \
                 as fit, or `--from ID` to choose the first",
                report.bytes_after, report.budget_bytes
            ));
        }
        if args.fit && report.restored == 0 && report.left_out > 0 && args.from.is_none() {
            report.refusals.push("the node has no room for any of the archived entries".to_owned());
        }
        if report.unverified > 0 && !args.unverified {
            report.refusals.push(format!(
                "the offsets files of {} entries cannot be checked from here{}, and Fluss may have \
                 deleted them: make sure that they exist, then add `--unverified`",
                report.unverified,
                files.first_error().map(|why| format!(" ({why})")).unwrap_or_default(),
            ));
        }
        Ok((report, merged))
    }

    /// Says why a keeper might trim `merged` again. It plans as each active or standby keeper
    /// would, with that keeper's settings.
    async fn keeper_refusal(&self, path: &str, merged: &[u8]) -> anyhow::Result<Option<String>> {
        let table =
            LakeTable::parse(merged).map_err(UnplannedError::from).context(NOT_UNDERSTOOD)?;
        let table_id = laketable::split_path(path).map_or(0, |(_, table_id)| table_id);
        let mut candidates = election::candidates(&self.session).await?;
        candidates.iter_mut().flatten().for_each(|candidate| candidate.name = None);
        candidates.dedup();
        let own = LazyCell::new(|| {
            let loaded = load_policy::<Retention>(&self.settings, self.settings.get(&POLICY_DIR));
            // A keeper may have the built-in policy, which needs neither folder nor store.
            loaded.ok().or_else(|| Policy::load(&self.settings, None).ok())
        });
        for candidate in candidates {
            let Some(candidate) = candidate else { return Ok(Some(UNKNOWN_KEEPER.to_owned())) };
            let election::Candidate { policy_sha256, policy_settings, .. } = &candidate;
            let policy = own.as_ref().and_then(|own| own.variant(policy_sha256, policy_settings));
            let budget = candidate.limits.budget(&self.session.options().full_path(path));
            let plan =
                policy.and_then(|p| table_plan::plan(&p, table_id, &table, budget, None).ok());
            match plan.filter(|plan| !plan.is_fault()).map(|plan| plan.dropped().len()) {
                None => return Ok(Some(UNKNOWN_KEEPER.to_owned())),
                Some(0) => {}
                Some(dropped) => {
                    return Ok(Some(format!(
                        "a keeper would trim {dropped} entries again: set `weir.retention.mode` to \
                         `observe` first"
                    )));
                }
            }
        }
        Ok(None)
    }
}

//! Plans a restore, and writes it.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use serde::Serialize;
use weir_engine::keys::POLICY_DIR;
use weir_fluss::laketable::archive::{Creation, Selection};
use weir_fluss::laketable::{self, Entry, LakeTable};
use weir_fluss::trim::table_plan::UnplannedError;
use weir_fluss::trim::trimmer::MAX_LOST_TRIMS;
use weir_fluss::trim::{election, table_plan};
use weir_zookeeper::client::{Node, ZkError};
use weir_zookeeper::scan::Limits;

use super::Args;
use crate::commands::zk::connection::{
    SETTLE_TIME, ZkCommand, load_policy, no_znode, too_many_lost_writes,
};

const NOT_UNDERSTOOD: &str = "the znode is left alone";
const UNKNOWN_KEEPER: &str = "a keeper with another policy module or release might trim it again: \
    give that host's `--policy-dir`, or set `weir.retention.mode` to `observe` first";

/// The plan for a restore, and what came of it.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct RestoreReport {
    pub(crate) path: String,
    /// Whether it was written, and was not overwritten within [`SETTLE_TIME`].
    pub(crate) applied: bool,
    /// How many entries go back.
    pub(crate) restored: usize,
    /// How many of those have offsets files that cannot be checked from here.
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
        if args.apply {
            self.require_shared_settings()?;
        }
        let path = selection.znode();
        let mut written: Option<RestoreReport> = None;
        for lost in 0..=MAX_LOST_TRIMS {
            let node = self.session.get(path).await?.ok_or_else(|| no_znode(path))?;
            let (mut report, merged) =
                self.merge(selection, &node, args).context(NOT_UNDERSTOOD)?;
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

        let mut additions = Vec::new();
        for (position, &text) in history.absent() {
            // Every entry of an archive was parsed when it was loaded.
            let Ok(entry) = Entry::parse(text) else { continue };
            let checked: Vec<_> = entry.offsets_files().map(|file| (file, exists(file))).collect();
            if let Some((file, _)) = checked.iter().find(|(_, found)| *found == Some(false)) {
                report.missing += 1;
                report.missing_files.extend((report.missing <= 10).then(|| (*file).to_owned()));
            } else {
                report.unverified += usize::from(checked.iter().any(|(_, found)| found.is_none()));
                additions.push((position, text));
            }
        }
        let merged = table.with(&additions);
        (report.restored, report.bytes_after) = (additions.len(), merged.len() as u64);

        if additions.last().is_some_and(|&(position, _)| position == table.entries().len()) {
            report.refusals.push(
                "the archive is newer than the node's last entry: was ZooKeeper put back from a \
                 backup?"
                    .to_owned(),
            );
        }
        let last_bytes = table.entries().len().checked_sub(1).map(|last| table.bytes_at(last));
        report.has_room = table_plan::has_room(report.bytes_after, last_bytes, report.budget_bytes);
        if report.foreign_archives > 0 && report.restored + report.present + report.missing == 0 {
            report.refusals.push(
                "the archive is of another znode with this path: give that cluster's \
                 `--zookeeper`, or add `--recreated` if its data was copied to this one"
                    .to_owned(),
            );
        }
        if report.restored > 0 && report.bytes_after > report.budget_bytes {
            report.refusals.push(format!(
                "the node would have {} bytes, and its budget is {}: restore fewer files, or raise \
                 both limits",
                report.bytes_after, report.budget_bytes
            ));
        }
        if report.unverified > 0 && !args.unverified {
            report.refusals.push(format!(
                "the offsets files of {} entries cannot be checked from here, and Fluss may have \
                 deleted them: make sure that they exist, then add `--unverified`",
                report.unverified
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
        candidates.dedup();
        for candidate in candidates {
            let Some(candidate) = candidate else { return Ok(Some(UNKNOWN_KEEPER.to_owned())) };
            let settings =
                self.settings.schema().settings(&candidate.policy_settings).map(Arc::new);
            let policy = [self.settings.get(&POLICY_DIR), None].into_iter().find_map(|dir| {
                let policy = load_policy(settings.as_ref().ok()?, dir).ok();
                policy.filter(|policy| policy.status().sha256 == candidate.policy_sha256)
            });
            let budget = candidate.limits.budget(&self.session.options().full_path(path));
            let plan = policy.and_then(|p| table_plan::plan(&p, table_id, &table, budget).ok());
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

/// Whether an offsets file exists. That is known only for a local path whose folder is there:
/// without the folder, this may be the wrong machine.
fn exists(file: &str) -> Option<bool> {
    let local = file.strip_prefix("file://").or(file.strip_prefix("file:")).unwrap_or(file);
    let local = Some(Path::new(local)).filter(|path| path.is_absolute())?;
    match local.metadata() {
        Ok(found) => Some(found.is_file()),
        Err(error) if error.kind() == ErrorKind::NotFound && local.parent()?.is_dir() => {
            Some(false)
        }
        Err(_) => None,
    }
}

//! What the keeper remembers of one table. It takes the time as an argument and does no I/O.

use std::time::{Duration, Instant};

use weir_base::headroom::Health;
use weir_base::trend::Trend;
use weir_zookeeper::client::Stat;
use weir_zookeeper::scan::WARN_RATIO;

use crate::keys::MODE;
use crate::status::TableStatus;
use crate::trim::progress::Progress;
use crate::trim::table_plan::{List, TablePlan};
use crate::trim::trimmer::{MAX_LOST_TRIMS, TrimMarker};

#[derive(Debug)]
pub(super) struct Table {
    last_plan: Option<PlanSummary>,
    /// The node that `last_plan` is for, unless that plan is outdated.
    pub(super) planned_for: Option<Stat>,
    pub(super) progress: Option<Progress>,
    growth: Trend,
    /// The latest trim, until a commit has built on it or undone it.
    unconfirmed: Option<WrittenTrim>,
    lost_trims: u32,
    last_loss: Option<Instant>,
    /// Why the node cannot be read or planned for.
    pub(super) error: Option<String>,
    /// Why the last trim failed, until one succeeds or none is needed.
    pub(super) failure: Option<String>,
    /// Why another keeper would not make the trim that is due.
    pub(super) objection: Option<String>,
    /// ZooKeeper has refused a trim since the last tick. Each new attempt can add an archive file.
    pub(super) awaits_tick: bool,
    /// The lake's earliest snapshot, if the latest plan looked for it.
    pub(super) lake: Option<Result<i64, String>>,
    /// When a trim last dropped what the lake retains or may retain, and what to say of that.
    pub(super) lake_notice: Option<(Instant, String)>,
}

/// What status needs from the latest [`TablePlan`].
#[derive(Debug)]
struct PlanSummary {
    name: Option<String>,
    bytes: u64,
    budget_bytes: u64,
    has_room: bool,
    entries: Option<u64>,
    readable_id: Option<i64>,
    would_drop: u64,
    reason: String,
}

#[derive(Clone, Copy, Debug)]
struct WrittenTrim {
    marker: TrimMarker,
    version: i32,
}

/// Long enough to span many commits at Fluss's default of one in three minutes.
const GROWTH_WINDOW: Duration = Duration::from_secs(3600);
/// Only a commit that read before a trim can undo it, and none takes this long.
const UNDO_WINDOW: Duration = Duration::from_secs(120);

/// A trim is over in a moment, so what it cost is shown for long enough to be seen.
const NOTICE_TIME: Duration = Duration::from_secs(3600);

impl Default for Table {
    fn default() -> Self {
        Self {
            last_plan: None,
            planned_for: None,
            progress: None,
            growth: Trend::new(GROWTH_WINDOW),
            unconfirmed: None,
            lost_trims: 0,
            last_loss: None,
            error: None,
            failure: None,
            objection: None,
            awaits_tick: false,
            lake: None,
            lake_notice: None,
        }
    }
}

impl Table {
    /// Records a new read of the node, and returns whether a commit has undone this host's trim.
    pub(super) fn on_plan(&mut self, now: Instant, table_plan: &TablePlan) -> bool {
        let (bytes, budget_bytes) = (table_plan.bytes(), table_plan.budget_bytes);
        let list = table_plan.list.as_ref().ok();
        // A trim, or the undoing of one, is a step in size that says nothing of growth.
        let appended = self.progress.zip(list).and_then(|(p, list)| p.appended_bytes(list));
        if let Some(appended) = appended {
            self.growth.rebase(bytes as f64 - appended as f64);
        }
        self.growth.observe(now, bytes as f64);
        self.progress = list.map(|list| Progress::of(list, self.progress));
        self.planned_for = Some(table_plan.node.stat);
        self.error = table_plan.fault();
        self.lake.clone_from(&table_plan.lake);
        if table_plan.to_trim().is_none() {
            (self.failure, self.objection) = (None, None);
        }
        self.last_plan = Some(PlanSummary {
            name: list.and_then(|list| list.table_name.clone()),
            bytes,
            budget_bytes,
            has_room: list.map_or(bytes < budget_bytes, |list| list.has_room(bytes, budget_bytes)),
            entries: list.map(|list| list.items.len() as u64),
            readable_id: list.and_then(List::last_readable).map(|item| item.snapshot_id),
            would_drop: list.map_or(0, |list| list.plan.dropped().len() as u64),
            reason: match &table_plan.list {
                Ok(list) => list.plan.reason().to_owned(),
                Err(error) => format!("left alone: {error}"),
            },
        });

        let followed = self.unconfirmed.take_if(|w| w.version != table_plan.node.stat.version);
        let undone = followed.zip(list).is_some_and(|(w, list)| w.marker.is_undone_in(list));
        let is_idle = self.unconfirmed.is_none() && table_plan.to_trim().is_none();
        if undone {
            self.on_lost_trim(now);
        } else if followed.is_some() || is_idle {
            self.lost_trims = 0;
        }
        undone
    }

    /// Lets time pass for a node that has not changed.
    pub(super) fn on_tick(&mut self, now: Instant) {
        self.awaits_tick = false;
        self.lake_notice.take_if(|(at, _)| now.duration_since(*at) > NOTICE_TIME);
        if let Some(plan) = &self.last_plan {
            self.growth.observe(now, plan.bytes as f64);
        }
        let is_quiet = self.last_loss.is_some_and(|at| now.duration_since(at) > UNDO_WINDOW);
        if is_quiet && self.unconfirmed.is_some() {
            self.lost_trims = 0;
        }
    }

    /// The plan for `list` was written over the node at `read_version`.
    pub(super) fn on_trim(&mut self, list: &List, read_version: i32) {
        let version = read_version.wrapping_add(1);
        self.unconfirmed = TrimMarker::of(list).map(|marker| WrittenTrim { marker, version });
        self.failure = None;
    }

    /// Notes what a written trim meant for the snapshots that the lake retains. One that an operator's
    /// own setting brought about far from the limit is routine.
    pub(super) fn on_lake_outcome(&mut self, now: Instant, table_plan: &TablePlan) {
        let notice = match (&table_plan.lake, table_plan.retained_dropped()) {
            _ if table_plan.bytes() <= warning_mark(table_plan.budget_bytes) => return,
            (Some(Err(why)), _) => format!("was trimmed without the lake's boundary: {why}"),
            (Some(Ok(earliest)), count @ 1..) => format!(
                "was near its size limit, so a trim dropped {count} entries that the lake still \
                 retains (from snapshot {earliest} on), and readable progress can pause until each \
                 bucket flushes again: have Paimon expire snapshots sooner"
            ),
            _ => return,
        };
        self.lake_notice = Some((now, notice));
    }

    pub(super) fn on_lost_trim(&mut self, now: Instant) {
        self.lost_trims = self.lost_trims.saturating_add(1);
        self.last_loss = Some(now);
    }

    pub(super) fn needs_trim(&self) -> bool {
        self.last_plan.as_ref().is_some_and(|plan| plan.would_drop > 0)
    }

    /// A single entry, which is all that most tables have, can never be dropped.
    pub(super) fn has_history(&self) -> bool {
        self.last_plan.as_ref().is_some_and(|plan| plan.entries > Some(1))
    }

    pub(super) fn is_stalled(&self, stall_commits: u64) -> bool {
        self.progress.is_some_and(|progress| progress.commits_behind >= stall_commits)
    }

    pub(super) fn health(&self, stall_commits: u64) -> Health {
        match &self.last_plan {
            Some(plan) if !plan.has_room => Health::Critical,
            Some(plan) if plan.bytes > warning_mark(plan.budget_bytes) => Health::Warning,
            _ if self.is_stalled(stall_commits) || self.failure.is_some() => Health::Warning,
            _ if self.lost_trims >= MAX_LOST_TRIMS || self.objection.is_some() => Health::Warning,
            _ if self.error.is_some() => Health::Unknown,
            _ => Health::Ok,
        }
    }

    pub(super) fn status(&self, id: u64, stall_commits: u64) -> TableStatus {
        let plan = self.last_plan.as_ref();
        let budget_bytes = plan.map_or(0, |plan| plan.budget_bytes);
        TableStatus {
            id,
            name: plan.and_then(|plan| plan.name.clone()),
            health: self.health(stall_commits),
            bytes: plan.map(|plan| plan.bytes),
            budget_bytes,
            headroom_bytes: plan.map(|plan| budget_bytes.saturating_sub(plan.bytes)),
            entries: plan.and_then(|plan| plan.entries),
            growth_bytes_per_second: self.growth.per_second(),
            seconds_to_limit: self.growth.seconds_to(budget_bytes as f64),
            readable_snapshot_id: plan.and_then(|plan| plan.readable_id).map(|id| id.to_string()),
            commits_since_readable: self.progress.map(|progress| progress.commits_behind),
            stalled: self.is_stalled(stall_commits),
            would_drop: plan.map_or(0, |plan| plan.would_drop),
            reason: plan.map(|plan| plan.reason.clone()).unwrap_or_default(),
            lake_earliest_snapshot_id: self.lake.iter().flatten().next().map(i64::to_string),
            lake_error: self.lake.clone().and_then(Result::err),
            lost_trims: self.lost_trims,
            error: self.error.clone().or_else(|| self.failure.clone()).or_else(|| self.hold()),
        }
    }

    fn hold(&self) -> Option<String> {
        let objection = self.objection.as_ref()?;
        Some(format!(
            "{objection}. Give both hosts the same policy and settings, or set `{}` to `observe` on \
             the one that is wrong",
            MODE.name()
        ))
    }
}

/// The size past which a node deserves attention, whatever the policy makes of it.
pub(super) fn warning_mark(budget_bytes: u64) -> u64 {
    (WARN_RATIO * budget_bytes as f64) as u64
}

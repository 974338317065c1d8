//! The verdicts on each target's commits, for status and metrics.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_base::headroom::{Headroom, Health, SHOWN_FOR, Unit, health_after_refusal};
use weir_base::settings::Settings;
use weir_base::status_builder::StatusBuilder;
use weir_engine::decision::metadata::{Input, Limit, Verdict};

use super::keys::{MAX_BYTES, MAX_RECORDS};
use crate::alerts;

/// The `commits` section of a status report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CommitsStatus {
    /// Each target that has a limit.
    pub targets: BTreeMap<String, TargetStatus>,
}

/// One target's limits, and its verdicts since the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TargetStatus {
    /// The hard limit on records.
    pub max_records: Option<u64>,
    /// The hard limit on bytes.
    pub max_bytes: Option<u64>,
    /// Commits that passed with no warning.
    pub allowed: u64,
    /// Commits that passed with one.
    pub warned: u64,
    /// Commits that were split.
    pub split: u64,
    /// The batches that they made.
    pub batches: u64,
    /// Commits that were refused.
    pub rejected: u64,
    /// The recent commit that came nearest to a limit, or was refused. Split ones do not count.
    pub worst: Option<CommitStatus>,
}

/// One commit and its verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CommitStatus {
    /// Its records.
    pub records: u64,
    /// Its bytes.
    pub bytes: u64,
    /// `allow`, `warn` or `reject`.
    pub verdict: String,
    /// The policy's reason.
    pub message: Option<String>,
    /// The policy's forecast.
    pub seconds_to_limit: Option<f64>,
}

/// Where the limits in a policy's input come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LimitSource {
    /// All are from the target's settings.
    Settings,
    /// At least one came from the caller.
    Caller,
}

/// Only a target with a limit gets a verdict, so the settings bound this table.
#[derive(Default)]
pub(super) struct CommitCounts(Mutex<BTreeMap<String, TargetCounts>>);

#[derive(Default)]
struct TargetCounts {
    status: TargetStatus,
    worst: Option<WorstVerdict>,
    /// The limits on records and bytes of the latest commit, if no setting of the target gave them.
    own_limits: Option<[Option<u64>; 2]>,
}

#[derive(Clone, Copy)]
struct WorstVerdict {
    at: Instant,
    health: Health,
    share: f64,
    /// Whether the verdict before it was as bad.
    is_repeated: bool,
}

impl CommitCounts {
    /// Says whether the verdict is worse than any recent one, so that a retry storm logs once.
    pub(super) fn record(
        &self,
        input: &Input,
        source: LimitSource,
        verdict: &Verdict,
        now: Instant,
    ) -> bool {
        let mut by_target = self.0.lock();
        let TargetCounts { status, worst, own_limits } =
            by_target.entry(input.target.clone()).or_default();
        let value = |limit: &Option<Limit>| limit.as_ref().map(|limit| limit.value);
        let limits @ [max_records, max_bytes] = [&input.record_limit, &input.byte_limit].map(value);
        *own_limits = (source == LimitSource::Caller).then_some(limits);
        match verdict {
            Verdict::Allow => status.allowed += 1,
            Verdict::Warn(_) => status.warned += 1,
            Verdict::Reject(_) => status.rejected += 1,
            Verdict::Split(batches) => {
                status.split += 1;
                status.batches += batches.len() as u64;
                return false;
            }
        }
        let share = share(input.records, max_records).max(share(input.bytes, max_bytes));
        let health = verdict.health();
        let recent = worst.filter(|worst| worst.is_recent(now));
        // Among refusals the latest is shown, since it is the one that is still happening.
        if health == Health::Critical
            || recent.is_none_or(|recent| (health, share) >= (recent.health, recent.share))
        {
            let is_repeated = recent.is_some_and(|recent| recent.health == health);
            *worst = Some(WorstVerdict { at: now, health, share, is_repeated });
            status.worst = Some(CommitStatus {
                records: input.records,
                bytes: input.bytes,
                verdict: verdict.name().to_owned(),
                message: verdict.message().map(str::to_owned),
                seconds_to_limit: verdict.seconds_to_limit(),
            });
        }
        recent.is_none_or(|recent| health > recent.health)
    }

    pub(super) fn status(
        &self,
        settings: &Settings,
        now: Instant,
        builder: &mut StatusBuilder,
    ) -> CommitsStatus {
        let mut limits = BTreeMap::new();
        for target in [&MAX_RECORDS, &MAX_BYTES].iter().flat_map(|key| settings.members(key)) {
            let max = [&MAX_RECORDS, &MAX_BYTES].map(|key| settings.get_for(key, &target));
            limits.insert(target, max);
        }
        let by_target = self.0.lock();
        limits
            .extend(by_target.iter().filter_map(|(name, it)| Some((name.clone(), it.own_limits?))));
        let mut targets = BTreeMap::new();
        for (target, [max_records, max_bytes]) in limits {
            let counts = by_target.get(&target);
            let status = counts.map(|counts| counts.status.clone()).unwrap_or_default();
            let mut status = TargetStatus { max_records, max_bytes, ..status };
            match counts.and_then(|counts| counts.worst).filter(|worst| worst.is_recent(now)) {
                Some(worst) => status.report(&target, worst, now, builder),
                None => status.worst = None,
            }
            targets.insert(target, status);
        }
        CommitsStatus { targets }
    }
}

impl TargetStatus {
    fn report(&self, target: &str, seen: WorstVerdict, now: Instant, builder: &mut StatusBuilder) {
        let Some(worst) = &self.worst else { return };
        let (unit, used, limit) = if self.max_bytes.is_none()
            || share(worst.records, self.max_records) > share(worst.bytes, self.max_bytes)
        {
            (Unit::Count, worst.records, self.max_records)
        } else {
            (Unit::Bytes, worst.bytes, self.max_bytes)
        };
        let age = now.saturating_duration_since(seen.at);
        let (health, action) = match health_after_refusal(age, seen.is_repeated) {
            Some(health) if seen.health == Health::Critical => (health, "refused a commit"),
            _ => (seen.health, "checking commits"),
        };
        let item = Headroom::new("commit", target, unit, health, action);
        builder.headroom.push(item.measured(Some(used), limit, worst.seconds_to_limit));
        builder.raise(alerts::COMMIT_LARGE, &worst.message);
    }
}

impl WorstVerdict {
    fn is_recent(&self, now: Instant) -> bool {
        now.saturating_duration_since(self.at) < SHOWN_FOR
    }
}

fn share(size: u64, limit: Option<u64>) -> f64 {
    limit.map_or(0.0, |limit| size as f64 / limit as f64)
}

//! The `disk` section of status.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_base::alerts::Alert;
use weir_base::status_builder::StatusBuilder;
use weir_base::text;
use weir_engine::call::WriterVerdict;

use super::guard::{Observed, WriteGuard};
use super::headroom::VolumeReport;
use super::keys::{LIMIT_RATIO, RECOVER_RATIO};
use super::manual::{ManualKind, ManualOverride};
use super::traffic::WriterReport;
use super::verdict::{ClassVerdict, Verdict};
use super::volumes::VolumeView;
use crate::alerts;

/// The disks, and the verdicts on writes to them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct DiskStatus {
    /// The usage of the fullest volume. 0 if none has been sampled.
    pub usage_ratio: f64,
    /// Whether `client` writes are refused.
    pub locked: bool,
    /// Whether writes are refused or paced while no server has asked within a minute, so that
    /// nothing is actually being stopped.
    pub advisory: bool,
    /// The usage at which client writes are refused on that volume, or the setting if the policy
    /// states no limit.
    pub limit_ratio: f64,
    /// The usage at which they are allowed again.
    pub recover_ratio: f64,
    /// Rounds of samples since the host started.
    pub samples: u64,
    /// Each class's verdict.
    pub classes: BTreeMap<String, ClassStatus>,
    /// Each filesystem once, and each folder that cannot be sampled.
    pub volumes: Vec<VolumeStatus>,
    /// The tables or topics that take the most writes, the highest demand first.
    #[serde(default)]
    pub writers: Vec<WriterStatus>,
    /// An operator's lock or unlock, which overrules the policy.
    #[serde(default, rename = "override")]
    pub override_: Option<ManualOverride>,
}

/// One of the heaviest writers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WriterStatus {
    /// What the agent has reported of it.
    #[serde(flatten)]
    pub report: WriterReport,
    /// Its own verdict: `allow`, `throttle` or `reject`. That of its class applies too.
    pub verdict: String,
    /// The rate, if the verdict is `throttle`.
    pub throttle_bytes_per_second: Option<u64>,
    /// Its rate and its verdict as people read them.
    pub words: String,
}

/// One class's verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ClassStatus {
    /// `allow`, `throttle` or `reject`.
    pub verdict: String,
    /// The rate, if the verdict is `throttle`.
    pub bytes_per_second: Option<u64>,
    /// The reason, if the verdict is `reject`.
    pub message: Option<String>,
    /// The rejections that the library and the HTTP API have given. An agent counts its own.
    #[serde(default)]
    pub refused_writes: u64,
    /// Their bytes, where the caller gave a size.
    #[serde(default)]
    pub refused_bytes: u64,
}

/// One filesystem.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct VolumeStatus {
    /// What is mounted. Empty if no sample has succeeded.
    pub device: String,
    /// The superblock's `major:minor`, which distinguishes one tmpfs from another.
    pub device_number: String,
    /// Such as `ext4`.
    pub fs_type: String,
    /// The data folders on it.
    pub dirs: Vec<String>,
    /// None if no sample has succeeded.
    pub usage_ratio: Option<f64>,
    /// The usage at which client writes are refused. None if the policy states no limit.
    #[serde(default)]
    pub limit_ratio: Option<f64>,
    /// The usage at which they are allowed again.
    #[serde(default)]
    pub recover_ratio: Option<f64>,
    /// Its size.
    pub total_bytes: u64,
    /// What an unprivileged process may still write.
    pub available_bytes: u64,
    /// 0 if it does not count them.
    pub total_inodes: u64,
    /// How many files may still be created.
    pub available_inodes: u64,
    /// Whether the filesystem itself is read-only, and not just a mount of it.
    pub read_only: bool,
    /// How fast it filled over about the last minute. Negative while space is being freed.
    pub fill_bytes_per_second: f64,
    /// The age of these figures.
    pub sample_age_ms: Option<u64>,
    /// Whether the latest sample failed or hangs.
    pub stale: bool,
    /// Why it is stale.
    pub error: Option<String>,
}

const ADVISORY_AFTER: Duration = Duration::from_secs(60);

impl WriteGuard {
    /// The `disk` section of status.
    pub fn status(&self, builder: &mut StatusBuilder, now: Instant) -> DiskStatus {
        let Observed {
            volumes,
            samples,
            asked_at,
            causes,
            lock_watch,
            writers,
            manual,
            policy_locks,
            ..
        } = self.0.observed.lock().clone();
        let asked = self.0.evaluated.iter().any(|cell| cell.was_asked())
            || asked_at.is_some_and(|at| now.saturating_duration_since(at) < ADVISORY_AFTER);
        let settings = self.0.policy.settings();
        let class_verdicts = self.class_verdicts();
        let usage = |view: &VolumeView| view.usage_ratio().unwrap_or(0.0);
        let fullest = volumes.iter().max_by(|a, b| usage(a).total_cmp(&usage(b)));
        let marks = fullest.and_then(|view| view.marks);
        let status = DiskStatus {
            usage_ratio: fullest.map_or(0.0, usage),
            locked: self.is_locked(),
            advisory: !asked && class_verdicts.iter().any(|class| class.verdict != Verdict::Allow),
            limit_ratio: marks.map_or_else(|| settings.get(&LIMIT_RATIO), |it| it.limit),
            recover_ratio: marks.map_or_else(|| settings.get(&RECOVER_RATIO), |it| it.recover),
            samples,
            classes: class_verdicts
                .iter()
                .map(|it| (it.class.clone(), self.class_status(it)))
                .collect(),
            volumes: volumes.iter().map(|view| VolumeStatus::of(view, now)).collect(),
            writers: writers.into_iter().map(WriterStatus::from).collect(),
            override_: manual,
        };

        if let Some(late) = self.sampler_overdue(now) {
            builder.fail(format!(
                "the disk sampler is {} late, so the write verdicts are out of date: restart Weir",
                text::duration(late)
            ));
        }
        let report = VolumeReport {
            status: &status,
            settings: &settings,
            class_verdicts: &class_verdicts,
            is_builtin: self.0.policy.is_builtin(),
            causes: &causes,
        };
        report.add(&volumes, builder);
        if let Some(refused) = class_verdicts.iter().find(|class| class.verdict == Verdict::Reject)
        {
            builder.raise(alerts::WRITES_LOCKED, [&refused.message]);
        }
        let unlock = status.override_.as_ref().filter(|it| it.kind == ManualKind::Unlock);
        builder.alerts.extend(unlock.map(|unlock| unlock_alert(unlock, policy_locks)));
        if status.advisory {
            let message = "the lock is advisory: no server has checked it in the last minute, so \
                           no writes are being stopped";
            builder.raise(alerts::LOCK_ADVISORY, [message]);
        } else {
            builder.alerts.extend(volumes.iter().filter_map(|volume| lock_watch.alert(volume)));
        }
        status
    }

    fn class_status(&self, class: &ClassVerdict) -> ClassStatus {
        let (verdict, bytes_per_second, message) = match class.verdict {
            Verdict::Allow => ("allow", None, None),
            Verdict::Throttle { bytes_per_second } => ("throttle", Some(bytes_per_second), None),
            Verdict::Reject => ("reject", None, Some(class.message.to_string())),
        };
        let cell = self.0.evaluated.iter().find(|cell| *cell.class == class.class);
        let (refused_writes, refused_bytes) = cell.map_or((0, 0), |cell| cell.refused());
        ClassStatus {
            verdict: verdict.into(),
            bytes_per_second,
            message,
            refused_writes,
            refused_bytes,
        }
    }
}

fn unlock_alert(unlock: &ManualOverride, policy_locks: bool) -> Alert {
    let now = if policy_locks { " The policy would refuse client writes now." } else { "" };
    let message = format!(
        "{}, so nothing stops the disk from filling.{now} `weir unlock --cancel` ends this",
        unlock.describe()
    );
    alerts::UNLOCKED.alert(message)
}

impl From<(WriterReport, Option<WriterVerdict>)> for WriterStatus {
    fn from((report, verdict): (WriterReport, Option<WriterVerdict>)) -> Self {
        let (verdict, throttle_bytes_per_second, remark) = match verdict {
            None => ("allow", None, String::new()),
            Some(WriterVerdict::Throttle(rate)) => {
                ("throttle", Some(rate), format!(", paced to {}/s", text::size(rate)))
            }
            Some(WriterVerdict::Reject) => ("reject", None, ", refused".to_owned()),
        };
        let words = format!("{}/s{remark}", text::size(report.bytes_per_second as u64));
        Self { report, verdict: verdict.into(), throttle_bytes_per_second, words }
    }
}

impl VolumeStatus {
    fn of(view: &VolumeView, now: Instant) -> Self {
        let sample = &view.sample;
        Self {
            device: sample.device.clone(),
            device_number: format!("{}:{}", sample.device_number.0, sample.device_number.1),
            fs_type: sample.fs_type.clone(),
            dirs: view.dir_names(),
            usage_ratio: view.usage_ratio(),
            limit_ratio: view.marks.map(|marks| marks.limit),
            recover_ratio: view.marks.map(|marks| marks.recover),
            total_bytes: sample.total_bytes,
            available_bytes: sample.available_bytes,
            total_inodes: sample.total_inodes,
            available_inodes: sample.available_inodes,
            read_only: sample.read_only,
            fill_bytes_per_second: view.forecast.per_second().unwrap_or(0.0),
            sample_age_ms: view.sample_age_ms(now),
            stale: view.stale.is_some(),
            error: view.stale.clone(),
        }
    }
}

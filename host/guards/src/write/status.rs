//! The `disk` section of status.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use weir_base::headroom::{Headroom, Health, Mark, Unit};
use weir_base::status_builder::{Alert, StatusBuilder};
use weir_base::text;

use super::guard::{Observed, WriteGuard};
use super::keys::{LIMIT_RATIO, RECOVER_RATIO};
use super::verdict::{ClassVerdict, Verdict};
use super::volumes::VolumeView;
use crate::server::folders::{client_dirs, metadata_log_dir};

/// The disks, and the verdicts on writes to them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiskStatus {
    /// The usage of the fullest volume. 0 if none has been sampled.
    pub usage_ratio: f64,
    /// Whether `client` writes are refused.
    pub locked: bool,
    /// Whether writes are refused or paced while no server has asked within a minute, so that
    /// nothing is actually being stopped.
    pub advisory: bool,
    /// The usage at which client writes are refused.
    pub limit_ratio: f64,
    /// The usage at which they are allowed again.
    pub recover_ratio: f64,
    /// Rounds of samples since the host started.
    pub samples: u64,
    /// Each class's verdict.
    pub classes: BTreeMap<String, ClassStatus>,
    /// Each filesystem once, and each folder that cannot be sampled.
    pub volumes: Vec<VolumeStatus>,
}

/// One class's verdict.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassStatus {
    /// `allow`, `throttle` or `reject`.
    pub verdict: String,
    /// The rate, if the verdict is `throttle`.
    pub bytes_per_second: Option<u64>,
    /// The reason, if the verdict is `reject`.
    pub message: Option<String>,
}

/// One filesystem.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
        let Observed { volumes, samples, asked_at, lacks_inodes, .. } =
            self.0.observed.lock().clone();
        let asked = self.0.evaluated.iter().any(|cell| cell.was_asked())
            || asked_at.is_some_and(|at| now.saturating_duration_since(at) < ADVISORY_AFTER);
        let settings = self.0.policy.settings();
        let class_verdicts = self.class_verdicts();
        let status = DiskStatus {
            usage_ratio: volumes.iter().filter_map(VolumeView::usage_ratio).fold(0.0, f64::max),
            locked: self.is_locked(),
            advisory: !asked && class_verdicts.iter().any(|class| class.verdict != Verdict::Allow),
            limit_ratio: settings.get(&LIMIT_RATIO),
            recover_ratio: settings.get(&RECOVER_RATIO),
            samples,
            classes: class_verdicts.iter().map(|it| (it.class.clone(), it.into())).collect(),
            volumes: volumes.iter().map(|view| VolumeStatus::of(view, now)).collect(),
        };

        if let Some(late) = self.sampler_overdue(now) {
            builder.fail(format!(
                "the disk sampler is {} late, so the write verdicts are out of date: restart Weir",
                text::duration(late)
            ));
        }
        let is_off = status.limit_ratio >= 1.0 && self.0.policy.is_builtin();
        let highest_inode_usage = volumes.iter().map(inode_usage).fold(0.0, f64::max);
        let (client_dirs, metadata_dir) = (client_dirs(&settings), metadata_log_dir(&settings));
        for view in &volumes {
            let has_clients = client_dirs.iter().any(|dir| view.dirs.contains(dir));
            let verdicts =
                if has_clients { verdicts_on(view, &class_verdicts) } else { Vec::new() };
            let action = if !has_clients {
                "watching: no client writes to it".to_owned()
            } else if is_off {
                "allowing writes: protection is off".to_owned()
            } else {
                describe(&verdicts, status.advisory)
            };
            let is_locked = verdicts.first().is_some_and(|(_, it)| *it == Verdict::Reject);
            let mut space = status.space(view, is_locked, &action);
            let is_cause = lacks_inodes && has_clients && inode_usage(view) >= highest_inode_usage;
            let inodes = inodes(view, is_cause, &action);
            if let Some(dir) = metadata_dir.as_ref().filter(|dir| view.dirs.contains(dir)) {
                let is_full = view.sample.read_only
                    || view.usage_ratio() >= Some(status.limit_ratio)
                    || inodes.as_ref().is_some_and(|it| it.health == Health::Critical);
                builder.alerts.extend(is_full.then(|| full_metadata_volume(dir, view)));
            }
            if !has_clients {
                space.kind = "metadata-log".to_owned();
            }
            builder.headroom.push(space);
            builder.headroom.extend(inodes);
            builder.alerts.extend(view.problem().map(|problem| Alert::new("disk", problem)));
        }
        if let Some(refused) = class_verdicts.iter().find(|class| class.verdict == Verdict::Reject)
        {
            builder.alerts.push(Alert::new("disk", &refused.message));
        }
        if status.advisory {
            let message = "the lock is advisory: no server has checked it in the last minute, so \
                           no writes are being stopped";
            builder.alerts.push(Alert::new("disk", message));
        }
        status
    }
}

impl DiskStatus {
    fn space(&self, view: &VolumeView, is_locked: bool, action: &str) -> Headroom {
        let (total, usage) = (view.sample.total_bytes, view.usage_ratio().unwrap_or(0.0));
        let share = |ratio: f64| (total as f64 * ratio).ceil() as u64;
        let marks = [("recover", share(self.recover_ratio)), ("full", total)];
        let limit = share(self.limit_ratio);
        let seconds_to_limit =
            view.forecast.seconds_to(limit as f64).filter(|_| view.stale.is_none());
        let past_recover = usage > self.recover_ratio;
        let health =
            if view.sample.read_only || usage >= self.limit_ratio || (is_locked && past_recover) {
                Health::Critical
            } else if view.stale.is_some() {
                Health::Unknown
            } else if past_recover || seconds_to_limit.is_some_and(|seconds| seconds < 3600.0) {
                Health::Warning
            } else {
                Health::Ok
            };
        let mut item = Headroom::new("disk", &view.name(), Unit::Bytes, health, action);
        if total == 0 {
            return item;
        }
        item.marks.extend(marks.map(|(name, value)| Mark { name: name.into(), value }));
        item.measured(Some(view.used_bytes()), Some(limit), seconds_to_limit)
    }
}

fn inode_usage(view: &VolumeView) -> f64 {
    let (total, available) = (view.sample.total_inodes, view.sample.available_inodes);
    total.saturating_sub(available) as f64 / total.max(1) as f64
}

/// Inodes are shown only once half are used, or they have caused a lock.
fn inodes(view: &VolumeView, is_cause: bool, action: &str) -> Option<Headroom> {
    let (total, available) = (view.sample.total_inodes, view.sample.available_inodes);
    if !is_cause && available >= total / 2 {
        return None;
    }
    let health = match available {
        few if is_cause || few <= total / 100 => Health::Critical,
        few if few <= total / 5 => Health::Warning,
        _ => Health::Ok,
    };
    let item = Headroom::new("inodes", &view.name(), Unit::Count, health, action);
    let seconds_to_limit = view.inode_forecast.seconds_to(total as f64);
    Some(item.measured(Some(total.saturating_sub(available)), Some(total), seconds_to_limit))
}

fn full_metadata_volume(dir: &Path, view: &VolumeView) -> Alert {
    let message = format!(
        "critical: the volume of the KRaft metadata log `{}` is at its limit, with {} free. Kafka \
         halts when it cannot write there. Free up space, or grow the volume",
        text::path(dir),
        text::size(view.sample.available_bytes)
    );
    Alert::new("disk", message)
}

/// Each class's verdict on this volume, `client` first.
fn verdicts_on<'a>(
    view: &VolumeView,
    class_verdicts: &'a [ClassVerdict],
) -> Vec<(&'a str, Verdict)> {
    let verdict = |class: &'a ClassVerdict| {
        let own = class.folders.iter().find(|(folder, _)| view.dirs.contains(folder));
        (class.class.as_str(), own.map_or(class.verdict, |&(_, verdict)| verdict))
    };
    class_verdicts.iter().map(verdict).collect()
}

fn describe(verdicts: &[(&str, Verdict)], advisory: bool) -> String {
    let action = |&(class, verdict): &(&str, Verdict)| match verdict {
        Verdict::Allow => None,
        Verdict::Throttle { bytes_per_second } => {
            Some(format!("pacing {class} writes to {}/s", text::size(bytes_per_second)))
        }
        Verdict::Reject => Some(format!("refusing {class} writes")),
    };
    match verdicts.iter().filter_map(action).collect::<Vec<_>>().join(", ").as_str() {
        "" => "allowing writes".into(),
        some if advisory => format!("{some} (advisory)"),
        some => some.to_owned(),
    }
}

impl From<&ClassVerdict> for ClassStatus {
    fn from(class: &ClassVerdict) -> Self {
        let (verdict, bytes_per_second, message) = match class.verdict {
            Verdict::Allow => ("allow", None, None),
            Verdict::Throttle { bytes_per_second } => ("throttle", Some(bytes_per_second), None),
            Verdict::Reject => ("reject", None, Some(class.message.to_string())),
        };
        Self { verdict: verdict.into(), bytes_per_second, message }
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

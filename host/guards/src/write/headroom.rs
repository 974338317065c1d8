//! The headroom of each volume: how full it is, its health, and what Weir is doing about it.

use std::path::Path;

use weir_base::alerts::Alert;
use weir_base::headroom::{Headroom, Health, Mark, SOON, Unit};
use weir_base::settings::Settings;
use weir_base::status_builder::StatusBuilder;
use weir_base::text;
use weir_engine::call::WriterVerdict;
use weir_engine::decision::write::Cause;

use super::keys::LIMIT_RATIO;
use super::manual::ManualKind;
use super::status::DiskStatus;
use super::verdict::{ClassVerdict, Verdict};
use super::volumes::{Marks, VolumeView};
use crate::alerts;
use crate::server::folders::{client_dirs, metadata_log_dir};
use crate::server::own_file;

/// The usage at which a disk counts as full, if no limit is set below that.
const FULL_RATIO: f64 = 0.99;
/// The usage from which a disk is a warning, if the policy states no limit.
const CROWDED_RATIO: f64 = 0.9;

pub(super) struct VolumeReport<'a> {
    pub(super) status: &'a DiskStatus,
    pub(super) settings: &'a Settings,
    pub(super) class_verdicts: &'a [ClassVerdict],
    /// A policy file may lock although the limit that it defers to is 1.0.
    pub(super) is_builtin: bool,
    /// What the classes that are refused are refused for.
    pub(super) causes: &'a [Cause],
}

impl VolumeReport<'_> {
    /// Adds the headroom and the alerts of these volumes.
    pub(super) fn add(&self, volumes: &[VolumeView], builder: &mut StatusBuilder) {
        let client_dirs = client_dirs(self.settings);
        let metadata_dir = metadata_log_dir(self.settings);
        let doubts = own_file::doubts(self.settings);
        let most_inodes_used = volumes.iter().map(inode_usage).fold(0.0, f64::max);
        let mut items = Vec::new();
        for view in volumes {
            let has_clients = client_dirs.iter().any(|dir| view.dirs.contains(dir));
            let verdicts = if has_clients { self.verdicts_on(view) } else { Vec::new() };
            let action = self.action(&verdicts);
            let mut space = self.space(view, &verdicts, &action);
            if !doubts.is_empty() {
                space.health = space.health.max(Health::Unknown);
                space.action.push_str("; the server may write elsewhere");
            }
            let is_cause = self.causes.contains(&Cause::Inodes)
                && has_clients
                && inode_usage(view) >= most_inodes_used;
            let inodes = inodes(view, is_cause, &action);
            if let Some(dir) = metadata_dir.as_ref().filter(|dir| view.dirs.contains(dir)) {
                let is_full = view.sample.read_only
                    || view.usage_ratio() >= Some(view.marks_or_full().limit.min(FULL_RATIO))
                    || inodes.as_ref().is_some_and(|it| it.health == Health::Critical);
                builder.alerts.extend(is_full.then(|| full_metadata_volume(dir, view)));
            }
            items
                .extend([space].into_iter().chain(inodes).map(|it| (it, self.severity(&verdicts))));
            builder.raise(alerts::VOLUME_UNSEEN, view.problem());
        }
        show_the_strictest_verdict(&mut items);
        builder.headroom.extend(items.into_iter().map(|(item, _)| item));
        builder.raise(alerts::FOLDER_IN_DOUBT, &doubts);
        if self.is_off() && !volumes.is_empty() {
            let message = format!(
                "disk protection is off, so the disk can fill up: set `{}` below 1.0",
                LIMIT_RATIO.name()
            );
            builder.raise(alerts::PROTECTION_OFF, [message]);
        }
    }

    fn is_off(&self) -> bool {
        self.is_builtin && self.status.limit_ratio >= 1.0
    }

    /// Each class's verdict on this volume, `client` first.
    fn verdicts_on(&self, view: &VolumeView) -> Vec<(&str, Verdict)> {
        self.class_verdicts.iter().map(|it| (it.class.as_str(), it.on(&view.dirs))).collect()
    }

    /// `verdicts` is empty for a volume that no client writes to.
    fn action(&self, verdicts: &[(&str, Verdict)]) -> String {
        let action = |&(class, verdict): &(&str, Verdict)| match verdict {
            Verdict::Allow => None,
            Verdict::Throttle { bytes_per_second } => {
                Some(format!("pacing {class} writes to {}/s", text::size(bytes_per_second)))
            }
            Verdict::Reject => Some(format!("refusing {class} writes")),
        };
        let writers = self.class_verdicts.iter().flat_map(|class| &class.writers);
        let writers = writers.map(|(name, verdict)| match verdict {
            WriterVerdict::Throttle(rate) => format!("pacing `{name}` to {}/s", text::size(*rate)),
            WriterVerdict::Reject => format!("refusing writes to `{name}`"),
        });
        let actions: Vec<_> = verdicts.iter().filter_map(action).chain(writers).collect();
        let manual = self.status.override_.as_ref();
        let advisory = if self.status.advisory { " (advisory)" } else { "" };
        match actions.join(", ").as_str() {
            _ if verdicts.is_empty() => "watching: no client writes to it".to_owned(),
            _ if let Some(manual) = manual => match manual.kind {
                ManualKind::Lock => format!(
                    "refusing writes: locked by an operator until {:.0}{advisory}",
                    manual.until
                ),
                ManualKind::Unlock => {
                    format!("allowing writes: unlocked by an operator until {:.0}", manual.until)
                }
            },
            "" if self.is_off() => "allowing writes: protection is off".to_owned(),
            "" => "allowing writes".to_owned(),
            some => format!("{some}{advisory}"),
        }
    }

    /// The least health that tells the truth about these verdicts, of which `client`'s is the first.
    fn severity(&self, verdicts: &[(&str, Verdict)]) -> Health {
        let restricts_writers = self.class_verdicts.iter().any(|class| !class.writers.is_empty());
        match verdicts {
            [(_, Verdict::Reject), ..] => Health::Critical,
            [_, ..] if restricts_writers => Health::Warning,
            _ if verdicts.iter().any(|(_, verdict)| *verdict != Verdict::Allow) => Health::Warning,
            _ => Health::Ok,
        }
    }

    fn space(&self, view: &VolumeView, verdicts: &[(&str, Verdict)], action: &str) -> Headroom {
        let Marks { limit: limit_ratio, recover: recover_ratio } = view.marks_or_full();
        let total = view.sample.total_bytes;
        let usage = view.usage_ratio().unwrap_or(0.0);
        let limit = (total as f64 * limit_ratio).ceil() as u64;
        let seconds_to_limit =
            view.forecast.seconds_to(limit as f64).filter(|_| view.stale.is_none());
        let past_recover = usage > view.marks.map_or(CROWDED_RATIO, |marks| marks.recover);
        let holds_lock = self.severity(verdicts) == Health::Critical && past_recover;
        let health = if view.sample.read_only || holds_lock || usage >= limit_ratio.min(FULL_RATIO)
        {
            Health::Critical
        } else if view.stale.is_some() || total == 0 {
            Health::Unknown
        } else if past_recover || self.is_off() || seconds_to_limit.is_some_and(|it| it < SOON) {
            Health::Warning
        } else {
            Health::Ok
        };

        let kind = if verdicts.is_empty() { "metadata-log" } else { "disk" };
        let mut item = Headroom::new(kind, &view.name(), Unit::Bytes, health, action);
        let recover = (total as f64 * recover_ratio) as u64;
        if view.stale.is_some() {
            item.action.push_str("; it cannot be sampled");
        } else if view.sample.read_only {
            item.action.push_str("; it is read-only");
        } else if total == 0 {
            item.action.push_str("; its filesystem gives no size");
        } else if view.marks.is_none() {
            item.action.push_str("; the policy states no limit");
        } else if holds_lock && self.causes.contains(&Cause::Space) {
            let until = (recover_ratio * 10_000.0).round() / 100.0;
            let excess = rounded_up(view.used_bytes().saturating_sub(recover));
            item.action.push_str(&format!("; locked until {until}%: free {excess} more"));
        }
        if total == 0 {
            return item;
        }
        let marks = view.marks.map(|_| ("recover", recover)).into_iter().chain([("full", total)]);
        item.marks.extend(marks.map(|(name, value)| Mark { name: name.into(), value }));
        item.measured(Some(view.used_bytes()), Some(limit), seconds_to_limit)
    }
}

/// A policy can refuse writes at any usage, and does not say which volume is the cause. If none is
/// bad enough to be it, the fullest of those that the verdict covers is shown as such.
fn show_the_strictest_verdict(items: &mut [(Headroom, Health)]) {
    let Some(strictest) = items.iter().map(|&(_, severity)| severity).max() else { return };
    let covered = items.iter_mut().filter(|(_, severity)| *severity == strictest);
    let worst = covered.map(|(item, _)| item).max_by(|a, b| {
        a.health.cmp(&b.health).then(a.share().unwrap_or(0.0).total_cmp(&b.share().unwrap_or(0.0)))
    });
    if let Some(item) = worst {
        item.health = item.health.max(strictest);
    }
}

/// An amount to free, in a whole unit. Rounding it down would leave the lock in place.
fn rounded_up(bytes: u64) -> String {
    match bytes >> 20 {
        0 => format!("{} KiB", bytes.div_ceil(1 << 10)),
        1..10_240 => format!("{} MiB", bytes.div_ceil(1 << 20)),
        _ => format!("{} GiB", bytes.div_ceil(1 << 30)),
    }
}

fn inode_usage(view: &VolumeView) -> f64 {
    let total = view.sample.total_inodes;
    total.saturating_sub(view.sample.available_inodes) as f64 / total.max(1) as f64
}

/// Inodes are shown only once half are used, or they have caused a lock.
fn inodes(view: &VolumeView, is_cause: bool, action: &str) -> Option<Headroom> {
    let (total, available) = (view.sample.total_inodes, view.sample.available_inodes);
    if !is_cause && available >= total / 2 {
        return None;
    }
    let seconds_to_limit =
        view.inode_forecast.seconds_to(total as f64).filter(|_| view.stale.is_none());
    let health = match available {
        few if is_cause || few <= total / 100 => Health::Critical,
        _ if view.stale.is_some() => Health::Unknown,
        few if few <= total / 5 || seconds_to_limit.is_some_and(|it| it < SOON) => Health::Warning,
        _ => Health::Ok,
    };
    let item = Headroom::new("inodes", &view.name(), Unit::Count, health, action);
    Some(item.measured(Some(total.saturating_sub(available)), Some(total), seconds_to_limit))
}

fn full_metadata_volume(dir: &Path, view: &VolumeView) -> Alert {
    let message = format!(
        "critical: the volume of the KRaft metadata log `{}` is at its limit, with {} free. Kafka \
         halts when it cannot write there. Free up space, or grow the volume",
        text::path(dir),
        text::size(view.sample.available_bytes)
    );
    alerts::METADATA_LOG_FULL.alert(message)
}

//! Notices a lock that does not stop its disk from filling.
//!
//! That somebody asks for the verdict does not prove that writers obey it: a load balancer asks,
//! and leaves open connections as they are.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use weir_base::alerts::Alert;
use weir_base::text;

use super::volumes::VolumeView;
use crate::alerts;

/// Writes that were under way when the lock came may still land for this long.
const GRACE: Duration = Duration::from_secs(2);
/// Less growth than this share of the disk is taken for the server's own files.
const TOLERATED_SHARE: f64 = 0.005;

/// The locked volumes, by name.
#[derive(Clone, Debug, Default)]
pub(super) struct LockWatch(BTreeMap<String, Locked>);

#[derive(Clone, Copy, Debug)]
struct Locked {
    since: Instant,
    /// Its lowest usage since the grace ended.
    lowest_usage: f64,
}

impl LockWatch {
    /// Takes the volumes on which client writes are refused.
    pub(super) fn on_round<'a>(
        &mut self,
        locked: impl Iterator<Item = &'a VolumeView>,
        now: Instant,
    ) {
        let before = std::mem::take(&mut self.0);
        for volume in locked {
            let (name, usage) = (volume.name(), volume.usage_ratio().unwrap_or(0.0));
            let known = before.get(&name);
            let settled = known.filter(|known| now.duration_since(known.since) > GRACE);
            let lowest_usage = settled.map_or(usage, |known| known.lowest_usage.min(usage));
            self.0.insert(name, Locked { since: known.map_or(now, |it| it.since), lowest_usage });
        }
    }

    /// The alert, while a volume has grown under the lock and is still growing.
    pub(super) fn alert(&self, volume: &VolumeView) -> Option<Alert> {
        let growth = volume.usage_ratio()? - self.0.get(&volume.name())?.lowest_usage;
        let rate = volume.forecast.per_second().filter(|&rate| rate > 0.0)?;
        let message = format!(
            "client writes are refused, but `{}` still fills at {}/s. Look for replication, for \
             another program on that disk, or for connections that a proxy has left open",
            volume.name(),
            text::size(rate as u64)
        );
        (growth > TOLERATED_SHARE).then(|| alerts::LOCK_INEFFECTIVE.alert(message))
    }
}

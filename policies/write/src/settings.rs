//! Reads and validates the policy's settings.

use weir_sdk::{Invalid, Settings};

use crate::marks::{Marks, SpaceRule};
use crate::{DiskProtection, Ramp};

const SERVER: &str = "weir.server";
const LIMIT: &str = "server.data-disk.write-limit-ratio";
const RECOVER: &str = "server.data-disk.write-recover-ratio";
const MIN_FREE: &str = "weir.policy.write.min-free";
const MAX_HEADROOM: &str = "weir.policy.write.max-headroom";
const INODE_LIMIT: &str = "weir.policy.write.inode-limit-ratio";
const INODE_RECOVER: &str = "weir.policy.write.inode-recover-ratio";
const LOCK_READ_ONLY: &str = "weir.policy.write.lock-read-only";
const LOCK_UNSAMPLED: &str = "weir.policy.write.lock-unsampled";
const FASTEST_FILL: &str = "weir.policy.write.fastest-fill";
const RAMP_FROM: &str = "weir.policy.write.throttle-from-ratio";
const RAMP_RATE: &str = "weir.policy.write.throttle-rate";

pub fn read(settings: &mut Settings) -> Result<DiskProtection, Invalid> {
    let space = space_rule(settings)?;
    let inodes = inode_marks(settings)?;
    let fastest_fill = rate(settings, FASTEST_FILL)?.unwrap_or(3 << 30);
    let bytes_per_second = rate(settings, RAMP_RATE)?.unwrap_or(64 << 20);
    let ramp = settings.ratio(RAMP_FROM)?.map(|from| Ramp { from, bytes_per_second });
    let highest_limit = if space.max_headroom.is_some() { 1.0 } else { space.ratios.limit };
    if ramp.as_ref().is_some_and(|ramp| ramp.from >= highest_limit) {
        // Only a warning, so that it cannot block an operator who lowers the limit in an incident.
        settings.warn(RAMP_FROM, ["it has no effect unless it is below ", LIMIT].concat());
    }
    let ramp = ramp.filter(|ramp| ramp.from < highest_limit);
    let is_kafka = settings.text(SERVER).is_some_and(|it| it.eq_ignore_ascii_case("kafka"));
    Ok(DiskProtection {
        is_kafka,
        space,
        inodes: (inodes.limit < 1.0).then_some(inodes),
        locks_read_only: settings.flag(LOCK_READ_ONLY)?.unwrap_or(true),
        locks_unsampled: settings.flag(LOCK_UNSAMPLED)?.unwrap_or(true),
        fastest_fill,
        ramp,
    })
}

fn space_rule(settings: &mut Settings) -> Result<SpaceRule, Invalid> {
    let ratios = space_ratios(settings)?;
    let min_free = settings.bytes(MIN_FREE)?.filter(|&bytes| bytes > 0);
    let max_headroom = settings.bytes(MAX_HEADROOM)?;
    if max_headroom == Some(0) {
        return Err(Invalid::new(
            MAX_HEADROOM,
            "0 would let the disk fill: choose a size such as 200gb",
        ));
    }
    if min_free.zip(max_headroom).is_some_and(|(floor, most)| floor > most) {
        settings.warn(MAX_HEADROOM, ["it is below ", MIN_FREE, ", which wins"].concat());
    }
    Ok(SpaceRule { ratios, max_headroom, min_free })
}

fn space_ratios(settings: &mut Settings) -> Result<Marks, Invalid> {
    let limit = settings.required(LIMIT, Settings::number)?;
    let recover = settings.required(RECOVER, Settings::number)?;
    if 0.0 < recover && recover < limit && limit <= 1.0 {
        return Ok(Marks { limit, recover });
    }
    let blamed = if 0.0 < limit && limit <= 1.0 { RECOVER } else { LIMIT };
    let [limit, recover] = [LIMIT, RECOVER].map(|key| settings.text(key).unwrap_or_default());
    Err(Invalid::new(
        blamed,
        format!(
            "Invalid disk write-limit configuration: choose ratios with 0 < recover < limit <= 1.0, \
             not {LIMIT}={limit}, {RECOVER}={recover}"
        ),
    ))
}

/// Just short of all, so that replication still finds inodes once clients are refused.
fn inode_marks(settings: &mut Settings) -> Result<Marks, Invalid> {
    let limit = settings.ratio(INODE_LIMIT)?.unwrap_or(0.99);
    let recover = settings.ratio(INODE_RECOVER)?.unwrap_or(limit * 0.98);
    if limit == 0.0 {
        return Err(Invalid::new(INODE_LIMIT, "0 would refuse every write: choose a higher ratio"));
    }
    if recover >= limit {
        return Err(Invalid::new(INODE_RECOVER, ["it must be below ", INODE_LIMIT].concat()));
    }
    Ok(Marks { limit, recover })
}

fn rate(settings: &mut Settings, key: &str) -> Result<Option<u64>, Invalid> {
    match settings.bytes(key)? {
        Some(0) => {
            Err(Invalid::new(key, "give the bytes a second as a size above 0, such as 64mb"))
        }
        rate => Ok(rate),
    }
}

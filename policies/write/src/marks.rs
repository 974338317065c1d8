//! The usage at which a volume locks, and that at which it unlocks.

use weir_sdk::write::Volume;

/// Lock at or above `limit`, and unlock at or below `recover`.
#[derive(Clone, Copy)]
pub struct Marks {
    pub limit: f64,
    pub recover: f64,
}

/// What must stay free: the share that the ratios leave, but no more than `max_headroom` and no
/// less than `min_free`.
pub struct SpaceRule {
    pub ratios: Marks,
    pub max_headroom: Option<u64>,
    pub min_free: Option<u64>,
}

impl Marks {
    pub fn locks(&self, usage: f64, locked: bool) -> bool {
        usage >= self.limit || (locked && usage > self.recover)
    }
}

impl SpaceRule {
    pub fn is_off(&self) -> bool {
        self.ratios.limit >= 1.0 && self.min_free.is_none()
    }

    pub fn marks(&self, volume: &Volume) -> Marks {
        let total = volume.total_bytes;
        let mut marks = self.ratios;
        if total == 0 {
            return marks;
        }
        if let Some(limit) =
            self.max_headroom.map(|free| used_share(total, free)).filter(|&it| it > marks.limit)
        {
            // The space that unlocks shrinks in proportion.
            let scale = (1.0 - limit) / (1.0 - marks.limit);
            marks = Marks { limit, recover: 1.0 - (1.0 - marks.recover) * scale };
        }
        if let Some(free) = self.min_free {
            // A third more unlocks, as with the default ratios, or what a small volume can reach.
            let more = (free / 3).min(total.saturating_sub(free) / 2);
            let floor =
                Marks { limit: used_share(total, free), recover: used_share(total, free + more) };
            marks = if marks.limit >= 1.0 {
                floor
            } else {
                Marks {
                    limit: marks.limit.min(floor.limit),
                    recover: marks.recover.min(floor.recover),
                }
            };
        }
        marks
    }

    /// Of the volumes that lock, the one that is furthest past its limit, or else nearest to it.
    pub fn worst<'a>(&self, volumes: &'a [Volume], locked: bool) -> Option<&'a Volume> {
        let excess = |volume: &Volume| space_usage(volume) - self.marks(volume).limit;
        let locking = volumes.iter().filter(|it| self.marks(it).locks(space_usage(it), locked));
        locking.reduce(|worst, next| if excess(next) > excess(worst) { next } else { worst })
    }
}

/// Fluss's formula, in which the blocks reserved for root count as used.
pub fn space_usage(volume: &Volume) -> f64 {
    used_share(volume.total_bytes, volume.available_bytes)
}

pub fn inode_usage(volume: &Volume) -> f64 {
    used_share(volume.total_inodes, volume.available_inodes)
}

fn used_share(total: u64, available: u64) -> f64 {
    if total == 0 { 0.0 } else { total.saturating_sub(available) as f64 / total as f64 }
}

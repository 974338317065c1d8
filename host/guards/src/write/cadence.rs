//! How soon to sample while a policy file serves.
//!
//! The host does not know where such a policy locks: it may state no limit, ask for samples too
//! seldom, or defer to a built-in that has been turned off. So between two samples the fastest
//! writer may use only a share of what is free. Wherever the policy's limit lies, the rest is left.

use std::time::Duration;

use weir_base::settings::{Settings, quantity};
use weir_engine::call::StatedLimit;
use weir_engine::decision::write::Volume;

/// The bytes a second that writers are assumed to be able to reach, as the built-in policy has it.
pub(super) fn fastest_fill(settings: &Settings) -> u64 {
    let given =
        settings.text("weir.policy.write.fastest-fill").and_then(|it| quantity::size(it).ok());
    given.unwrap_or(3 << 30).max(1)
}

/// The longest wait while a class may write to these volumes.
pub(super) fn longest_wait(
    volumes: &[Volume],
    limits: &[StatedLimit],
    fastest_fill: u64,
) -> Duration {
    let sized = (0..).zip(volumes).filter(|(_, volume)| volume.total_bytes > 0);
    let waits = sized.map(|(position, volume)| {
        let limit = limits.iter().find(|stated| stated.volume == position);
        wait_for(volume, limit, fastest_fill)
    });
    waits.min().unwrap_or(Duration::MAX)
}

fn wait_for(volume: &Volume, stated: Option<&StatedLimit>, fastest_fill: u64) -> Duration {
    let available = volume.available_bytes as f64;
    let to_limit = stated.map(|it| available - (1.0 - it.limit) * volume.total_bytes as f64);
    let room = to_limit.filter(|&bytes| bytes > 0.0).unwrap_or(f64::MAX).min(available * SHARE);
    let seconds = room / (fastest_fill as f64).max(2.0 * volume.fill_rate);
    let is_rushing = volume.fill_rate * FLOOR.as_secs_f64() > room;
    let wait = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    wait.max(if is_rushing { RUSHING_FLOOR } else { FLOOR })
}

const SHARE: f64 = 0.25;
/// It keeps a disk that rests with little room cheap to watch.
const FLOOR: Duration = Duration::from_millis(10);
const RUSHING_FLOOR: Duration = Duration::from_millis(2);

#[test]
fn the_wait_follows_what_is_free_or_a_stated_limit_that_is_nearer() {
    let wait = |available_bytes, fill_rate, limit: Option<f64>| {
        let volume = Volume { total_bytes: 100_000, available_bytes, fill_rate, ..<_>::default() };
        let limits =
            Vec::from_iter(limit.map(|limit| StatedLimit { volume: 0, limit, recover: 0.0 }));
        longest_wait(&[volume], &limits, 1000).as_millis()
    };
    assert_eq!([None, Some(1.0), Some(0.25)].map(|it| wait(52_000, 0.0, it)), [13_000; 3]);
    assert_eq!(wait(52_000, 0.0, Some(0.5)), 2000);
    assert_eq!([wait(4, 0.0, None), wait(4, 500.0, None)], [10, 2]);
}

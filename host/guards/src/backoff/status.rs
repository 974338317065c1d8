//! The `backoff` section of the status report.

use serde::{Deserialize, Serialize};
use weir_engine::decision::backoff::Cause;

/// Who is waiting, and what has been asked since the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct BackoffStatus {
    /// The buckets that are waiting.
    pub gated_buckets: usize,
    /// Those, and the ones that opened a moment ago.
    pub tracked_buckets: usize,
    /// The most that are tracked.
    pub max_buckets: usize,
    /// The time until the next bucket opens.
    pub next_wake_ms: Option<u64>,
    /// The time until the last one does.
    pub longest_wait_ms: u64,
    /// The buckets that were evicted while still waiting, because `max_buckets` was reached.
    pub evicted_buckets: u64,
    /// The delays that were the maximum because no policy could answer.
    pub unanswered: u64,
    /// The delays given, by cause.
    pub delays: Tallies,
}

/// A [`Tally`] for each cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tallies {
    /// For pressure signals and error 72.
    pub pressure: Tally,
    /// For error 70.
    pub disk_locked: Tally,
    /// For other retriable errors.
    pub retry: Tally,
}

/// The delays given for one cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Tally {
    /// How many.
    pub count: u64,
    /// Their sum.
    pub total_ms: u64,
}

impl Tallies {
    pub(super) fn add(&mut self, cause: Cause, delay_ms: u32) {
        let tally = match cause {
            Cause::Pressure => &mut self.pressure,
            Cause::DiskLocked => &mut self.disk_locked,
            Cause::Retry => &mut self.retry,
        };
        tally.count += 1;
        tally.total_ms = tally.total_ms.saturating_add(delay_ms.into());
    }
}

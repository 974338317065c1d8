//! The recent sizes of one thing, and their trend.
//!
//! Unlike a disk's use, metadata changes in steps, and often just goes up and down. A slope through
//! such sizes would give a false alarm half of the time, so only a steady direction counts as
//! growth.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_engine::decision::metadata::{Earlier, Growth};

/// A size at a time, in milliseconds on any one clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Sample {
    pub at_ms: u64,
    pub bytes: u64,
    pub records: u64,
}

/// The last few sizes that differed from the one before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizes {
    changes: VecDeque<Sample>,
    last: Option<Sample>,
}

impl Sample {
    /// This size and its age at `now_ms`, as a policy is given it.
    pub fn seen_from(self, now_ms: u64) -> Earlier {
        let Self { at_ms, bytes, records } = self;
        Earlier { bytes, records, age_ms: now_ms.saturating_sub(at_ms) }
    }
}

impl Sizes {
    const KEPT: usize = 8;

    /// Adds the newest size.
    pub fn push(&mut self, sample: Sample) {
        let last = self.last.replace(sample);
        if last.is_none_or(|last| (last.bytes, last.records) != (sample.bytes, sample.records)) {
            self.changes.push_back(sample);
        }
        if self.changes.len() > Self::KEPT {
            self.changes.pop_front();
        }
    }

    /// The newest size, even if it equals the one before.
    pub fn last(&self) -> Option<Sample> {
        self.last
    }

    pub(crate) fn has_changed(&self) -> bool {
        self.changes.len() > 1
    }

    /// The trend up to `now`, which has not been pushed. It needs at least three sizes.
    pub fn growth(&self, now: Sample) -> Option<Growth> {
        let first = self.changes.front().filter(|_| self.has_changed())?;
        let seconds = now.at_ms.checked_sub(first.at_ms).filter(|&ms| ms > 0)? as f64 / 1000.0;
        let per_second = |size: fn(&Sample) -> u64| {
            let sizes = self.changes.iter().chain([&now]).map(size);
            let steps = || sizes.clone().zip(sizes.clone().skip(1)).map(|(from, to)| to.cmp(&from));
            let direction = size(&now).cmp(&size(first));
            let along = steps().filter(|&step| step == direction).count();
            let against = steps().filter(|&step| step == direction.reverse()).count();
            let is_steady = along >= 2 && along >= 4 * against;
            if is_steady { (size(&now) as f64 - size(first) as f64) / seconds } else { 0.0 }
        };
        Some(Growth {
            bytes_per_second: per_second(|sample| sample.bytes),
            records_per_second: per_second(|sample| sample.records),
        })
    }
}

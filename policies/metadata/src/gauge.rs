//! Each size of an input beside its limit, so that one rule serves them all.

use weir_sdk::metadata::{Input, Limit, Restore};

#[derive(Clone, Copy)]
pub struct Gauge<'a> {
    pub size: u64,
    pub unit: &'static str,
    pub limit: &'a Limit,
    /// Set when the size is not the input's own, but what this owner receives at restore.
    pub receiver: Option<&'a str>,
    pub per_second: Option<f64>,
}

impl<'a> Gauge<'a> {
    pub fn new(size: u64, unit: &'static str, limit: &'a Limit) -> Self {
        Self { size, unit, limit, receiver: None, per_second: None }
    }

    pub fn of_restore(restore: &'a Restore) -> Self {
        Self {
            receiver: Some(&restore.owner),
            per_second: restore.bytes_per_second,
            ..Self::new(restore.bytes, "bytes", &restore.limit)
        }
    }

    pub fn is_over(&self) -> bool {
        self.size > self.limit.value
    }

    pub fn share(&self) -> f64 {
        self.size as f64 / self.limit.value.max(1) as f64
    }

    pub fn ms_to_limit(&self) -> Option<u64> {
        let per_second = self.per_second.filter(|&rate| rate > 0.0)?;
        Some((self.limit.value.saturating_sub(self.size) as f64 * 1000.0 / per_second) as u64)
    }
}

/// One gauge for each limit that the input has.
pub fn all(input: &Input) -> impl Iterator<Item = Gauge<'_>> {
    let records = input.record_limit.as_ref().map(|limit| Gauge {
        per_second: input.growth.map(|growth| growth.records_per_second),
        ..Gauge::new(input.records, "records", limit)
    });
    let bytes = input.byte_limit.as_ref().map(|limit| Gauge {
        per_second: input.growth.map(|growth| growth.bytes_per_second),
        ..Gauge::new(input.bytes, "bytes", limit)
    });
    let restore = input.restore.as_ref().map(Gauge::of_restore);
    [records, bytes, restore].into_iter().flatten()
}

/// The gauge furthest over its limit, or else nearest to it. Shares round, so `is_over` leads.
pub fn fullest(input: &Input) -> Option<Gauge<'_>> {
    all(input).max_by(|a, b| a.is_over().cmp(&b.is_over()).then(a.share().total_cmp(&b.share())))
}

//! What the host knows of a Flink snapshot's largest message, beyond its lower bound.

use weir_sdk::facts;
use weir_sdk::metadata::{Input, Restore};

pub struct Message<'a> {
    pub restore: &'a Restore,
    pub upper_bytes: u64,
    /// Whether it is the acknowledgement of a checkpoint, and not a deployment.
    pub is_acknowledgement: bool,
}

impl<'a> Message<'a> {
    pub fn of(input: &'a Input) -> Option<Self> {
        let restore = input.restore.as_ref()?;
        let upper_bytes = facts::known("weir.flink.upper-bytes").map_or(0, |bytes| bytes as u64);
        Some(Self {
            restore,
            upper_bytes: upper_bytes.max(restore.bytes),
            is_acknowledgement: facts::known("weir.flink.is-acknowledgement") == Some(1.0),
        })
    }

    pub fn may_not_fit(&self) -> bool {
        self.upper_bytes > self.restore.limit.value
    }

    /// The limit, less what else can be in a deployment.
    pub fn room_for_state(&self) -> u64 {
        let rest = if self.is_acknowledgement { 0 } else { self.upper_bytes - self.restore.bytes };
        self.restore.limit.value.saturating_sub(rest)
    }
}

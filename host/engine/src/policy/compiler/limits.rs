//! What compiling one module may cost.

use serde::{Deserialize, Serialize};
use weir_base::settings::Settings;
use weir_base::text;

use crate::keys::{COMPILE_MAX_MEMORY, COMPILE_MAX_TIME};

/// The limits, as the settings give them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Limits {
    pub(super) memory_bytes: u64,
    pub(super) cpu_seconds: u64,
}

/// The memory of this process's cgroup, or else of the machine.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    /// The tightest limit.
    pub limit: u64,
    /// How much of it is free, or holds only the page cache.
    pub free: u64,
}

impl Limits {
    pub(super) fn of(settings: &Settings) -> Self {
        let time = settings.get(&COMPILE_MAX_TIME);
        let cpu_seconds = time.as_secs().saturating_add(u64::from(time.subsec_nanos() > 0));
        Self { memory_bytes: settings.get(&COMPILE_MAX_MEMORY), cpu_seconds }
    }

    /// The compiler must fail before its cgroup does, since Kubernetes then kills all that is in it.
    pub(super) fn memory_within(self, memory: Option<Memory>) -> u64 {
        memory.map_or(u64::MAX, |memory| memory.free / 4 * 3).min(self.memory_bytes)
    }

    /// `allowed` is what [`Self::memory_within`] gave.
    pub(super) fn over_memory(self, allowed: u64) -> String {
        let fix = if allowed < self.memory_bytes {
            "give Weir more memory and restart it".to_owned()
        } else {
            format!("raise `{}`", COMPILE_MAX_MEMORY.name())
        };
        let allowed = text::size(allowed);
        format!("compiling it needs more than {allowed} of memory: make it smaller, or {fix}")
    }

    pub(super) fn over_time(self) -> String {
        format!(
            "compiling it takes more than {} s of processor time: make it smaller, or raise `{}`",
            self.cpu_seconds,
            COMPILE_MAX_TIME.name()
        )
    }
}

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

/// What one try is given.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Allowance {
    pub(super) limits: Limits,
    /// The limit on memory, or less if less is free.
    pub(super) memory_bytes: u64,
}

impl Limits {
    pub(super) fn of(settings: &Settings) -> Self {
        let time = settings.get(&COMPILE_MAX_TIME);
        let cpu_seconds = time.as_secs().saturating_add(u64::from(time.subsec_nanos() > 0));
        Self { memory_bytes: settings.get(&COMPILE_MAX_MEMORY), cpu_seconds }
    }

    /// The compiler must fail before its cgroup does, since Kubernetes then kills all that is in it.
    pub(super) fn allowance(self, free_bytes: Option<u64>) -> Allowance {
        let affordable = free_bytes.map_or(u64::MAX, |free| free / 4 * 3);
        Allowance { limits: self, memory_bytes: affordable.min(self.memory_bytes) }
    }
}

impl Allowance {
    /// Whether a module that passed `earlier` could fit now. Free memory always varies a little.
    pub(super) fn may_exceed(self, earlier: Self) -> bool {
        self.limits != earlier.limits || self.memory_bytes / 5 > earlier.memory_bytes / 4
    }

    pub(super) fn over_memory(self) -> String {
        let fix = if self.memory_bytes < self.limits.memory_bytes {
            "give Weir more memory and restart it".to_owned()
        } else {
            format!("raise `{}`", COMPILE_MAX_MEMORY.name())
        };
        let allowed = text::size(self.memory_bytes);
        format!("compiling it needs more than {allowed} of memory: make it smaller, or {fix}")
    }

    pub(super) fn over_time(self) -> String {
        format!(
            "compiling it takes more than {} s of processor time: make it smaller, or raise `{}`",
            self.limits.cpu_seconds,
            COMPILE_MAX_TIME.name()
        )
    }
}

#[test]
fn a_refused_module_gets_another_try_only_with_other_limits_or_clearly_more_memory() {
    let limits = Limits { memory_bytes: 1000, cpu_seconds: 1 };
    let earlier = limits.allowance(Some(400));
    let is_retried = |free| limits.allowance(Some(free)).may_exceed(earlier);
    assert_eq!([100, 400, 480, 520].map(is_retried), [false, false, false, true]);
    assert!(Limits { cpu_seconds: 2, ..limits }.allowance(Some(400)).may_exceed(earlier));
}

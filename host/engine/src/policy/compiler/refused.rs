//! The modules that passed a limit of the compiler, in `refused-modules.json`, so that no restart
//! pays for one again.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_base::state::StateDir;

use super::child;
use super::limits::Limits;
use crate::sandbox::Digest;

const NAME: &str = "refused-modules";
const VERSION: u32 = 1;
/// More than the files that a policy folder can hold.
const KEPT: usize = 32;

pub(super) struct RefusedModules {
    state: StateDir,
    /// The latest first.
    modules: VecDeque<RefusedModule>,
}

#[derive(Serialize, Deserialize)]
struct RefusedModule {
    sha256: Digest,
    limits: Limits,
    /// The limit of Weir's cgroup at the time.
    host_memory_bytes: Option<u64>,
    reason: String,
}

impl RefusedModules {
    /// The state folder reports a file that cannot be read, and its modules get another try.
    pub(super) fn load(state: &StateDir) -> Self {
        let modules = state.load(NAME, VERSION).ok().flatten().unwrap_or_default();
        Self { state: state.clone(), modules }
    }

    /// Why the module was refused, if the limits are still the same.
    pub(super) fn reason(&self, digest: &Digest, limits: Limits) -> Option<String> {
        let found = self.modules.iter().find(|it| it.sha256 == *digest && it.limits == limits)?;
        (found.host_memory_bytes == host_memory_bytes()).then(|| found.reason.clone())
    }

    pub(super) fn add(&mut self, sha256: Digest, limits: Limits, reason: &str) {
        let (host_memory_bytes, reason) = (host_memory_bytes(), reason.to_owned());
        self.modules.retain(|it| it.sha256 != sha256);
        self.modules.push_front(RefusedModule { sha256, limits, host_memory_bytes, reason });
        self.modules.truncate(KEPT);
        self.state.store(NAME, VERSION, &self.modules);
    }
}

fn host_memory_bytes() -> Option<u64> {
    child::memory().map(|memory| memory.limit)
}

//! The modules that passed a limit of the compiler, in `refused-modules.json`, so that no restart
//! pays for one again.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use weir_base::state::StateDir;

use super::limits::Allowance;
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
    allowance: Allowance,
    reason: String,
}

impl RefusedModules {
    /// The state folder reports a file that cannot be read, and its modules get another try.
    pub(super) fn load(state: &StateDir) -> Self {
        let modules = state.load(NAME, VERSION).ok().flatten().unwrap_or_default();
        Self { state: state.clone(), modules }
    }

    /// Why the module was refused, unless it may fit `allowance`.
    pub(super) fn reason(&self, digest: &Digest, allowance: Allowance) -> Option<String> {
        let found = self.modules.iter().find(|it| it.sha256 == *digest)?;
        (!allowance.may_exceed(found.allowance)).then(|| found.reason.clone())
    }

    pub(super) fn add(&mut self, sha256: Digest, allowance: Allowance, reason: &str) {
        if self.reason(&sha256, allowance).is_some() {
            return;
        }
        self.modules.retain(|it| it.sha256 != sha256);
        self.modules.push_front(RefusedModule { sha256, allowance, reason: reason.to_owned() });
        self.modules.truncate(KEPT);
        self.state.store(NAME, VERSION, &self.modules);
    }
}

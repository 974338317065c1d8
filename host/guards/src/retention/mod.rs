//! The `retention` decision. [`api`] is what an embedder sees of it.

pub mod api;
mod list;
mod plan;
#[cfg(test)]
mod tests;

use std::fmt;

use weir_base::clock;
use weir_engine::call::CallContext;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;

pub use self::list::{ListError, Snapshot, SnapshotList};
pub use self::plan::Plan;
use crate::HostRef;

/// Asks the `retention` policy what to drop from a list. Get one from `Host::retention`. Clones are
/// cheap, and keep the host running.
///
/// ```
/// use weir::retention::{Snapshot, SnapshotList};
///
/// # let state = tempfile::tempdir()?;
/// let host = weir::Host::builder().state_dir(state.path()).build()?;
/// let mut list = SnapshotList::new("backups", "orders", 10_000);
/// list.extend((0..90).map(|id| Snapshot::new(id, 100)));
///
/// let plan = host.retention().plan(&list)?;
/// assert_eq!((plan.dropped().len(), plan.bytes_after()), (40, 5_000));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct RetentionGuard {
    policy: Policy<Retention>,
    _host: HostRef,
}

impl RetentionGuard {
    /// Asks the policy, on the calling thread and in time linear in the list. If the policy cannot
    /// answer, the plan drops nothing and [`Plan::is_fault`] says so.
    ///
    /// # Errors
    ///
    /// When the list is past one of the limits of [`SnapshotList`].
    pub fn plan(&self, list: &SnapshotList) -> Result<Plan, ListError> {
        plan(&self.policy, list, &[])
    }
}

/// A handle for an embedder.
pub fn guard(policy: Policy<Retention>, host: HostRef) -> RetentionGuard {
    RetentionGuard { policy, _host: host }
}

/// What [`RetentionGuard::plan`] does, for a caller that holds the policy and facts about the list.
pub fn plan(
    policy: &Policy<Retention>,
    list: &SnapshotList,
    facts: &[(&'static str, f64)],
) -> Result<Plan, ListError> {
    let input = list.to_input(clock::unix_ms())?;
    Ok(match policy.decide_in(&input, &mut CallContext::with_facts(facts)) {
        Ok(ruling) => Plan::enforce(&input, ruling),
        Err(error) => Plan::after_fault(&input, error.to_string()),
    })
}

impl fmt::Debug for RetentionGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetentionGuard").finish_non_exhaustive()
    }
}

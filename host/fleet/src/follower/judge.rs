//! One host's part in a rollout: which modules it runs, and when it halts. It does no I/O.
//!
//! | Host | Serves | Shadows |
//! |---|---|---|
//! | With no rollout, or after a halt | stable | nothing |
//! | In a rollout | stable | the candidate |
//! | A canary | the candidate | stable |
//!
//! A shadow starts only once the other module serves, so that every count compares the two.

use weir_engine::policy::published::{ServingState, Uptake};
use weir_engine::policy::status::ShadowStatus;

use crate::manifest::{Entry, Release, Rollout};
use crate::report::State;

/// What a host runs. None as a release is the built-in.
#[derive(Debug, PartialEq)]
pub(super) struct Modules<'a> {
    pub(super) serving: Option<&'a Release>,
    pub(super) shadow: Option<Option<&'a Release>>,
}

/// What a host makes of its uptake.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Finding {
    pub(super) state: State,
    pub(super) why: Option<String>,
    pub(super) decisions: u64,
    pub(super) disagreed: u64,
    /// Why the rollout must halt.
    pub(super) halt: Option<String>,
}

/// One host's place in what is published for a decision.
pub(super) struct Role<'a> {
    stable: Option<&'a Release>,
    /// None once the host has halted it.
    rollout: Option<&'a Rollout>,
    pub(super) is_canary: bool,
}

impl<'a> Role<'a> {
    /// A host whose own shadow leaves no room to compare takes no part in a rollout.
    pub(super) fn of(entry: &'a Entry, name: &str, is_halted: bool, has_own_shadow: bool) -> Self {
        let rollout = entry.rollout.as_ref().filter(|_| !is_halted);
        let is_named = rollout.is_some_and(|it| it.canaries.iter().any(|it| it == name));
        Self { stable: entry.stable.as_ref(), rollout, is_canary: is_named && !has_own_shadow }
    }

    /// `state` is that of the serving module that this gives.
    pub(super) fn modules(&self, state: &ServingState) -> Modules<'a> {
        let candidate = self.rollout.map(|rollout| &rollout.candidate);
        let (serving, other) =
            if self.is_canary { (candidate, self.stable) } else { (self.stable, candidate) };
        let compares = match state {
            ServingState::Serving { .. } => true,
            // The candidate may be the fix.
            ServingState::Failed(_) => !self.is_canary,
            _ => false,
        };
        Modules { serving, shadow: (compares && self.rollout.is_some()).then_some(other) }
    }

    pub(super) fn judge(&self, uptake: &Uptake) -> Finding {
        let stopped = |state, why: &str| Finding { state, why: Some(why.into()), ..<_>::default() };
        match (&uptake.serving, self.rollout) {
            (ServingState::Loading, _) => Finding::default(),
            (ServingState::LocalFile, _) => {
                stopped(State::Overridden, "a file in its policy folder wins")
            }
            (ServingState::FolderUnread, _) => stopped(
                State::Overridden,
                "its policy folder cannot be read, and a file there would win",
            ),
            (ServingState::Overridden, _) => stopped(
                State::Overridden,
                "an operator's promotion or rollback wins, until it is reset",
            ),
            (_, Some(_)) if uptake.has_own_shadow => {
                stopped(State::Overridden, "its own shadow leaves no room for the candidate")
            }
            (ServingState::Failed(why), _) if self.is_canary => Finding::halted(why.clone()),
            (ServingState::Serving { fault: Some(fault) }, _) if self.is_canary => {
                Finding::halted(format!("a call failed: {fault}"))
            }
            (_, Some(rollout)) => {
                uptake.shadow.as_ref().map(|it| self.compare(rollout, it)).unwrap_or_default()
            }
            (ServingState::Failed(why), None) => stopped(State::Failed, why),
            (ServingState::Serving { .. }, None) => {
                Finding { state: State::Running, ..Finding::default() }
            }
        }
    }

    fn compare(&self, rollout: &Rollout, shadow: &ShadowStatus) -> Finding {
        // On a canary the shadow is the stable module, whose faults say nothing of the candidate.
        let fault = shadow.last_error.clone().filter(|_| !self.is_canary);
        let decisions = shadow.agreed + shadow.disagreed + shadow.faults;
        Finding {
            state: State::Running,
            why: None,
            decisions,
            disagreed: shadow.disagreed,
            halt: fault.or_else(|| rollout.plan.excess(decisions, shadow.disagreed)),
        }
    }
}

impl Finding {
    fn halted(why: String) -> Self {
        Self { halt: Some(why), ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::shadowing;

    const SERVING: ServingState = ServingState::Serving { fault: None };

    fn with_canary() -> Entry {
        let mut entry = shadowing();
        entry.rollout.as_mut().unwrap().canaries = vec!["canary".to_owned()];
        entry
    }

    fn halts(name: &str, serving: ServingState, change: impl FnOnce(&mut ShadowStatus)) -> bool {
        let mut shadow = ShadowStatus::default();
        change(&mut shadow);
        let uptake = Uptake { serving, shadow: Some(shadow), has_own_shadow: false };
        Role::of(&with_canary(), name, false, false).judge(&uptake).halt.is_some()
    }

    #[test]
    fn only_a_canary_serves_the_candidate_and_only_until_a_halt() {
        let entry = with_canary();
        let (stable, candidate) =
            (entry.stable.as_ref(), entry.rollout.as_ref().map(|it| &it.candidate));
        for (name, is_halted, state, serving, shadow) in [
            ("other", false, SERVING, stable, Some(candidate)),
            ("canary", false, SERVING, candidate, Some(stable)),
            ("canary", false, ServingState::Loading, candidate, None),
            ("canary", true, SERVING, stable, None),
        ] {
            let modules = Role::of(&entry, name, is_halted, false).modules(&state);
            assert_eq!(modules, Modules { serving, shadow }, "{name} {is_halted} {state:?}");
        }
    }

    #[test]
    fn a_fault_halts_it_only_if_it_is_the_candidates() {
        let faulted = || ServingState::Serving { fault: Some("trap".into()) };
        let fail = |shadow: &mut ShadowStatus| shadow.last_error = Some("trap".into());
        assert_eq!(["canary", "other"].map(|name| halts(name, faulted(), |_| ())), [true, false]);
        assert_eq!(["canary", "other"].map(|name| halts(name, SERVING, fail)), [false, true]);
    }

    #[test]
    fn early_disagreements_count_against_the_decisions_that_the_stage_needs() {
        let halts = |counts| halts("other", SERVING, |it| (it.agreed, it.disagreed) = counts);
        assert_eq!([(0, 2), (0, 3), (980, 20), (979, 21)].map(halts), [false, true, false, true]);
    }
}

//! What plans depend on besides their lists, and which of them a change outdates.

use std::collections::BTreeSet;

use weir_base::settings::Pairs;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_zookeeper::scan::Limits;

use crate::keys::FLOOR_PREFIX;

#[derive(Clone, Debug)]
pub(super) struct PlanBasis {
    generation: u64,
    is_builtin: bool,
    /// A module of the last run begins to answer without a new generation.
    is_starting: bool,
    policy_settings: Pairs,
    limits: Limits,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Outdated {
    All,
    Tables(BTreeSet<u64>),
}

impl PlanBasis {
    pub(super) fn of(policy: &Policy<Retention>, limits: Limits) -> Self {
        // In this order the settings can be ahead of the generation, but never behind it.
        let (is_starting, generation) = (policy.is_starting(), policy.status().generation);
        let policy_settings = policy.given_settings();
        Self { generation, is_builtin: policy.is_builtin(), is_starting, policy_settings, limits }
    }

    /// Moves on to `next`, unless it outdates no plan.
    pub(super) fn advance(&mut self, next: Self) -> Option<Outdated> {
        let key = |basis: &Self| (basis.generation, basis.is_starting, basis.limits);
        if key(&next) == key(self) {
            return None;
        }
        let outdated = self.tables_changed_in(&next).map_or(Outdated::All, Outdated::Tables);
        *self = next;
        Some(outdated)
    }

    /// The tables whose own settings differ, if that is certainly the whole change.
    fn tables_changed_in(&self, next: &Self) -> Option<BTreeSet<u64>> {
        let is_one_step = next.generation == self.generation + 1 && next.limits == self.limits;
        if !(is_one_step && !self.is_starting && self.is_builtin && next.is_builtin) {
            return None;
        }
        let (old, new) = (&self.policy_settings, &next.policy_settings);
        let changed = old.keys().chain(new.keys()).filter(|&key| old.get(key) != new.get(key));
        // A floor is the one setting of the built-in policy that concerns a single table.
        let tables = changed.map(|key| key.strip_prefix(FLOOR_PREFIX)?.parse().ok());
        tables.collect::<Option<BTreeSet<u64>>>().filter(|tables| !tables.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn basis(generation: u64, settings: &[(&str, &str)]) -> PlanBasis {
        let pair = |(key, value): &(&str, &str)| {
            (format!("weir.policy.retention.{key}"), (*value).to_owned())
        };
        let limits = Limits { max_request: 1000, max_reply: 1000 };
        let policy_settings = settings.iter().map(pair).collect();
        PlanBasis { generation, is_builtin: true, is_starting: false, policy_settings, limits }
    }

    #[test]
    fn only_a_change_that_is_certainly_of_single_tables_spares_the_others() {
        let old = basis(1, &[("earliest-snapshot.7", "1")]);
        let moved = [("earliest-snapshot.8", "1")];
        let limits = Limits { max_request: 1, max_reply: 1 };
        for (next, outdated) in [
            (old.clone(), None),
            (basis(2, &moved), Some(Outdated::Tables([7, 8].into()))),
            (basis(3, &moved), Some(Outdated::All)),
            (basis(2, &[("keep-recent", "1")]), Some(Outdated::All)),
            (PlanBasis { is_builtin: false, ..basis(2, &moved) }, Some(Outdated::All)),
            (PlanBasis { generation: 2, ..old.clone() }, Some(Outdated::All)),
            (PlanBasis { limits, ..old.clone() }, Some(Outdated::All)),
        ] {
            assert_eq!(old.clone().advance(next.clone()), outdated, "{next:?}");
        }
    }
}

mod publisher;
mod rollout;
mod signature;

use jiff::Timestamp;

use crate::manifest::{Canary, Entry, Plan, Release};

fn release(digit: char) -> Release {
    Release { sha256: digit.to_string().repeat(64).try_into().unwrap(), settings: <_>::default() }
}

fn plan() -> Plan {
    Plan { canary: Canary::Share(0.1), auto_ms: None, min_decisions: 100, max_disagreement: 0.02 }
}

/// `a` is stable, and `b` is in its shadow stage.
pub(crate) fn shadowing() -> Entry {
    Entry::default().serving(Some(release('a'))).starting(
        release('b'),
        plan(),
        Timestamp::default(),
    )
}

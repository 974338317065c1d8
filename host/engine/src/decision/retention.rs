//! The `retention` decision. `wit/retention.wit` documents its types.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use wasmtime::component::{ComponentType, Lift, Lower};

use super::{Decision, DecisionKind, Gist, OnFault, check_message};

pub enum Retention {}

impl Decision for Retention {
    type Input = Input;
    type Answer = Ruling;

    const KIND: DecisionKind = DecisionKind::Retention;
    const ON_FAULT: OnFault = OnFault::Abstain;
    const BUILTIN: &'static [u8] = include_bytes!("../../builtin/retention.wasm");

    fn trials() -> Vec<Input> {
        // The last is the size of a znode that has met ZooKeeper's default limit.
        [0, 1, 50, 5_091].map(stalled_table).into()
    }

    fn check(input: &Input, ruling: &Ruling) -> Result<(), String> {
        let entries = input.entries.len();
        match ruling.drop.iter().find(|&&position| position as usize >= entries) {
            Some(position) => Err(format!("it drops position {position} of {entries} entries")),
            None => check_message(&ruling.reason),
        }
    }

    fn elements(input: &Input) -> usize {
        input.entries.len()
    }

    fn agree(one: &Ruling, other: &Ruling) -> bool {
        let positions = |ruling: &Ruling| ruling.drop.iter().copied().collect::<BTreeSet<_>>();
        positions(one) == positions(other)
    }

    /// A list can have thousands of entries. One that is kept whole is like the last until it
    /// doubles, or moves into another twentieth of its budget.
    fn gist(input: &Input, ruling: &Ruling) -> Option<Gist> {
        let entries = (!ruling.drop.is_empty()).then_some(&input.entries);
        let fullness = input.total_bytes / (input.budget_bytes / 20).max(1);
        let size = (fullness, input.entries.len().checked_ilog2());
        Some(Gist::of((&input.source, &input.name), (&ruling.drop, entries, size)))
    }
}

/// A list whose only readable entry is its first.
fn stalled_table(length: i64) -> Input {
    let entry = |id| Entry {
        id,
        bytes: 206,
        readable: id == 1,
        protected: id == 1 || id == length,
        unix_ms: None,
    };
    Input {
        source: "laketable".into(),
        name: "1".into(),
        entries: (1..=length).map(entry).collect(),
        total_bytes: 32 + 206 * length.unsigned_abs(),
        budget_bytes: 1_048_487,
        unix_ms: 1_790_000_000_000,
    }
}

#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    pub id: i64,
    pub bytes: u64,
    pub readable: bool,
    pub protected: bool,
    #[component(name = "unix-ms")]
    pub unix_ms: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lower)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Input {
    pub source: String,
    pub name: String,
    pub entries: Vec<Entry>,
    #[component(name = "total-bytes")]
    pub total_bytes: u64,
    #[component(name = "budget-bytes")]
    pub budget_bytes: u64,
    #[component(name = "unix-ms")]
    pub unix_ms: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ComponentType, Lift)]
#[component(record)]
#[serde(default, deny_unknown_fields)]
pub struct Ruling {
    pub drop: Vec<u32>,
    pub reason: String,
}

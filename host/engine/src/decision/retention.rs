//! The `retention` decision. `wit/retention.wit` documents its types.

use std::collections::BTreeSet;

use super::wit::records;
use super::{Decision, DecisionKind, DedupKey, OnFault, Seed, check_message, first_half};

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

    fn halved(input: &Input) -> Option<Input> {
        Some(Input { entries: first_half(&input.entries), ..input.clone() })
    }

    fn seed(input: &Input) -> Seed {
        Seed::of(input.unix_ms, &input.name)
    }

    fn agree(one: &Ruling, other: &Ruling) -> bool {
        let positions = |ruling: &Ruling| ruling.drop.iter().copied().collect::<BTreeSet<_>>();
        positions(one) == positions(other)
    }

    /// A list can have thousands of entries. One that is kept whole repeats the last until it
    /// doubles, or moves into another twentieth of its budget.
    fn dedup_key(input: &Input, ruling: &Ruling) -> Option<DedupKey> {
        let entries = (!ruling.drop.is_empty()).then_some(&input.entries);
        let fullness = input.total_bytes / (input.budget_bytes / 20).max(1);
        let size = (fullness, input.entries.len().checked_ilog2());
        Some(DedupKey::of((&input.source, &input.name), (&ruling.drop, entries, size)))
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

records! {
    #[derive(Hash)]
    Entry: Lower {
        id: i64,
        bytes: u64,
        readable: bool,
        protected: bool,
        unix_ms as "unix-ms": Option<u64>,
    }

    Input: Lower {
        source: String,
        name: String,
        entries: Vec<Entry>,
        total_bytes as "total-bytes": u64,
        budget_bytes as "budget-bytes": u64,
        unix_ms as "unix-ms": u64,
    }

    Ruling: Lift {
        drop: Vec<u32>,
        reason: String,
    }
}

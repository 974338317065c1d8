use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weir_engine::decision::DecisionKind;
use weir_engine::decision::retention::Ruling;

use super::*;
use crate::testing::{self, Guest, SPIN};

fn builtin() -> RetentionGuard {
    guard(testing::builtin(&[]), HostRef::default())
}

/// Entries of 100 bytes, in a budget of 10,000.
fn list(readable: impl IntoIterator<Item = bool>) -> SnapshotList {
    let mut list = SnapshotList::new("test", "list", 10_000);
    list.extend((0..).zip(readable).map(|(id, r)| Snapshot::new(id, 100).readable(r)));
    list
}

/// A guest that runs `instructions` on lists of 7 entries, which no test call has, and otherwise
/// defers.
fn on_seven(instructions: &str) -> RetentionGuard {
    let positions = r"\06\00\00\00\05\00\00\00\01\00\00\00\00\00\00\00\00\00\00\00\07";
    let guest = Guest::new(DecisionKind::Retention)
        .with(&format!(r#"(data (i32.const 256) "{positions}")"#))
        .deciding(&format!("(if (i32.eq (local.get 5) (i32.const 7)) (then {instructions}))"));
    guard(testing::serving(&guest, &[]), HostRef::default())
}

/// Answers with the first `count` of the positions 6, 5, 1, 0, 0 and 7.
fn dropping(count: u32) -> String {
    format!(
        "(i32.store8 (i32.const 0) (i32.const 1)) (i32.store (i32.const 4) (i32.const 256))
         (i32.store (i32.const 8) (i32.const {count}))"
    )
}

const SEVEN: [bool; 7] = [false, true, false, false, false, false, false];

#[test]
fn the_built_in_policy_takes_the_middle_of_a_stalled_list() {
    let plan = builtin().plan(&list((0..90).map(|at| at == 1))).unwrap();
    let middle: Vec<usize> = [0].into_iter().chain(2..=40).collect();
    assert_eq!((plan.dropped(), plan.protected()), (&middle[..], &[1, 89][..]));
    assert_eq!((plan.bytes_after(), plan.overruled(), plan.is_fault()), (5_000, 0, false));
}

#[test]
fn ten_recent_entries_stay_by_default() {
    let overfull = list([false; 30]).overhead_bytes(9_000);
    assert_eq!(builtin().plan(&overfull).unwrap().dropped().len(), 20);
}

#[test]
fn the_longest_list_fits_the_sandbox_and_a_longer_one_is_refused() {
    let guard = builtin();
    let mut longest = list([false; SnapshotList::MAX_ENTRIES]);
    assert_eq!(guard.plan(&longest).unwrap().bytes_after(), 5_000);
    longest.extend([Snapshot::new(0, 1)]);
    assert_eq!(guard.plan(&longest), Err(ListError::TooManyEntries(200_001)));
    assert_eq!(guard.plan(&list([true]).overhead_bytes(u64::MAX)), Err(ListError::Overflow));
    assert_eq!(guard.plan(&SnapshotList::new("a", "", 1)), Err(ListError::BadName));
}

#[test]
fn a_guest_that_asks_for_protected_entries_gets_only_the_others() {
    let plan = on_seven(&dropping(5)).plan(&list(SEVEN)).unwrap();
    assert_eq!((plan.dropped(), plan.overruled(), plan.bytes_after()), (&[0, 5][..], 2, 500));
}

#[test]
fn a_guest_that_faults_drops_nothing_though_the_built_in_would() {
    let overfull = list(SEVEN).overhead_bytes(9_000);
    for (instructions, cause) in
        [("unreachable", "unreachable"), (SPIN, "fuel"), (&dropping(6), "position 7 of 7")]
    {
        let plan = on_seven(instructions).plan(&overfull).unwrap();
        assert!(plan.is_fault() && plan.dropped().is_empty(), "{plan:?}");
        assert!(plan.reason().contains(cause), "{}", plan.reason());
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2_000,
        rng_seed: RngSeed::Fixed(6),
        ..Default::default()
    })]

    #[test]
    fn no_answer_drops_a_protected_entry(
        entries in prop::collection::vec(
            (prop_oneof![-2..3_i64, any::<i64>()], any::<bool>(), prop::bool::weighted(0.1)),
            0..24,
        ),
        drop in prop::collection::vec(prop_oneof![9 => 0..26_u32, 1 => any::<u32>()], 0..100),
    ) {
        let mut list = SnapshotList::new("test", "list", 1);
        list.extend(entries.iter().map(|&(id, r, p)| Snapshot::new(id, 10).readable(r).pinned(p)));
        let ruling = Ruling { drop: drop.clone(), reason: String::new() };
        let plan = Plan::enforce(&list.to_input(0).unwrap(), ruling);

        for (position, &(_, readable, pinned)) in entries.iter().enumerate() {
            let is_last_of_its_kind = entries[position + 1..].iter().all(|e| e.1 != readable);
            let asked = drop.contains(&(position as u32));
            prop_assert_eq!(plan.drops(position), asked && !pinned && !is_last_of_its_kind);
        }
        prop_assert!(plan.dropped().is_sorted_by(|a, b| a < b));
        prop_assert!(plan.dropped().iter().all(|position| position + 1 < entries.len()));
        prop_assert_eq!(plan.bytes_after(), 10 * (entries.len() - plan.dropped().len()) as u64);
    }
}

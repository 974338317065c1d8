//! The guard with the built-in policy, and with guests that misbehave.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use weir_base::headroom::Health;
use weir_engine::decision::Decision;
use weir_engine::decision::metadata::{Limit, MAX_BATCHES, MAX_RUNS, Occasion, Verdict as Answer};

use super::keys::{MAX_BYTES, MAX_RECORDS};
use super::*;
use crate::testing::{self, Guest, SPIN};

const SMALL: &[(&str, &str)] =
    &[("weir.metadata.t.max-records", "10"), ("weir.metadata.t.max-bytes", "100")];

fn guard_with(policy: Policy<Metadata>) -> MetadataGuard {
    let settings = tokio::sync::watch::channel(testing::parse(SMALL)).1;
    MetadataService::new(policy, settings, Refusals::default()).guard(HostRef::default())
}

fn builtin() -> MetadataGuard {
    guard_with(testing::builtin(&[]))
}

/// A guest that defers in its test calls, which give the time as 0, and runs `instructions` after.
fn guest(instructions: &str) -> MetadataGuard {
    let live = format!(
        "(if (i64.ne (i64.load offset=224 (local.get 0)) (i64.const 0)) (then {instructions}))"
    );
    guard_with(testing::serving(&Guest::new(DecisionKind::Metadata).deciding(&live), &[]))
}

const ALLOW: &str = "(i32.store8 (i32.const 0) (i32.const 1))";

/// Answers with one batch of `items`.
fn one_batch(items: u64) -> String {
    format!(
        "{ALLOW} (i32.store8 (i32.const 8) (i32.const 2)) (i32.store (i32.const 16) (i32.const 256))
         (i32.store (i32.const 20) (i32.const 1)) (i64.store (i32.const 256) (i64.const {items}))"
    )
}

#[track_caller]
fn rejection(guard: &MetadataGuard, commit: &Commit) -> String {
    match guard.check(commit).unwrap() {
        Verdict::Reject(rejection) => rejection.to_string(),
        other => panic!("{other:?}"),
    }
}

fn znode(path: &str, bytes: u64) -> Input {
    Input {
        occasion: Occasion::ZnodeWrite,
        target: "zookeeper".into(),
        name: path.into(),
        bytes,
        byte_limit: Some(Limit { value: 1_048_575, setting: "weir.zookeeper.max-request".into() }),
        ..Input::default()
    }
}

/// Tries every cut, so it does not share the policy's assumption that a greedy split is best.
fn fewest_batches(items: &[(u64, u64)]) -> Option<usize> {
    let mut fewest = vec![Some(0)];
    for end in 1..=items.len() {
        let fitting = (0..end).filter(|&start| fits(&items[start..end]));
        fewest.push(fitting.filter_map(|start| Some(fewest[start]? + 1)).min());
    }
    fewest[items.len()]
}

fn fits(batch: &[(u64, u64)]) -> bool {
    batch.iter().map(|item| item.0).sum::<u64>() <= 10
        && batch.iter().map(|item| item.1).sum::<u64>() <= 100
}

#[test]
fn plans_fit_and_have_the_fewest_batches_and_the_check_agrees_with_brute_force() {
    let guard = builtin();
    let runs = prop::collection::vec((0..=11_u64, 0..=105_u64, 0..5_u64), 0..7);
    let config = Config {
        cases: 500,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    };
    proptest!(config, |(runs in runs, guess in prop::collection::vec(0..4_u64, 0..5))| {
        let sizes = runs.iter().map(|&(r, b, n)| Item::new(r, b).times(n));
        let commit = Commit::splittable("t", sizes);
        let items: Vec<_> =
            runs.iter().flat_map(|&(r, b, n)| (0..n).map(move |_| (r, b))).collect();
        let is_sound = |plan: &[u64]| {
            let mut rest = &items[..];
            let all_fit =
                plan.iter().all(|&n| n > 0 && rest.split_off(..n as usize).is_some_and(fits));
            all_fit && rest.is_empty() && !plan.is_empty()
        };
        match guard.check(&commit).unwrap() {
            Verdict::Allow | Verdict::Warn(_) => prop_assert!(fits(&items)),
            Verdict::Reject(_) => prop_assert_eq!(fewest_batches(&items), None),
            Verdict::Split(plan) => {
                prop_assert!(is_sound(&plan) && plan.len() > 1);
                prop_assert_eq!(Some(plan.len()), fewest_batches(&items));
            }
        }

        let mut input = commit.to_input().unwrap();
        input.record_limit = limit(&guard.service.settings(), &MAX_RECORDS, "t");
        input.byte_limit = limit(&guard.service.settings(), &MAX_BYTES, "t");
        let rest = (items.len() as u64).checked_sub(guess.iter().sum());
        for plan in [guess.clone(), guess.into_iter().chain(rest).collect()] {
            let checked = Metadata::check(&input, &Answer::Split(plan.clone()));
            prop_assert_eq!(checked.is_ok(), is_sound(&plan));
        }
    });
}

#[test]
fn the_largest_commits_and_plans_are_within_the_policys_fuel() {
    let guard = builtin();
    let batches = |items: Vec<Item>| match guard.check(&Commit::splittable("t", items)).unwrap() {
        Verdict::Split(plan) => plan.len(),
        other => panic!("{other:?}"),
    };
    assert_eq!(batches(vec![Item::new(10, 1).times(MAX_BATCHES as u64)]), MAX_BATCHES);
    assert_eq!(batches(vec![Item::new(6, 1); MAX_RUNS]), MAX_RUNS);
    assert_eq!(batches(vec![Item::new(0, 0).times(u64::MAX - 2), Item::new(10, 1).times(2)]), 2);
    for count in [MAX_BATCHES as u64 + 1, 1 << 60] {
        let message = rejection(&guard, &Commit::splittable("t", [Item::new(10, 1).times(count)]));
        assert!(message.contains("more than 100000 batches"), "{message}");
    }
}

#[test]
fn commits_that_cannot_be_described_get_no_verdict() {
    let guard = builtin();
    let error = |commit: Commit| guard.check(&commit).unwrap_err();
    let most = |records, bytes| Item::new(records, bytes).times(u64::MAX);
    for items in [vec![most(2, 0)], vec![most(0, 2)], vec![most(0, 0); 2]] {
        assert_eq!(error(Commit::splittable("t", items)), CommitError::Overflow);
    }
    let runs = vec![Item::new(0, 0); MAX_RUNS + 1];
    assert_eq!(error(Commit::atomic("t", runs)), CommitError::TooManyRuns);
    assert_eq!(error(Commit::atomic("t", []).named("n".repeat(1025))), CommitError::NameTooLong);
    let unknown = error(Commit::atomic("karft", []));
    assert!(unknown.to_string().contains("weir.metadata.karft.max-records"));
}

#[test]
fn a_policy_that_allows_everything_cannot_pass_a_hard_limit() {
    let guard = guest(ALLOW);
    assert_eq!(guard.check(&Commit::atomic("t", [Item::new(10, 100)])), Ok(Verdict::Allow));
    assert_eq!(
        rejection(&guard, &Commit::splittable("t", [Item::new(1, 1).times(11)])),
        "`t` has 11 records, 1 over the limit of 10 (weir.metadata.t.max-records): send it in \
         smaller batches"
    );
    assert_eq!(guard.service.review(&mut znode("/a", 1_048_575), clock::now()), Answer::Allow);
    assert_eq!(guard.service.review(&mut znode("/a", 1_048_576), clock::now()).name(), "reject");
}

#[test]
fn the_built_in_answers_for_an_unsound_plan_or_a_hang() {
    let items = [Item::new(1, 1).times(15)];
    for instructions in [one_batch(15), one_batch(10), one_batch(0), SPIN.to_owned()] {
        let verdict = guest(&instructions).check(&Commit::splittable("t", items));
        assert_eq!(verdict, Ok(Verdict::Split(vec![10, 5])));
    }
    let guard = guest(&one_batch(1));
    let one = [Item::new(1, 1)];
    assert_eq!(guard.check(&Commit::splittable("t", one)), Ok(Verdict::Split(vec![1])));
    assert_eq!(guard.check(&Commit::atomic("t", one)), Ok(Verdict::Allow));
    assert_eq!(guard.service.review(&mut znode("/a", 1), clock::now()).name(), "reject");
}

#[test]
fn with_no_answer_the_hard_limit_alone_decides() {
    assert_eq!(enforce::enforce(&znode("/a", 1_048_575), None), Answer::Allow);
    let verdict = enforce::enforce(&znode("/a\n", 1_048_596), None);
    let expected =
        "`/a\\n` has 1048596 bytes, 21 over the limit of 1048575 (weir.zookeeper.max-request)";
    assert!(verdict.message().unwrap().starts_with(expected), "{verdict:?}");
}

#[test]
fn a_growing_znode_gets_a_forecast_through_a_flood_of_other_names() {
    let (guard, start) = (builtin(), clock::now());
    let write = |path: &str, bytes, minute: u64| {
        guard.service.review(&mut znode(path, bytes), start + Duration::from_secs(60 * minute))
    };
    assert_eq!(write("/big", 148_575, 0), Answer::Allow);
    assert_eq!(write("/big", 208_575, 1), Answer::Allow);
    assert_eq!(write("/big", 2_000_000, 1).name(), "reject", "and is not remembered");
    for n in 0..100 {
        write(&format!("/tiny/{n}"), 100, 1);
    }
    assert_eq!(guard.service.history.len(), 1);
    for n in 0..2 * history::MAX_NAMES {
        write(&format!("/large/{n}"), 300_000, 1);
    }
    assert!(guard.service.history.len() <= history::MAX_NAMES);

    let verdict = write("/big", 268_575, 2);
    assert_eq!(verdict.seconds_to_limit(), Some(780.0));
    assert!(verdict.message().unwrap().contains("will meet it in 13m"), "{verdict:?}");
}

#[test]
fn one_step_or_sizes_that_go_up_and_down_are_not_growth() {
    let (guard, start) = (builtin(), clock::now());
    for (path, sizes) in [("/step", [2, 2, 4, 4, 4, 4]), ("/wobble", [2, 4, 3, 5, 2, 6])] {
        for (second, size) in (0..).zip(sizes) {
            let now = start + Duration::from_secs(second);
            let verdict = guard.service.review(&mut znode(path, size * 100_000), now);
            assert_eq!(verdict, Answer::Allow, "{path} at {second}");
        }
    }
}

#[test]
fn a_refusal_stays_in_status_after_small_commits_and_then_expires() {
    let guard = builtin();
    rejection(&guard, &Commit::atomic("t", [Item::new(1, 101)]));
    assert_eq!(guard.check(&Commit::atomic("t", [Item::new(1, 1)])), Ok(Verdict::Allow));

    let mut builder = StatusBuilder::default();
    let target = &guard.service.status(clock::now(), &mut builder).targets["t"];
    assert_eq!((target.allowed, target.rejected, builder.alerts.len()), (1, 1, 1));
    assert_eq!(builder.headroom[0].used, Some(101));
    assert_eq!(builder.headroom[0].health, Health::Critical);
    assert_eq!(guard.service.refusals.recent()[0].subject, "t");

    let mut builder = StatusBuilder::default();
    let later = guard.service.status(clock::now() + Duration::from_secs(900), &mut builder);
    assert_eq!((&later.targets["t"].worst, builder.alerts.len()), (&None, 0));
}

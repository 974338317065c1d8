//! Shadows, promotion and rollback.

use super::*;

const EXTRA: &[(&str, &str)] = &[("weir.policy.backoff.extra", "1")];

#[test]
fn a_shadow_is_compared_and_a_promotion_holds_until_the_file_changes() {
    let mut host = TestHost::new();
    assert!(host.operate(&OperatorStep::Promote).is_err());
    host.serve(Guest::delaying(1));
    let differs_on_5 =
        "(if (i32.eq (local.get 3) (i32.const 5)) (then (i64.store (i32.const 8) (i64.const 9))))";
    host.put("backoff.shadow.wasm", &flaky(1).deciding(differs_on_5).build());
    for attempt in [0, 5, 13, 0] {
        assert_eq!(host.delay(attempt), 1);
        host.policies.slots.iter().for_each(|slot| slot.run_shadow());
    }
    let shadow = host.status().shadow.unwrap();
    assert_eq!((shadow.agreed, shadow.disagreed, shadow.faults), (2, 1, 1));
    assert_eq!(shadow.recent_disagreements[0].shadow["delay_ms"], 9);

    host.operate(&OperatorStep::Promote).unwrap();
    fs::remove_file(host.file("backoff.shadow.wasm")).unwrap();
    host.restart();
    assert_eq!(host.delay(5), 9);
    assert_eq!(host.status().override_.unwrap().kind, OverrideKind::Promoted);
    host.serve(Guest::delaying(2));
    assert_eq!((host.delay(5), host.status().override_), (2, None));
}

#[test]
fn rollbacks_walk_back_to_the_builtin_and_history_says_why() {
    let mut host = TestHost::new();
    host.serve(Guest::delaying(1));
    host.serve(Guest::delaying(2));
    for expected in [1, BUILTIN] {
        host.operate(&OperatorStep::RollBack).unwrap();
        host.restart();
        host.advance(60);
        assert_eq!(host.delay(0), expected);
    }
    assert!(host.operate(&OperatorStep::RollBack).is_err());
    let history = host.status().history;
    let second = history.iter().find(|record| record.generation == 3).unwrap();
    assert_eq!(second.came_because, "the policy file changed");
    assert_eq!(second.went_because.as_deref(), Some("an operator rolled back"));
    assert_eq!(fs::read_dir(host.state_file("modules-v1")).unwrap().count(), 0);
}

#[test]
fn a_policy_folder_that_is_not_mounted_yet_undoes_no_rollback() {
    let mut host = TestHost::new();
    host.serve(Guest::delaying(1));
    host.serve(Guest::delaying(2));
    host.operate(&OperatorStep::RollBack).unwrap();
    let (folder, away) = (host.file(""), host.root.path().join("away"));
    fs::rename(&folder, &away).unwrap();
    host.restart();
    host.advance(60);
    assert_eq!(host.delay(0), 1);
    fs::rename(&away, &folder).unwrap();
    host.advance(60);
    assert_eq!(host.delay(0), 1);
}

#[test]
fn a_shadow_whose_file_has_changed_is_not_promoted() {
    let mut host = TestHost::new();
    host.put("backoff.shadow.wasm", &Guest::delaying(1).build());
    fs::write(host.file("backoff.shadow.wasm"), Guest::delaying(2).build()).unwrap();
    let promoted = host.operate(&OperatorStep::Promote);
    assert!(matches!(promoted, Err(RolloutError::ShadowChanged(_))));
    host.advance(0);
    host.operate(&OperatorStep::Promote).unwrap();
    assert_eq!(host.delay(0), 2);
}

#[test]
fn a_promotion_stays_when_the_setting_that_blocked_the_file_is_removed() {
    let mut host = TestHost::new();
    host.set(EXTRA).unwrap();
    host.serve(strict(1));
    host.put("backoff.shadow.wasm", &Guest::delaying(2).build());
    host.operate(&OperatorStep::Promote).unwrap();
    host.set(&[]).unwrap();
    assert_eq!(host.delay(0), 2);
}

#[test]
fn a_module_that_fails_at_a_restart_does_not_bring_back_one_that_was_rolled_back() {
    let mut host = TestHost::new();
    host.serve(strict(1));
    host.serve(Guest::delaying(2));
    host.operate(&OperatorStep::RollBack).unwrap();
    host.policies.context.state.release();
    host.policies = TestHost::start(host.root.path(), EXTRA);
    assert_eq!(host.delay(0), BUILTIN);
    assert!(host.status().last_error.unwrap().contains("served before, but it refuses"));
    host.operate(&OperatorStep::RollBack).unwrap();
    assert_eq!((host.delay(0), host.status().last_error), (BUILTIN, None));
}

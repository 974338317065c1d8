//! Shadows, promotion and rollback.

use super::*;

const EXTRA: &[(&str, &str)] = &[("weir.policy.backoff.extra", "1")];

#[test]
fn a_shadow_is_compared_and_a_promotion_holds_until_the_file_changes() {
    let mut scene = Scene::new();
    assert!(scene.policies.promote(DecisionKind::Backoff).is_err());
    scene.serve(Guest::delaying(1));
    let differs_on_5 =
        "(if (i32.eq (local.get 3) (i32.const 5)) (then (i64.store (i32.const 8) (i64.const 9))))";
    scene.put("backoff.shadow.wasm", &flaky(1).deciding(differs_on_5).build());
    for attempt in [0, 5, 13, 0] {
        assert_eq!(scene.delay(attempt), 1);
        scene.policies.slots.iter().for_each(|slot| slot.run_shadow());
    }
    let shadow = scene.status().shadow.unwrap();
    assert_eq!((shadow.agreed, shadow.disagreed, shadow.faults), (2, 1, 1));
    assert_eq!(shadow.recent_disagreements[0].shadow["delay_ms"], 9);

    scene.policies.promote(DecisionKind::Backoff).unwrap();
    fs::remove_file(scene.file("backoff.shadow.wasm")).unwrap();
    scene.restart();
    assert_eq!(
        (scene.delay(5), scene.status().override_.unwrap().kind),
        (9, OverrideKind::Promoted)
    );
    scene.serve(Guest::delaying(2));
    assert_eq!((scene.delay(5), scene.status().override_), (2, None));
}

#[test]
fn rollbacks_walk_back_to_the_builtin_and_history_says_why() {
    let mut scene = Scene::new();
    scene.serve(Guest::delaying(1));
    scene.serve(Guest::delaying(2));
    for expected in [1, BUILTIN] {
        scene.policies.roll_back(DecisionKind::Backoff).unwrap();
        scene.restart();
        scene.pass(60);
        assert_eq!(scene.delay(0), expected);
    }
    assert!(scene.policies.roll_back(DecisionKind::Backoff).is_err());
    let history = scene.status().history;
    let second = history.iter().find(|record| record.generation == 3).unwrap();
    assert_eq!(second.came_because, "the policy file changed");
    assert_eq!(second.went_because.as_deref(), Some("an operator rolled back"));
    assert_eq!(fs::read_dir(scene.root.path().join("state/modules-v1")).unwrap().count(), 0);
}

#[test]
fn a_policy_folder_that_is_not_mounted_yet_undoes_no_rollback() {
    let mut scene = Scene::new();
    scene.serve(Guest::delaying(1));
    scene.serve(Guest::delaying(2));
    scene.policies.roll_back(DecisionKind::Backoff).unwrap();
    let (folder, away) = (scene.file(""), scene.root.path().join("away"));
    fs::rename(&folder, &away).unwrap();
    scene.restart();
    scene.pass(60);
    assert_eq!(scene.delay(0), 1);
    fs::rename(&away, &folder).unwrap();
    scene.pass(60);
    assert_eq!(scene.delay(0), 1);
}

#[test]
fn a_shadow_whose_file_has_changed_is_not_promoted() {
    let mut scene = Scene::new();
    scene.put("backoff.shadow.wasm", &Guest::delaying(1).build());
    fs::write(scene.file("backoff.shadow.wasm"), Guest::delaying(2).build()).unwrap();
    let promoted = scene.policies.promote(DecisionKind::Backoff);
    assert!(matches!(promoted, Err(RolloutError::ShadowChanged(_))));
    scene.pass(0);
    scene.policies.promote(DecisionKind::Backoff).unwrap();
    assert_eq!(scene.delay(0), 2);
}

#[test]
fn a_promotion_outlasts_the_setting_that_kept_the_file_out() {
    let mut scene = Scene::new();
    scene.set(EXTRA).unwrap();
    scene.serve(fussy(1));
    scene.put("backoff.shadow.wasm", &Guest::delaying(2).build());
    scene.policies.promote(DecisionKind::Backoff).unwrap();
    scene.set(&[]).unwrap();
    assert_eq!(scene.delay(0), 2);
}

#[test]
fn a_module_that_fails_at_a_restart_does_not_bring_back_one_that_was_rolled_back() {
    let mut scene = Scene::new();
    scene.serve(fussy(1));
    scene.serve(Guest::delaying(2));
    scene.policies.roll_back(DecisionKind::Backoff).unwrap();
    scene.policies.context.state.release();
    scene.policies = Scene::start(scene.root.path(), EXTRA);
    assert_eq!(scene.delay(0), BUILTIN);
    assert!(scene.status().last_error.unwrap().contains("served before, but it refuses"));
    scene.policies.roll_back(DecisionKind::Backoff).unwrap();
    assert_eq!((scene.delay(0), scene.status().last_error), (BUILTIN, None));
}

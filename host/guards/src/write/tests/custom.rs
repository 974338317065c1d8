//! Under a policy file: when the host samples, what status claims, and single writers.

use super::*;
use crate::write::manual::ManualKind;
use crate::write::traffic::WriterReport;

fn serving(guest: &Guest, settings: &[(&str, &str)]) -> Rig {
    Rig::with(testing::serving(guest, &[&[DIRS], settings].concat()), &StateDir::default())
}

/// It allows everything, and would not be asked again for an hour.
fn careless() -> Guest {
    Guest::allowing().deciding("(i64.store (i32.const 32) (i64.const 3600000))")
}

const SLOW_FILL: (&str, &str) = ("weir.policy.write.fastest-fill", "1kb");

#[test]
fn whatever_a_policy_asks_for_no_writer_uses_up_what_is_free_between_two_samples() {
    let off = [("server.data-disk.write-limit-ratio", "1.0")];
    for guest in [careless(), Guest::new("write")] {
        let (mut rig, mut usage) = (serving(&guest, &off), 0.0);
        while usage < 0.98 {
            let used = rig.round([At(1, usage); 2]).as_secs_f64() * 3e9 / TOTAL as f64;
            assert!(used < (1.0 - usage) / 2.0, "{used} at {usage}");
            usage += used;
        }
    }
}

#[test]
fn a_policy_that_defers_can_ask_for_its_sample_and_one_that_reads_a_fact_is_asked_each_second() {
    let wait = |guest: Guest| serving(&guest, &[SLOW_FILL]).round([At(1, 0.1); 2]).as_millis();
    let deferring = || Guest::new("write").controlling().reading_facts();
    assert_eq!(wait(deferring()), 30_000);
    assert_eq!(wait(deferring().deciding("(call $sample_within (i64.const 70))")), 70);
    assert_eq!(
        wait(deferring().deciding("(call $fact (i32.const 0) (i32.const 0) (i32.const 512))")),
        1000
    );
}

#[test]
fn status_has_the_lowest_limit_that_is_stated_and_claims_none_otherwise() {
    let shown = |guest: Guest| {
        let mut rig = serving(&guest, &[]);
        rig.locked_at(0.1);
        let headroom = rig.headroom();
        (rig.status().limit_ratio, headroom.limit.unwrap(), headroom.marks.len(), headroom.action)
    };
    let stating = |guest: Guest, limit| {
        guest.controlling().deciding(&format!(
            "(call $state_limit (i32.const 0) (f64.const {limit}) (f64.const 0.25))"
        ))
    };
    let allowing = "allowing writes".to_owned();
    assert_eq!(
        shown(careless()),
        (0.85, TOTAL, 1, format!("{allowing}; the policy states no limit"))
    );
    assert_eq!(shown(stating(careless(), 0.95)), (0.95, TOTAL / 100 * 95, 2, allowing.clone()));
    assert_eq!(shown(stating(Guest::new("write"), 0.5)), (0.5, TOTAL / 2, 2, allowing.clone()));
    assert_eq!(shown(stating(Guest::new("write"), 0.95)).0, 0.85, "it defers to the built-in's");
}

#[test]
fn a_writer_is_restricted_until_its_agent_falls_silent_or_an_operator_unlocks() {
    // It throttles `orders` while the list of writers, at address 512, is not empty.
    let guest = Guest::new("write")
        .controlling()
        .importing(r#"(import "weir:policy/write-control@1.1.0" "heaviest-writers" (func $list (param i32)))"#)
        .with(r#"(data (i32.const 256) "orders")"#)
        .deciding(
            "(call $list (i32.const 512))
             (if (i32.load (i32.const 516))
               (then (call $throttle_writer (i32.const 256) (i32.const 6) (i64.const 1024))))",
        );
    let mut rig = serving(&guest, &[("weir.write.classes", "bulk")]);
    let page_text = |rig: &mut Rig| {
        rig.locked_at(0.1);
        writers::page_text(&rig.guard.class_verdicts())
    };
    let orders = WriterReport { class: "bulk".into(), name: "orders".into(), ..<_>::default() };
    rig.guard.traffic().on_report("a", [].into_iter(), &[orders], rig.now);
    assert_eq!(page_text(&mut rig).as_deref(), Some("bulk e52ffdee=1024\n"));
    assert_eq!(rig.gate("bulk").check(), Verdict::Allow);
    let headroom = rig.headroom();
    assert_eq!(
        (headroom.health, &*headroom.action),
        (Health::Warning, "pacing `orders` to 1.0 KiB/s")
    );

    rig.guard.set_manual(ManualKind::Unlock, Duration::from_secs(3600), None).unwrap();
    assert_eq!(page_text(&mut rig), None);
    rig.guard.end_manual(ManualKind::Unlock).unwrap();
    assert!(page_text(&mut rig).is_some());
    rig.now += Duration::from_secs(10);
    assert_eq!(page_text(&mut rig), None);
}

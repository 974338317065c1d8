//! Throttles and classes, beside the operator's own quotas and ACLs.

use std::time::Instant;

use super::{assert_intact, assert_topic_has, start_writing};
use crate::guests::Guest;
use crate::support::kafka::{ACLS, Kafka, Role};
use crate::support::{Server, Writers, count, wait_until};

on_each_version!(a_policy_paces_and_sheds_and_kafkas_own_rules_hold);

fn a_policy_paces_and_sheds_and_kafkas_own_rules_hold(version: &str) {
    let config = format!("{ACLS}weir.write.classes=bulk");
    let Some(mut kafka) = Kafka::new(version, &[Role::Both], 512 << 20, &config) else { return };
    kafka.start();
    let server = &kafka.servers[0];
    let mut java = kafka.java();
    for topic in ["paced", "careless", "limited", "logs", "orders"] {
        java.ok(&format!("create topic={topic}"));
    }

    a_throttle_bounds_what_is_written(server, &mut java);
    a_quota_holds_under_a_throttle(server, &mut java);

    java.ok("allow-alice topic=orders");
    server.weir.serve("write", &Guest::rejecting_bulk().build());
    start_writing(&mut java, "orders", "rate=20 bytes=20");
    for (pattern, writer) in [
        ("topics=lo*", "topic=logs".to_owned()),
        ("client-ids=etl-*", "topic=orders client.id=etl-7".to_owned()),
        ("principals=ali*", format!("topic=orders {}", kafka.as_alice())),
    ] {
        one_class_is_shed(server, &mut java, pattern, &writer);
    }

    // Somebody who may not write hears that, and not Weir's reason.
    server.weir.serve("write", &Guest::rejecting("closed", 6).build());
    java.ok(&format!("write name=denied topic=logs rows=1 {}", kafka.as_alice()));
    assert!(java.progress("denied").first_failure.starts_with("TopicAuthorizationException"));
    assert_eq!(server.errors(), [""; 0]);
}

/// The benchmark measures how near the rate it comes.
fn a_throttle_bounds_what_is_written(server: &Server, java: &mut Writers) {
    const RATE: u64 = 500_000;
    let passed = || count(&server.next_report(), "client", "passed_bytes");
    server.weir.serve("write", &Guest::throttling(RATE).build());
    let started = Instant::now();
    java.ok("write name=paced topic=paced producers=4 buffer.memory=1000000");
    java.ok("write name=careless topic=careless acks=0 rows=1000");
    wait_until("some seconds of the rate", || passed() > 5 * RATE);
    let written = passed();
    let most = RATE as f64 * (started.elapsed().as_secs_f64() + 1.0);
    assert!((written as f64) < most, "{written} of {most}");

    server.weir.serve("write", &Guest::allowing().build());
    assert_intact(java, "paced");
    assert_topic_has(java, "careless", 1000);
    assert_eq!(count(&server.next_report(), "client", "refused_writes"), 0);
}

/// Kafka measures a quota over the last 10 s, so its first 10 s may go at once.
fn a_quota_holds_under_a_throttle(server: &Server, java: &mut Writers) {
    java.ok("quota client=limited rate=20000");
    server.weir.serve("write", &Guest::throttling(100_000_000).build());
    let started = Instant::now();
    java.ok("write name=limited topic=limited client.id=limited rows=300");
    wait_until("the writer", || java.progress("limited").acknowledged == 300);
    assert_intact(java, "limited");
    assert!(started.elapsed().as_secs_f64() > 2.0, "the quota did not apply");
}

fn one_class_is_shed(server: &Server, java: &mut Writers, pattern: &str, writer: &str) {
    let setting = format!("weir.write.class.bulk.{pattern}");
    server.weir.cli(["config", "set", "--local", &setting]).success();
    server.next_report();
    let refused = count(&server.next_report(), "bulk", "refused_writes");
    java.ok(&format!("write name=shed rate=20 bytes=20 {writer}"));
    server.wait_for_agent("a refusal", |it| count(it, "bulk", "refused_writes") > refused);
    java.wait_until_writing("orders", 1);
    assert_eq!(java.progress("shed").acknowledged, 0);

    server.weir.cli(["config", "unset", "--local", setting.split('=').next().unwrap()]).success();
    java.stop("shed");
}

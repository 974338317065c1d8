//! One admin request is too large for a KRaft batch.

use rustix::process::Signal;

use super::start_writing;
use crate::support::kafka::{Kafka, Role};
use crate::support::{Writers, wait_until};

const MAX_BYTES: u64 = 8 << 20;
const TOO_MUCH: u64 = 8_385_000;

on_each_version!(a_commit_over_the_limit_is_refused_and_the_controller_stays_leader);

fn a_commit_over_the_limit_is_refused_and_the_controller_stays_leader(version: &str) {
    let roles = [Role::Controller, Role::Broker];
    // A broker that restarts may have to wait for its old session to expire.
    let config = "broker.session.timeout.ms=9000";
    let Some(mut kafka) = Kafka::new(version, &roles, 128 << 20, config) else { return };
    kafka.start();
    let controller = &kafka.servers[0];
    assert_eq!(controller.next_report()["name"], "kafka controller 0");
    let mut java = kafka.java();
    let epoch = java.ask("controller-epoch");

    let refusal = assert_refused(&mut java, TOO_MUCH);
    assert!(refusal.contains("`incrementalAlterConfigs`"), "{refusal}");
    controller.weir.wait_for_alert(&format!("over the limit of {MAX_BYTES} (the server's own)"));

    // Weir's figure is Kafka's to the byte: the most that it lets through is a batch that fits.
    let message = controller.weir.status()["commits"]["targets"]["kraft"]["worst"].clone();
    let most = TOO_MUCH - (message["bytes"].as_u64().unwrap() - MAX_BYTES);
    assert_refused(&mut java, most + 1);
    java.ok(&format!("alter-much bytes={most}"));

    controller.weir.signal(Signal::STOP);
    assert_refused(&mut java, 9_000_000);
    java.ok("create topic=many partitions=1");
    controller.weir.signal(Signal::CONT);

    // A setting can lower the limit, and a broker still leaves, registers and leads again.
    controller.weir.cli(["config", "set", "weir.metadata.kraft.max-bytes=100"]).success();
    wait_until("a refusal by the setting", || {
        let bytes = fastrand::u64(900_000..1_000_000);
        java.ask(&format!("alter-much bytes={bytes}")).contains("weir.metadata.kraft.max-bytes")
    });
    kafka.servers[1].stop();
    kafka.servers[1].launch();
    kafka.wait_until_started(1);
    start_writing(&mut java, "many", "rate=20");
    assert_eq!(java.ask("controller-epoch"), epoch);
    assert_eq!(kafka.servers[0].errors(), [""; 0]);
}

#[track_caller]
fn assert_refused(java: &mut Writers, bytes: u64) -> String {
    let answer = java.ask(&format!("alter-much bytes={bytes}"));
    assert!(answer.starts_with("PolicyViolationException: Weir refused"), "{answer}");
    answer
}

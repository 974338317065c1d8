//! A follower's disk fills.

use serde_json::json;

use super::{QUICK_RETRIES, assert_intact, start_writing};
use crate::support::kafka::{ACLS, Kafka, Role, holds, log_dir};
use crate::support::{Disk, Writers, wait_until};

const REASON: &str = "because broker 1 stores a replica of it and has locked its data disk";

on_each_version!(leaders_hold_back_what_a_locked_follower_stores);

/// Broker 1 has two disks. Broker 2 has no agent, as in a rolling restart.
fn leaders_hold_back_what_a_locked_follower_stores(version: &str) {
    let roles = [Role::Both, Role::Broker, Role::Broker];
    let Some(mut kafka) = Kafka::new(version, &roles, 64 << 20, ACLS) else { return };
    let second = kafka.servers[1].disk().another(64 << 20);
    let folders = [kafka.servers[1].disk(), &second].map(|it| log_dir(it).display().to_string());
    kafka.servers[1].configure(&format!("log.dirs={}", folders.join(",")));
    kafka.servers[2].with_agent = false;
    kafka.start();
    let mut java = kafka.java();

    // Kafka uses a broker's folders in turn.
    let topics = [("shared", "0,1,2"), ("second", "0,1"), ("unguarded", "2,1"), ("other", "0,2")];
    let mut on_second = Vec::new();
    for (topic, brokers) in topics {
        java.ok(&format!("create topic={topic} on={brokers}"));
        start_writing(&mut java, topic, &format!("rate=50 bytes=20 {QUICK_RETRIES}"));
        on_second.push(holds(&second, topic));
    }
    assert_ne!(on_second[0], on_second[1]);
    no_client_can_pose_as_a_follower(&kafka, &mut java);

    let [leader, follower] = [0, 1].map(|id| &kafka.servers[id]);
    let full = if on_second[0] { &second } else { follower.disk() };
    full.fill_to(0.9);
    java.assert_paused(leader, "shared");
    assert!(java.log().contains(REASON));
    assert!(leader.weir.status()["page"]["locked_peers"].as_array().unwrap().contains(&json!("1")));
    for topic in ["second", "other", "unguarded"] {
        java.wait_until_writing(topic, 1);
    }
    assert_eq!(java.ask("in-sync topic=unguarded"), "2");
    full.free();
    java.wait_until_writing("shared", 1);

    the_leader_changes_during_a_lock(&kafka, full, &mut java);
    assert_intact(&mut java, "second");
    assert_intact(&mut java, "unguarded");
    for server in &kafka.servers {
        assert_eq!(unexpected(server.errors()), [""; 0]);
    }

    // A dead follower counts as in sync for a while, so the last producer asks for one ack.
    full.fill_to(0.9);
    java.assert_paused(leader, "shared");
    kafka.servers[1].kill();
    java.ok("write name=after topic=shared acks=1 rate=50 bytes=20");
    java.wait_until_writing("after", 1);
    assert_eq!(kafka.servers[0].logged("broker 1 has stopped fetching").len(), 1);
}

fn no_client_can_pose_as_a_follower(kafka: &Kafka, java: &mut Writers) {
    let leader = &kafka.servers[0];
    let locks = || leader.logged("The follower on broker 7 has locked").len();
    java.ok("allow-alice topic=other");
    let answer = java.ask(&format!("pose as=7 topic=other {}", kafka.as_alice()));
    assert!(answer.contains("TOPIC_AUTHORIZATION_FAILED"), "{answer}");
    assert_eq!((&leader.next_report()["locked_followers"], locks()), (&json!([]), 0));

    // The same fetch is believed from somebody who may act as a broker.
    java.ask("pose as=7 topic=other");
    wait_until("the lock", || locks() == 1);
}

/// The producer must hear that its partition has moved, from a broker that would refuse it.
fn the_leader_changes_during_a_lock(kafka: &Kafka, followers_disk: &Disk, java: &mut Writers) {
    let first = &kafka.servers[0];
    first.disk().fill_to(0.9);
    java.assert_paused(first, "other");
    lead(java, "other", "2,0");
    java.wait_until_writing("other", 1);

    // The new leader has an agent, and the old one is now its locked follower.
    lead(java, "shared", "1,0,2");
    java.assert_paused(&kafka.servers[1], "shared");
    first.disk().free();
    java.wait_until_writing("shared", 1);

    // Broker 0 must not wait for the batches that it refused in its last term.
    let early = java.log().matches("Weir refused an earlier batch").count();
    lead(java, "other", "0,2");
    java.wait_until_writing("other", 1);
    assert_intact(java, "other");
    assert_eq!(java.log().matches("Weir refused an earlier batch").count(), early);

    followers_disk.fill_to(0.9);
    java.assert_paused(&kafka.servers[1], "shared");
    lead(java, "shared", "0,1,2");
    java.assert_paused(first, "shared");
    followers_disk.free();
    java.wait_until_writing("shared", 1);
    assert_intact(java, "shared");
    start_writing(java, "shared", &format!("rate=50 bytes=20 {QUICK_RETRIES}"));
}

fn lead(java: &mut Writers, topic: &str, brokers: &str) {
    java.ok(&format!("lead topic={topic} on={brokers}"));
    java.wait_for(&format!("leader topic={topic}"), brokers.split(',').next().unwrap());
}

/// Stock Kafka logs an error when a follower asks for a new topic before its leader knows of it,
/// and when a broker becomes leader between two batches of one producer.
fn unexpected(mut errors: Vec<String>) -> Vec<String> {
    errors.retain(|error| !error.contains("UnknownTopic") && !error.contains("OutOfOrderSequence"));
    errors
}

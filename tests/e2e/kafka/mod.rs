//! The agent, in stock Kafka servers with stock clients.
//!
//! A cluster takes long to start, so each test starts one and goes through several trials.

/// Makes two tests of a function that takes Kafka's version.
macro_rules! on_each_version {
    ($trial:ident) => {
        mod $trial {
            #[test]
            fn oldest() {
                super::$trial($crate::support::kafka::OLDEST);
            }

            #[test]
            fn newest() {
                super::$trial(&$crate::support::kafka::newest());
            }
        }
    };
}

mod commits;
mod disk;
mod faults;
mod followers;
mod order;
mod policies;

use crate::support::Writers;

const LOCK_MESSAGE: &str = "has rejected writes because the data disk usage reached";

/// So that a test soon sees several rounds of refusals.
const QUICK_RETRIES: &str = "retry.backoff.ms=20 retry.backoff.max.ms=50";

/// Starts a writer that is named after its topic, and waits until it writes.
#[track_caller]
fn start_writing(client: &mut Writers, topic: &str, options: &str) {
    client.ok(&format!("write name={topic} topic={topic} {options}"));
    client.wait_until_writing(topic, 1);
}

/// Stops such a writer, and asserts that its topic has each row once and in order.
#[track_caller]
fn assert_intact(client: &mut Writers, topic: &str) {
    let rows = client.stop(topic);
    assert_topic_has(client, topic, rows);
}

#[track_caller]
fn assert_topic_has(java: &mut Writers, topic: &str, rows: u64) {
    // A transaction's last marker is written after its commit has returned.
    java.wait_for(&format!("read topic={topic} rows={rows}"), "0 0 0");
}

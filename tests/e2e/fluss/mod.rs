//! The agent, in stock Fluss servers with stock clients.
//!
//! A cluster takes long to start, so each test starts one and goes through several trials.
//! `WEIR_FLUSS_SERVER_JAR` runs them on a server other than 0.9.1.

mod creates;
mod disk;
mod faults;
mod followers;
mod holds;
mod lake;
mod order;
mod status;

use serde_json::Value;

use crate::support::fluss::{Client, Server};

const LOCK_MESSAGE: &str = "has rejected writes because the data disk usage reached";

/// One of the agent's counts for a class, such as `refused_writes`.
fn count(agent: &Value, class: &str, name: &str) -> u64 {
    agent["classes"][class][name].as_u64().unwrap_or(0)
}

/// Waits until the agent has refused this many more `client` writes than it has reported so far.
#[track_caller]
fn await_refusals(server: &Server, more: u64) -> Value {
    let refused = |agent: &Value| count(agent, "client", "refused_writes");
    let before = refused(&server.next_report());
    server.wait_for_agent("more refusals", |agent| refused(agent) >= before + more)
}

/// Asserts that a writer gets nothing acknowledged while the agent refuses it again and again.
#[track_caller]
fn assert_paused(server: &Server, client: &mut Client, writer: &str) {
    await_refusals(server, 1);
    let before = client.progress(writer);
    await_refusals(server, 1);
    let after = client.progress(writer);
    assert_eq!((after.acknowledged, after.failed), (before.acknowledged, 0), "{after:?}");
}

/// Whether this is Fluss 1.0 or later, which has a disk lock and a code for capacity of its own.
fn has_own_guards(agent: &Value) -> bool {
    !agent["server_version"].as_str().unwrap().starts_with("0.9")
}

/// So that a test soon sees several rounds of refusals.
const SHORT_BACKOFF: &str = "\
client.writer.disk-write-locked.backoff: 100ms
client.writer.disk-write-locked.backoff-max: 200ms
";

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
pub(crate) mod status;

use serde_json::Value;

const LOCK_MESSAGE: &str = "has rejected writes because the data disk usage reached";

/// Whether this is Fluss 1.0 or later, which has a disk lock and a code for capacity of its own.
fn has_own_guards(agent: &Value) -> bool {
    !agent["server_version"].as_str().unwrap().starts_with("0.9")
}

/// So that a test soon sees several rounds of refusals.
const SHORT_BACKOFF: &str = "\
client.writer.disk-write-locked.backoff: 100ms
client.writer.disk-write-locked.backoff-max: 200ms
";

//! Many hosts as one: rollouts, the store, the view of all hosts, and who changed what.

mod history;
mod rollout;
mod store;
mod view;

use serde_json::Value;

use crate::guests::Guest;
use crate::support::Weir;

const RESERVED: &str = "kv.leader-replica.memory-reserved";

/// The test's hosts need not wait as long as a real store's bill asks for.
fn eager(_: usize, host: Weir) -> Weir {
    host.set("weir.fleet.check-interval", "100ms")
}

/// A `backoff` module that agrees with the built-in policy. Each `number` gives another.
fn agreeing(number: usize) -> Vec<u8> {
    Guest::new("backoff").padded(number).build()
}

/// The entries of a host's history of one kind, the latest first.
fn history(host: &Weir, kind: &str) -> Vec<Value> {
    let listed = host.cli(["history", "--json", "--kind", kind]).success().json();
    listed["entries"].as_array().unwrap().clone()
}

//! Admission, alone and across hosts on a real ZooKeeper.

mod alone;
mod fluss;
mod loss;
mod members;
mod outages;
mod races;
mod reach;
mod security;

use serde_json::{Value, json};

use crate::support::zookeeper::Ensemble;
use crate::support::{Http, Weir, wait_for};

const RESERVED: &str = "kv.leader-replica.memory-reserved";
const MEMORY: &str = "tablet-server.advertised-resource.memory-size";
const TIMEOUT: &str = "weir.admission.timeout";
const SESSION_TIMEOUT: &str = "weir.zookeeper.session-timeout";

/// A host that adds one place for each megabyte of `memory`, with timeouts long enough for a busy machine.
fn server(id: u32, memory: &str) -> Weir {
    let config = format!(
        "tablet-server.id: {id}\n{MEMORY}: {memory}\n{RESERVED}: 1mb\n{TIMEOUT}: 50s\n\
         {SESSION_TIMEOUT}: 60s\nserver.data-disk.write-limit-ratio: 1.0\n"
    );
    Weir::new().config(&config)
}

fn member(ensemble: &Ensemble, id: u32, memory: &str) -> Weir {
    server(id, memory).args(["--zookeeper", &ensemble.address()])
}

#[track_caller]
pub(crate) fn admit(host: &Http, name: &str, buckets: u64) -> Value {
    host.post("/v1/admit", json!({"name": name, "kind": "kv", "buckets": buckets})).ok()
}

/// Waits for a fresh view with this count and capacity, and returns the status.
#[track_caller]
fn await_gauges(host: &Weir, count: u64, capacity: i64) -> Value {
    host.wait_for_status(&format!("a count of {count} and a capacity of {capacity}"), |status| {
        let cluster = &status["cluster"];
        cluster["stale"] == false
            && cluster["kv_leader_replica_count"] == count
            && cluster["kv_leader_replica_capacity"] == capacity
    })
}

#[track_caller]
fn assert_told_to_retry(verdict: &Value, cause: &str) {
    let refusal = json!([verdict["verdict"], verdict["error"], verdict["retriable"]]);
    assert_eq!(refusal, json!(["reject", "ADMISSION_UNAVAILABLE", true]), "{verdict}");
    assert!(verdict["message"].as_str().unwrap().contains(cause), "{verdict}");
}

/// Asks again for as long as the answer is retriable.
fn final_verdict(host: &Http, name: &str, buckets: u64) -> Value {
    let ask = || Some(admit(host, name, buckets)).filter(|verdict| verdict["retriable"] != true);
    wait_for("a final verdict", ask)
}

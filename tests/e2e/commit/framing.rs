//! The batches of a split, held against Kafka's own code for building one.

use std::process::Command;

use serde_json::json;

use crate::support::{Weir, repository, run, tool};

#[test]
fn kafka_takes_every_batch_of_a_split_and_not_one_that_ignores_its_framing() {
    let Some(java) = tool("java") else { return };
    let weir = Weir::new().set("weir.metadata.kraft.max-records", 10_000_000).start();
    let split = |count: u64, bytes: u64, framed: bool| {
        let items = json!([{"bytes": bytes, "count": count}]);
        let commit = json!({"target": "kraft", "atomic": false, "framed": framed, "items": items});
        let batches = weir.post("/v1/commit", commit).ok()["batches"].take();
        let batches = batches.as_array().unwrap().iter();
        batches.map(|records| format!("{records}x{bytes}")).collect::<Vec<_>>()
    };
    let kafka_takes = |batches: &[String]| {
        let mut java = Command::new(&java);
        java.arg("-cp").arg(repository().join(".tools/kafka/3.9.2/*"));
        java.arg(repository().join("tests/e2e/commit/KraftBatches.java"));
        run(java.args(batches)).success().stdout
    };

    assert_eq!(split(20_000, 1024, false), ["8081x1024", "8081x1024", "3838x1024"]);
    let sizes = [(20_000, 1024), (2_000_000, 1), (1000, 16_384), (9, 1 << 20), (2, (8 << 20) - 75)];
    let batches: Vec<_> =
        sizes.iter().flat_map(|&(count, bytes)| split(count, bytes, false)).collect();
    assert_eq!(kafka_takes(&batches), "true\n".repeat(batches.len()), "{batches:?}");

    let unframed = split(20_000, 1024, true);
    assert_eq!(unframed[0], "8192x1024");
    assert_eq!(kafka_takes(&unframed), "false\nfalse\ntrue\n");
}

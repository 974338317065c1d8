//! A table's list of lake snapshots outgrows its znode.

use serde_json::{Value, json};

use crate::soak;
use crate::support::fluss::{Fluss, Library};
use crate::support::{has_alert, wait_until};

/// The most that ZooKeeper's default lets a client read back.
const LIMIT: usize = 1_048_487;

#[test]
fn the_commit_that_would_not_fit_is_refused_by_name_and_with_the_keeper_none_is() {
    let Some(mut fluss) = Fluss::new(&[None], "") else { return };
    let archive = fluss.coordinator.weir.path("archive");
    fluss.coordinator.configure(&format!("weir.retention.archive-dir: {}", archive.display()));
    fluss.start();
    let mut client = fluss.client(Library::Java091);
    client.create("orders");
    client.ok("commit table=orders from=10000 to=10000");

    // The first entry, repeated until only five more fit, saves thousands of commits.
    let path = format!("/fluss/tabletservers/tables/{}/laketable", fluss.znodes.table_id("orders"));
    let offsets = fluss.znodes.get(&path)["lake_snapshots"][0]["tiered_offsets"].take();
    let entry = |id: usize| json!({"snapshot_id": id, "tiered_offsets": offsets});
    let empty = json!({"version": 2, "lake_snapshots": []}).to_string().len();
    let refused = 10_000 + (LIMIT + 1 - empty) / (entry(10_000).to_string().len() + 1);
    let entries: Vec<_> = (10_000..refused - 5).map(entry).collect();
    fluss.znodes.put(&path, json!({"version": 2, "lake_snapshots": entries}));

    let answer = client.ask(&format!("commit table=orders from={} to=99999", refused - 5));
    assert!(answer.starts_with(&format!("{refused} error 13 ")), "{answer}");
    assert!(answer.contains(&path) && answer.contains("weir.zookeeper.max-reply"), "{answer}");
    assert_eq!(client.ask("snapshot table=orders"), (refused - 1).to_string());
    let host = &fluss.coordinator.weir;
    let status = host.status();
    assert_eq!(status["commits"]["targets"]["zookeeper"]["rejected"], 1);
    assert!(has_alert(&status, &path), "{status}");

    let named = |status: &Value| status["retention"]["tables"][0]["name"] == "fluss.orders";
    let hosts = [host, &fluss.tablets[0].weir];
    wait_until("the table's name", || hosts.iter().any(|host| named(&host.status())));

    host.cli(["config", "set", "weir.retention.mode=enforce"]).success();
    wait_until("a trim", || fluss.znodes.get(&path).to_string().len() < LIMIT - 9999);
    // Each commit rewrites thousands of entries, so only a few fit in the wait for one answer.
    let last = refused + soak::rounds(20, 700) as usize;
    for from in (refused..last).step_by(10) {
        client.ok(&format!("commit table=orders from={from} to={}", from + 9));
    }
    assert_eq!(client.ask("snapshot table=orders"), (last - 1).to_string());
    assert_eq!(fluss.coordinator.logged("SUSPENDED"), [""; 0]);
}

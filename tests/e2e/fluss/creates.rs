//! Creating more tables than the servers have memory for.

use rustix::process::Signal;
use serde_json::Value;

use super::has_own_guards;
use crate::support::fluss::{Client, Fluss, Library};
use crate::support::{PAGE, Weir, wait_until};

const RESERVED: &str = "kv.leader-replica.memory-reserved";
const NO_ROOM: &str = "Not enough KV leader replica capacity";

#[test]
fn tables_and_partitions_are_admitted_up_to_the_capacity_and_no_further() {
    let config = "auto-partition.check.interval: 500ms\nweir.admission.timeout: 4s";
    let Some(mut fluss) = Fluss::new(&[None], config) else { return };
    // Fluss's stock file has this line, so it is often left in a coordinator's.
    fluss.coordinator.configure("tablet-server.id: 0");
    fluss.start();
    let mut client = fluss.client(Library::Java100);

    // Nothing has told Weir where the server's memory is, but its agent.
    let memory = fluss.tablets[0].weir.status()["cluster"]["resources"]["memory_bytes"].take();
    let each = memory.as_u64().unwrap() / 128;
    let host = &fluss.coordinator.weir;
    host.cli(["config", "set", &format!("{RESERVED}={each}b")]).success();
    await_count(host, 0);
    // This server has no disk of its own, so the one alert that stays says that protection is off.
    let sources = |status: &Value| -> Vec<_> {
        status["alerts"].as_array().unwrap().iter().map(|alert| alert["source"].clone()).collect()
    };
    host.wait_for_status("one host for server 0", |status| sources(status) == ["disk"]);
    let code = if has_own_guards(&fluss.coordinator.next_report()) { 71 } else { 49 };

    let outcomes = client.ask("race table=t kind=kv buckets=16 count=40");
    assert_eq!(outcomes, format!("{{error {code}=32, ok=8}}"));
    let made = fluss.znodes.children("/fluss/metadata/databases/fluss/tables");
    let assigned = fluss.znodes.children("/fluss/tabletservers/tables");
    assert_eq!((made.len(), assigned.len()), (8, 8), "a refusal leaves nothing behind");
    await_count(host, 128);
    let refusal = client.ask("create table=more kind=kv");
    assert!(refusal.starts_with(&format!("error {code} {NO_ROOM}")), "{refusal}");
    client.ok("create table=log buckets=2");
    client.ok(&format!("create table={} kind=kv buckets=99 if-absent=yes", made[0]));

    client.ok(&format!("drop table={}", made[0]));
    let failed = client.ask("create table=more kind=kv buckets=16 table.replication.factor=9");
    assert!(failed.contains("Replication factor"), "{failed}");
    client.ok("create table=more kind=kv buckets=16");
    client.ok("drop table=more");

    partitions_count(&fluss, &mut client, code);
    unasked_kv_creates_are_told_to_retry(&mut client, &mut fluss.coordinator.weir);
}

/// There is room for 16 buckets, before and after.
fn partitions_count(fluss: &Fluss, client: &mut Client, code: u32) {
    let host = &fluss.coordinator.weir;
    client.ok("create table=days kind=kv buckets=8 partitioned=yes");
    client.ok("create-partition table=days day=manual");
    let mut writer = fluss.client(Library::Java091);
    writer.ok("write name=w tables=days day=demanded rows=1");
    client.wait_for("partitions table=days", "demanded manual");
    let refusal = client.ask("create-partition table=days day=third");
    assert!(refusal.starts_with(&format!("error {code} {NO_ROOM}")), "{refusal}");
    writer.ok("write name=w tables=days day=refused rate=20");
    wait_until("its refusal", || writer.progress("w").first_failure.contains(NO_ROOM));
    drop(writer);
    assert_eq!(client.ask("partitions table=days"), "demanded manual");
    client.ok("drop-partition table=days day=manual");
    client.ok("create-partition table=days day=third");
    client.ok("drop table=days");

    client.ok(
        "create table=years kind=kv buckets=8 partitioned=yes table.auto-partition.enabled=true \
         table.auto-partition.time-unit=year table.auto-partition.num-precreate=3",
    );
    host.wait_for_status("the third partition's refusal", |status| {
        status["refusals"][0]["subject"].as_str().unwrap().starts_with("fluss.years.")
    });
    assert_eq!(client.ask("partitions table=years").split(' ').count(), 2);
    client.ok("drop table=years");
    await_count(host, 112);
}

fn unasked_kv_creates_are_told_to_retry(client: &mut Client, host: &mut Weir) {
    let assert_told_to_retry = |client: &mut Client| {
        let answer = client.ask("create table=unasked kind=kv");
        assert!(answer.starts_with("error 26 Weir cannot be asked"), "{answer}");
    };
    host.signal(Signal::STOP);
    assert_told_to_retry(client);
    host.signal(Signal::CONT);
    host.wait_for_status("a report", |it| it["agents"][0]["report_age_ms"].as_u64() < Some(1000));
    await_count(host, 112);

    host.kill();
    assert_told_to_retry(client);
    client.ok("create table=unasked_log");

    // A restart is waited out.
    host.restart();
    await_count(host, 112);
    host.stop();
    std::thread::scope(|scope| {
        scope.spawn(|| client.ok("create table=during_restart kind=kv"));
        host.restart();
    });
    await_count(host, 113);
    host.cli(["config", "set", "weir.agent.admission-fallback=allow"]).success();
    let page = host.path(PAGE);
    wait_until("the page to have the setting", || {
        let page = std::fs::read(&page).unwrap();
        page[64..].chunks(2176).any(|slot| slot[8..].starts_with(b".admission") && slot[0] == 0)
    });
    host.kill();
    client.wait_for("create table=unasked kind=kv", "ok");
}

/// With no reservation left over.
#[track_caller]
fn await_count(host: &Weir, count: u64) {
    host.wait_for_status(&format!("a count of {count} of 128"), |status| {
        let cluster = &status["cluster"];
        cluster["kv_leader_replica_capacity"] == 128
            && cluster["kv_leader_replica_count"] == count
            && cluster["reservations"] == 0
    });
}

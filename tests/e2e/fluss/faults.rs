//! The agent never causes the outage.

use std::fs;
use std::process::Command;

use rustix::process::Signal;

use super::{LOCK_MESSAGE, SHORT_BACKOFF};
use crate::support::fluss::{Artifacts, Client, Fluss, Library};
use crate::support::{Server, has_alert, other_version, run, wait_until};

#[test]
fn writes_go_on_or_follow_the_last_verdict_whatever_happens_to_weir_and_its_page() {
    let Some(mut fluss) = Fluss::new(&[Some(256 << 20)], SHORT_BACKOFF) else { return };
    fluss.tablets[0].jvm_flags.push("-Dweir.expiry-seconds=15".into());
    // Fluss 1.0 has a lock of its own, which would hide the agent's.
    fluss.tablets[0].configure("server.data-disk.check-interval: 1h");
    fluss.start_servers();
    let mut client = fluss.client(Library::Java091);
    let server = &mut fluss.tablets[0];

    // Weir is absent at the start.
    client.create("t kind=kv");
    client.ok("write name=w tables=t rate=200 bytes=10 client.writer.batch-timeout=1ms");
    client.wait_until_writing("w", 1);
    assert_eq!(server.logged("This server is not guarded").len(), 1);
    server.weir.restart();
    lock_and_unlock(server, &mut client);

    server.damage_the_page(|| client.wait_until_writing("w", 1));
    lock_and_unlock(server, &mut client);
    weir_is_upgraded(server, &mut client);
    weir_is_frozen_and_then_killed(server, &mut client);

    let rows = client.stop("w");
    assert_eq!(client.read_back("t", rows), 0);
    assert_eq!(server.errors(), [""; 0]);
    assert!(server.logged("weir.agent").len() < 40, "{:#?}", server.logged("weir.agent"));
}

/// The new host has other classes, and the lock holds all along.
fn weir_is_upgraded(server: &mut Server, client: &mut Client) {
    server.disk().fill_to(0.9);
    client.assert_paused(server, "w");
    let before = client.progress("w").acknowledged;
    server.weir.stop();
    server.configure("weir.write.classes: bulk");
    server.weir.restart();
    server.wait_for_agent("the new class", |agent| agent["classes"]["bulk"].is_object());
    server.await_refusals(1);
    assert_eq!(client.progress("w").acknowledged, before);
}

/// The disk is still locked.
fn weir_is_frozen_and_then_killed(server: &mut Server, client: &mut Client) {
    let before = client.progress("w").acknowledged;
    let silences = server.logged("Its last verdicts hold for up to 15 s").len();
    server.weir.signal(Signal::STOP);
    wait_until("the agent to notice", || server.logged("last verdicts hold").len() > silences);
    let retries = client.log().matches(LOCK_MESSAGE).count();
    wait_until("a held refusal", || client.log().matches(LOCK_MESSAGE).count() > retries);
    assert_eq!(client.progress("w").acknowledged, before);

    server.weir.kill();
    client.wait_until_writing("w", 1);
    assert_eq!(server.logged("This server is not guarded").len(), 2);
    server.disk().free();
    server.weir.restart();
    lock_and_unlock(server, client);
}

fn lock_and_unlock(server: &Server, client: &mut Client) {
    server.disk().fill_to(0.9);
    client.assert_paused(server, "w");
    server.disk().free();
    client.wait_until_writing("w", 1);
}

#[test]
fn an_unknown_version_an_unbound_hook_a_hook_that_throws_and_a_quiet_agent_are_alerts() {
    let config =
        format!("{SHORT_BACKOFF}weir.write.classes: bulk\nserver.data-disk.check-interval: 1h");
    let Some(mut fluss) = Fluss::new(&[Some(256 << 20)], &config) else { return };
    let renamed = ["putRecordsToKv", "getTablePath"];
    let overlay = other_version(&fluss.artifacts.server, &fluss.tablets[0].weir.path(""), &renamed);
    fluss.tablets[0].class_path.insert(0, overlay);
    fluss.tablets[0].weir.restart();
    fluss.start_servers();
    let mut client = fluss.client(Library::Java091);
    let server = &mut fluss.tablets[0];

    let agent = server.wait_for_agent("a report", |agent| agent["server_id"] == "0");
    let bound = ["log-write", "kv-write"].map(|hook| &agent["hooks"][hook]["bound"]);
    assert_eq!(agent["server_version"], "7.0");
    assert_eq!(agent["healthy"], false);
    assert_eq!(bound, [true, false]);
    let status = server.weir.status();
    assert!(has_alert(&status, "does not know version `7.0`"), "{status}");
    assert!(has_alert(&status, "could not bind its hook `kv-write`"), "{status}");
    assert_eq!(status["headroom"][0]["health"], "unknown");

    for kind in ["log", "kv"] {
        client.create(&format!("{kind} kind={kind}"));
        client.ok(&format!("write name={kind} tables={kind} rate=100 bytes=10"));
        client.wait_until_writing(kind, 1);
    }
    server.disk().fill_to(0.9);
    client.assert_paused(server, "log");
    client.wait_until_writing("kv", 1);

    // The hook now needs the table's name, and this server has no method of the name that it knows.
    server.weir.cli(["config", "set", "weir.write.class.bulk.tables=x.*"]).success();
    client.wait_until_writing("log", 1);
    server.weir.wait_for_alert("its hook `log-write` failed: java.lang.NoSuchMethodError");
    assert_eq!(server.logged("The hook `log-write` failed").len(), 1);
    let rows = client.stop("log");
    assert_eq!(client.read_back("log", rows), 0);

    server.kill();
    server.weir.wait_for_alert("has not reported for");
}

#[test]
fn in_any_other_program_the_agent_says_nothing_and_starts_nothing() {
    let Some(artifacts) = Artifacts::get() else { return };
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("Threads.java");
    let source = "class Threads { public static void main(String[] args) {
        Thread.getAllStackTraces().keySet().forEach(it -> System.out.println(it.getName())); } }";
    fs::write(&program, source).unwrap();
    let mut java = Command::new("java");
    java.arg(format!("-javaagent:{}", artifacts.agent.display())).arg("-Dweir.page=/nowhere");
    let ran = run(java.arg("-cp").arg(&artifacts.server).arg(program)).success().says("main");
    assert!(!ran.stdout.contains("weir") && ran.stderr.is_empty(), "{ran:?}");
}

//! The agent never causes the outage, and shows when it does not guard.

use std::fs;

use rustix::process::Signal;

use super::{QUICK_RETRIES, assert_intact, start_writing};
use crate::support::kafka::{Kafka, Role, newest};
use crate::support::{Server, other_version, wait_until};

#[test]
fn writes_go_on_or_follow_the_last_verdict_whatever_happens_to_weir_and_its_page() {
    let Some(mut kafka) = Kafka::new(&newest(), &[Role::Both], 64 << 20, "") else { return };
    kafka.servers[0].jvm_flags.push("-Dweir.expiry-seconds=12".into());
    kafka.format();
    kafka.start_servers();
    let mut java = kafka.java();
    let server = &mut kafka.servers[0];

    // Weir is absent at the start.
    java.ok("create topic=t");
    start_writing(&mut java, "t", &format!("rate=100 bytes=20 {QUICK_RETRIES}"));
    assert_eq!(server.logged("This server is not guarded").len(), 1);
    server.weir.restart();
    server.damage_the_page(|| java.wait_until_writing("t", 1));

    server.disk().fill_to(0.9);
    java.assert_paused(server, "t");
    let before = java.progress("t").acknowledged;
    server.weir.stop();
    server.weir.restart();
    server.await_refusals(1);
    let silences = server.logged("last verdicts hold").len();
    server.weir.signal(Signal::STOP);
    wait_until("the agent to notice", || server.logged("last verdicts hold").len() > silences);
    assert_eq!(java.progress("t").acknowledged, before);
    server.weir.kill();
    java.wait_until_writing("t", 1);
    assert_eq!(server.logged("This server is not guarded").len(), 2);

    server.disk().free();
    the_host_guards_another_folder(server);
    assert_intact(&mut java, "t");
    assert_eq!(server.errors(), [""; 0]);
}

/// As when the broker was started with `--override`.
fn the_host_guards_another_folder(server: &mut Server) {
    server.configure(&format!("log.dirs={}", server.disk().path().display()));
    server.weir.restart();
    server.weir.wait_for_alert("/logs`, which this host does not guard");
    // For a moment a forecast from the first samples may make it a warning.
    server.weir.wait_for_status("an unguarded disk", |it| it["headroom"][0]["health"] == "unknown");
}

#[test]
fn an_unknown_version_an_unbound_hook_a_hook_that_throws_and_a_quiet_agent_are_alerts() {
    let Some(mut kafka) = Kafka::new(&newest(), &[Role::Both], 64 << 20, "") else { return };
    kafka.format();
    let server = &mut kafka.servers[0];
    let folder = server.weir.path("other-version");
    fs::create_dir_all(folder.join("kafka")).unwrap();
    fs::write(folder.join("kafka/kafka-version.properties"), "version=7.0.0\n").unwrap();
    let stock = server.class_path[0].with_file_name(format!("kafka_2.13-{}.jar", newest()));
    let renamed = other_version(&stock, &folder, &["makeFollower", "onlinePartitionsIterator"]);
    server.class_path.splice(..0, [folder, renamed]);
    server.weir.restart();
    kafka.start_servers();
    let mut java = kafka.java();
    let server = &mut kafka.servers[0];

    server.weir.wait_for_alert("does not know version `7.0.0`");
    server.weir.wait_for_alert("could not bind its hook `leader-change`");
    server.weir.wait_for_alert("could not bind its hook `produce`");
    // The first report may be from before the broker's half of the server had started.
    server.weir.wait_for_status("an unguarded disk", |it| it["headroom"][0]["health"] == "unknown");

    server.disk().fill_to(0.9);
    java.ok("create topic=t");
    start_writing(&mut java, "t", "rate=100 bytes=20");
    server.wait_for_agent("the faults", |agent| agent["hooks"]["produce"]["faults"] != 0);
    assert_intact(&mut java, "t");
    assert_eq!(server.logged("The hook `produce` failed").len(), 1);
    assert_eq!(server.errors(), [""; 0]);

    server.kill();
    server.weir.wait_for_alert("has not reported for");
}

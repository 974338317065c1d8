//! Writers fill the disk.

use super::{LOCK_MESSAGE, SHORT_BACKOFF, has_own_guards};
use crate::guests::Guest;
use crate::support::fluss::{Fluss, Library};
use crate::support::{count, wait_until};

#[test]
fn every_client_pauses_at_the_limit_and_goes_on_when_a_table_is_dropped() {
    let Some(mut fluss) = Fluss::new(&[Some(512 << 20)], SHORT_BACKOFF) else { return };
    fluss.start();
    let server = &fluss.tablets[0];
    let mut admin = fluss.client(Library::Java091);
    admin.create("old");
    admin.ok("write name=old tables=old bytes=100000 rows=1200");
    admin.create("keys kind=kv");
    admin.wait_for("lookup table=keys id=1 insert=yes", "found");
    wait_until("the old table", || admin.progress("old").acknowledged == 1200);
    admin.stop("old");
    server.disk().fill_to(0.8);

    let mut clients = [Library::Java091, Library::Java100, Library::Pyfluss].map(|library| {
        admin.create(&format!("log{library:?} buckets=2"));
        admin.create(&format!("kv{library:?} kind=kv"));
        fluss.client(library)
    });
    for client in &mut clients {
        let library = client.library;
        client.ok(&format!("write name=w tables=log{library:?},kv{library:?} rate=500"));
    }
    server.weir.wait_for_status("the lock", |status| status["disk"]["locked"] == true);
    for client in &mut clients {
        client.assert_paused(server, "w");
        // pyfluss keeps no log.
        assert!(client.library == Library::Pyfluss || client.log().contains(LOCK_MESSAGE));
    }
    let usage = server.disk().usage();
    assert!((0.85..0.87).contains(&usage), "{usage}");
    assert_eq!(server.weir.status()["disk"]["advisory"], false);

    assert_eq!(admin.ask("lookup table=keys id=2 insert=yes"), "waiting");
    wait_until("the lookup's refusal", || admin.log().contains(LOCK_MESSAGE));
    admin.wait_for("lookup table=keys id=2", "absent");
    admin.wait_for("lookup table=keys id=1", "found");
    assert_eq!(admin.read_back("old", 1200), 0);

    admin.ok("drop table=old");
    admin.wait_for("lookup table=keys id=2 insert=yes", "found");
    server.disk().free();
    for client in &mut clients {
        client.wait_until_writing("w", 2);
        let (rows, library) = (client.stop("w"), client.library);
        assert_eq!(admin.read_back(&format!("log{library:?}"), rows), 0);
        assert_eq!(admin.read_back(&format!("kv{library:?}"), rows), 0);
    }

    let agent = server.next_report();
    assert!(count(&agent, "client", "passed_bytes") > 120_000_000, "{agent}");
    assert!(count(&agent, "client", "refused_bytes") > 0, "{agent}");
    assert_eq!(server.errors(), [""; 0]);
    assert_eq!(server.logged("`client` writes are").len(), 2, "one line for each change");
    assert_eq!(agent["hooks"]["own-disk-lock"]["bound"] == true, has_own_guards(&agent));
}

#[test]
#[ignore = "it needs Fluss 1.0's server, which Maven Central lacks: run `tests/run fluss JAR`"]
fn weirs_verdict_stands_in_for_the_servers_own_lock_while_weir_is_live() {
    let config = "server.data-disk.check-interval: 100ms";
    let Some(mut fluss) = Fluss::new(&[Some(256 << 20)], config) else { return };
    fluss.tablets[0].weir.write_policy("write.wasm", &Guest::allowing().build());
    fluss.start();
    let mut client = fluss.client(Library::Java091);
    let server = &mut fluss.tablets[0];
    assert!(has_own_guards(&server.next_report()), "this test needs Fluss 1.0 or later");

    server.disk().fill_to(0.87);
    wait_until("Fluss's own lock", || !server.logged("disk usage reached").is_empty());
    client.create("t kind=kv");
    client.ok("write name=w tables=t rate=100");
    client.wait_until_writing("w", 1);

    server.weir.kill();
    wait_until("Fluss's own refusal", || client.progress("w").first_failure.contains(LOCK_MESSAGE));
}

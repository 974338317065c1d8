//! What the other servers do about one whose disk is locked.

use super::SHORT_BACKOFF;
use crate::support::fluss::{Client, Fluss, Library};
use crate::support::wait_until;

const FULL: usize = 1;

#[test]
fn a_locked_server_is_spared_its_leaders_writes_and_new_kv_leaderships() {
    let config = format!(
        "{SHORT_BACKOFF}coordinator.offline-leader.retry-delay: 3s\n\
         weir.zookeeper.session-timeout: 10s"
    );
    let Some(mut fluss) = Fluss::new(&[None, Some(512 << 20), None], &config) else { return };
    fluss.start();
    let mut client = fluss.client(Library::Java091);
    leaders_hold_back_only_what_it_follows(&mut fluss, &mut client);
    it_is_skipped_in_kv_elections(&mut fluss, &mut client);
}

fn leaders_hold_back_only_what_it_follows(fluss: &mut Fluss, client: &mut Client) {
    let followed = client.create_on("followed", &[0, 1]);
    let elsewhere = client.create_on("elsewhere", &[0, 2]);
    client.create("spread buckets=12 table.replication.factor=2");
    let (leader, follower) = (&fluss.tablets[0], &fluss.tablets[FULL]);
    follower.disk().fill_to(0.83);
    client.ok(&format!("write name=followed tables={followed} rate=2000"));
    client.ok(&format!("write name=elsewhere tables={elsewhere} rate=100"));

    leader.weir.wait_for_status("the lock", |status| status["page"]["locked_peers"][0] == "1");
    client.assert_paused(leader, "followed");
    assert!(follower.disk().usage() < 0.87, "{}", follower.disk().usage());
    assert!(client.log().contains("because server 1 stores a replica of it"));
    client.wait_until_writing("elsewhere", 1);
    // Its requests have batches that pass beside batches that are refused.
    client.ok("write name=spread tables=spread rate=200 bytes=10");
    wait_until("some buckets to be written", || client.progress("spread").acknowledged > 0);

    fluss.tablets[FULL].weir.kill();
    client.wait_until_writing("followed", 1);
    let rows = client.stop("followed");
    assert_eq!(client.read_back(&followed, rows), 0);

    fluss.tablets[FULL].disk().free();
    fluss.tablets[FULL].weir.restart();
    for (writer, table) in [("elsewhere", elsewhere.as_str()), ("spread", "spread")] {
        let rows = client.stop(writer);
        assert_eq!(client.read_back(table, rows), 0);
    }
    assert_eq!(fluss.tablets[0].logged("Error append"), [""; 0]);
}

fn it_is_skipped_in_kv_elections(fluss: &mut Fluss, client: &mut Client) {
    let mut tables = 0;
    let mut create = |fluss: &Fluss, kind: &str, replicas: u32| {
        tables += 1;
        let table = format!("{kind}{tables}");
        let shape = format!("kind={kind} buckets=6 table.replication.factor={replicas}");
        client.create(&format!("{table} {shape}"));
        (leaders(fluss, &table), table)
    };
    let await_locked = |fluss: &Fluss, servers: u64| {
        let host = &fluss.coordinator.weir;
        host.wait_for_status("the view", |status| status["cluster"]["servers_locked"] == servers);
    };
    let (_, earlier) = create(fluss, "kv", 3);
    fluss.tablets[FULL].disk().fill_to(0.86);
    await_locked(fluss, 1);
    assert!(create(fluss, "log", 3).0.contains(&FULL));
    let (led_by, replicated) = create(fluss, "kv", 3);
    assert!(!led_by.contains(&FULL), "{led_by:?}");
    // With no other replica it leads all the same.
    let (led_by, alone) = create(fluss, "kv", 1);
    assert!(led_by.contains(&FULL), "{led_by:?}");

    // For some buckets of server 0, the locked server is the next choice, or the standby.
    let kept = |leader| if leader == FULL { FULL } else { 2 };
    let expected: Vec<_> = leaders(fluss, &earlier).into_iter().map(kept).collect();
    fluss.tablets[0].stop();
    assert_eq!([&replicated, &earlier].map(|table| leaders(fluss, table)), [vec![2; 6], expected]);
    let epochs =
        fluss.znodes.elections(&earlier).into_iter().map(|it| it["leader_epoch"].as_u64().unwrap());
    assert_eq!(epochs.max(), Some(1), "a bucket took two elections");

    fluss.tablets[FULL].disk().free();
    await_locked(fluss, 0);
    wait_until("it to be offered again", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        create(fluss, "kv", 2).0.contains(&FULL)
    });
    wait_until("its own buckets to have their leader", || leaders(fluss, &alone).contains(&FULL));
}

/// Of the buckets that have one.
fn leaders(fluss: &Fluss, table: &str) -> Vec<usize> {
    let elections = fluss.znodes.elections(table);
    elections.iter().filter_map(|it| usize::try_from(it["leader"].as_i64()?).ok()).collect()
}

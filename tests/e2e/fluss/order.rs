//! Nothing is lost, however a lock falls between the batches in flight.

use crate::soak::rounds;
use crate::support::fluss::{Fluss, Library};
use crate::support::{Disk, count, wait_until};

#[test]
fn after_many_locks_every_record_is_there_once_and_in_the_promised_order() {
    let Some(mut fluss) = Fluss::new(&[None], "") else { return };
    // The host guards a small disk that fills at once, and the data goes elsewhere.
    let Some(disk) = Disk::new(1 << 20) else { return };
    fluss.tablets[0].adjust_host(|host| host.on(&disk).set(INTERVAL, "5ms").set(LIMIT, "0.85"));
    fluss.start();
    let server = &fluss.tablets[0];

    let mut admin = fluss.client(Library::Java091);
    let mut clients =
        [Library::Java091, Library::Java100, Library::Pyfluss].map(|it| fluss.client(it));
    // pyfluss can swap two requests, which even a stock server logs as an error. The agent keeps a
    // writer in order only for a while after a refusal, so each one starts in a lock.
    disk.fill_to(0.9);
    wait_until("the first lock", || server.log().contains(LOCKED));
    for client in clients.iter_mut().rev() {
        // Python awaits each row's acknowledgement by itself, and falls behind on a busy machine.
        let rate = if matches!(client.library, Library::Pyfluss) { 40 } else { 100 };
        for idempotent in [true, false] {
            let name = format!("{:?}_{idempotent}", client.library);
            admin.create(&format!("log{name} buckets=2"));
            admin.create(&format!("kv{name} kind=kv buckets=2"));
            client.ok(&format!(
                "write name={idempotent} tables=log{name},kv{name} bytes=10 rate={rate} \
                 client.writer.enable-idempotence={idempotent} client.writer.batch-timeout=1ms \
                 client.writer.batch-size=128kb writer.enable-idempotence={idempotent} \
                 writer.batch-timeout-ms=1"
            ));
            server.wait_for_agent("a refusal", |it| count(it, "client", "refused_writes") > 0);
        }
    }

    let rounds = rounds(250, 1000);
    server.lock_repeatedly(&disk, rounds);

    let mut written = Vec::new();
    for client in clients.iter_mut().rev() {
        for idempotent in [true, false] {
            written.push((client.library, idempotent, client.stop(&idempotent.to_string())));
        }
    }
    for (library, idempotent, rows) in written {
        for table in ["log", "kv"].map(|kind| format!("{kind}{library:?}_{idempotent}")) {
            let reordered = admin.read_back(&table, rows);
            assert!(reordered == 0 || !idempotent, "{table} has {reordered} out of order");
        }
    }
    let agent = server.next_report();
    let locks = server.logged(LOCKED).len() as u64;
    let refused = count(&agent, "client", "refused_writes");
    println!("the agent saw {locks} locks, and refused {refused} batches");
    assert!((rounds / 2..=rounds).contains(&locks) && refused > rounds);
    assert!(clients[0].log().contains("Weir refused an earlier batch"), "no batch came early");
    assert_eq!(server.errors(), [""; 0]);
}

const LOCKED: &str = "`client` writes are refused";
const INTERVAL: &str = "server.data-disk.check-interval";
const LIMIT: &str = "server.data-disk.write-limit-ratio";

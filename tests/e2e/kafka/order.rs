//! Nothing is lost, however a lock falls between the batches in flight.

use super::{QUICK_RETRIES, assert_intact, assert_topic_has, start_writing};
use crate::soak::rounds;
use crate::support::kafka::{Kafka, Role};
use crate::support::{Disk, Server, Writers, count, wait_until};

on_each_version!(after_many_locks_every_record_is_there_once_and_in_order);

fn after_many_locks_every_record_is_there_once_and_in_order(version: &str) {
    // By default Kafka itself refuses a transaction's first batch when the last transaction takes
    // over 100 ms to end, and then logs an error for each batch behind it.
    let config = "server.data-disk.check-interval=5ms\n\
                  add.partitions.to.txn.retry.backoff.max.ms=20000";
    let Some(mut kafka) = Kafka::new(version, &[Role::Both], 64 << 20, config) else { return };
    // The host guards a small disk that fills at once, and the data goes elsewhere.
    let disk = kafka.servers[0].disk().another(1 << 20);
    kafka.servers[0].adjust_host(|host| host.on(&disk));
    kafka.start();
    let server = &kafka.servers[0];
    let (mut java, mut librdkafka) = (kafka.java(), kafka.librdkafka());

    // A partition takes any sequence from a producer that it does not know yet, so it is a new
    // producer's first batch that can be lost. Each row is a batch, and several are in flight.
    let eager = format!("bytes=20 batch.size=1 linger.ms=0 {QUICK_RETRIES}");
    let loads = [
        ("steady", "rate=200 bytes=20 linger.ms=5".to_owned()),
        ("idempotent", format!("producers=2 lifetime=8 rate=1000 {eager}")),
        ("transactional", format!("lifetime=12 transaction=6 rate=500 {eager}")),
    ];
    for (topic, options) in &loads {
        java.ok(&format!("create topic={topic} partitions=2"));
        start_writing(&mut java, topic, options);
    }
    java.ok("create topic=librdkafka partitions=2");
    let options = "rate=100 bytes=20 enable.idempotence=true linger.ms=0";
    start_writing(&mut librdkafka, "librdkafka", &format!("{options} {QUICK_RETRIES}"));

    let locks = rounds(250, 1000);
    server.lock_repeatedly(&disk, locks);

    loads.iter().for_each(|(topic, _)| assert_intact(&mut java, topic));
    assert_topic_has(&mut java, "librdkafka", librdkafka.stop("librdkafka"));
    let seen = server.logged("`client` writes are refused").len() as u64;
    let refused = count(&server.next_report(), "client", "refused_writes");
    let producers = java.log().matches("ProducerConfig values").count();
    let early = java.log().matches("Weir refused an earlier batch").count();
    println!(
        "{seen} locks, {producers} producers, {refused} refused batches, {early} of them early"
    );
    assert!((locks / 2..=locks).contains(&seen) && refused > locks && early > 0);

    a_lock_outlasts_the_delivery_timeout(server, &disk, &mut java);
    assert_eq!(server.errors(), [""; 0]);
}

/// The producer gives up on what was refused, takes a new epoch, and starts its sequences again.
fn a_lock_outlasts_the_delivery_timeout(server: &Server, disk: &Disk, java: &mut Writers) {
    java.ok("create topic=impatient");
    let options =
        "client.id=impatient rate=20 bytes=20 request.timeout.ms=4000 delivery.timeout.ms=4100";
    start_writing(java, "impatient", options);
    disk.fill_to(0.9);
    let is_new_epoch = |line: &str| line.contains("=impatient]") && line.ends_with("with epoch 1");
    wait_until("a new epoch", || java.log().lines().any(is_new_epoch));
    server.await_refusals(1);
    let before = java.progress("impatient");
    assert!(before.first_failure.starts_with("TimeoutException"), "{before:?}");
    disk.free();
    wait_until("the producer", || java.progress("impatient").acknowledged > before.acknowledged);
    java.ask("stop name=impatient");
    let end = java.progress("impatient");
    // A send that expires on its way, just as the lock ends, fails and is written all the same.
    let answer = java.ask(&format!("read topic=impatient rows={}", end.acknowledged + end.failed));
    let missing = answer.strip_suffix(" 0 0").and_then(|it| it.parse::<u64>().ok());
    assert!(missing.is_some_and(|it| it <= end.failed), "{answer} after {end:?}");
}

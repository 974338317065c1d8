//! Producers fill a disk.

use serde_json::Value;

use super::{LOCK_MESSAGE, QUICK_RETRIES, assert_intact, assert_topic_has, start_writing};
use crate::support::kafka::{Kafka, Role, log_dir, place};
use crate::support::{Disk, Server, Writers, count, has_alert, wait_until};

on_each_version!(producers_pause_where_a_disk_is_full_and_all_else_goes_on);

fn producers_pause_where_a_disk_is_full_and_all_else_goes_on(version: &str) {
    let config = "weir.agent.delivery-timeout=4s\nweir.write.exempt-topics=*-changelog";
    let Some(mut kafka) = Kafka::new(version, &[Role::Both], 256 << 20, config) else { return };
    let [second, metadata] = [(); 2].map(|()| kafka.servers[0].disk().another(64 << 20));
    kafka.servers[0].configure(&format!(
        "log.dirs={}/, {}\nmetadata.log.dir={}",
        log_dir(kafka.servers[0].disk()).display(),
        log_dir(&second).display(),
        log_dir(&metadata).display()
    ));
    kafka.start();
    let server = &kafka.servers[0];
    let (mut java, mut librdkafka) = (kafka.java(), kafka.librdkafka());
    let topics = ["old", "expiring", "java", "librdkafka", "app-changelog", "careless"];
    for topic in topics.iter().chain(&["bystander"]) {
        java.ok(&format!("create topic={topic}"));
    }
    java.ok("begin topic=app-changelog");
    assert_eq!(java.ask("commit-offset topic=old offset=1"), "1");
    for topic in topics.iter().chain(&["__consumer_offsets", "__transaction_state"]) {
        place(topic, server.disk(), &mut java);
    }
    place("bystander", &second, &mut java);
    for topic in ["old", "expiring"] {
        java.ok(&format!("write name={topic} topic={topic} bytes=100000 rows=200"));
        wait_until("an old topic", || java.progress(topic).acknowledged == 200);
    }
    server.disk().fill_to(0.84);

    start_writing(&mut java, "bystander", "rate=50 bytes=20");
    start_writing(&mut librdkafka, "librdkafka", "rate=100 enable.idempotence=true");
    java.ok("write name=java topic=java producers=3 rate=1500");
    server.weir.wait_for_status("the lock", |status| status["disk"]["locked"] == true);
    java.assert_paused(server, "java");
    librdkafka.assert_paused(server, "librdkafka");
    let usage = server.disk().usage();
    assert!((0.85..0.86).contains(&usage), "{usage}");
    let reason = format!("NOT_ENOUGH_REPLICAS. Error Message: Broker 0 {LOCK_MESSAGE}");
    assert!(java.log().contains(&reason));
    server.weir.wait_for_alert("Their sends fail after `delivery.timeout.ms`");

    all_else_goes_on(server, &mut java);
    what_has_no_acks_is_counted(server, &mut java);
    an_operator_frees_space(server, &mut java);
    java.wait_until_writing("java", 1);
    librdkafka.wait_until_writing("librdkafka", 1);
    assert_intact(&mut java, "java");
    assert_topic_has(&mut java, "librdkafka", librdkafka.stop("librdkafka"));
    server.weir.wait_for_status("calm", |status| status["alerts"] == Value::Array(Vec::new()));

    a_full_metadata_volume_is_critical(server, &metadata, &mut java);
    assert_intact(&mut java, "bystander");
    assert!(!java.log().contains("topic-partition bystander-0"), "the bystander was refused");
    // Stock 3.9 can log an error there when a partition is moved, as they were at the start.
    let mut errors = server.errors();
    errors.retain(|error| !error.contains("AssignmentsManager"));
    assert_eq!(errors, [""; 0]);
    assert_eq!(server.logged("`client` writes are").len(), 2, "one line for each change");
}

fn all_else_goes_on(server: &Server, java: &mut Writers) {
    java.wait_until_writing("bystander", 1);
    assert_topic_has(java, "old", 200);
    assert_eq!(java.ask("commit-offset topic=old offset=7"), "7");
    java.ok("end");
    assert_topic_has(java, "app-changelog", 1);
    start_writing(java, "app-changelog", "rate=50 bytes=20");
    java.stop("app-changelog");
    assert!(count(&server.next_report(), "(exempt)", "passed_writes") > 1);

    let status = server.weir.status();
    let actions: Vec<_> =
        status["headroom"].as_array().unwrap().iter().map(|it| &it["action"]).take(2).collect();
    assert!(actions[0].as_str().unwrap().starts_with("refusing client writes; locked until 80%"));
    assert_eq!(actions[1], "allowing writes");
    assert!(status["disk"]["advisory"] == false && !has_alert(&status, "metadata"), "{status}");
}

fn what_has_no_acks_is_counted(server: &Server, java: &mut Writers) {
    java.ok("write name=careless topic=careless acks=0 rows=25 one-by-one=yes");
    server.wait_for_agent("the count", |agent| count(agent, "client", "dropped_writes") == 25);
    assert_eq!(java.stop("careless"), 25);
    assert_topic_has(java, "careless", 0);
    server.weir.cli(["status"]).success().says("of which 25 had acks=0 and are lost");
    let series =
        r#"weir_agent_dropped_writes_total{agent="kafka broker+controller 0",class="client"}"#;
    assert_eq!(server.weir.metric(series), Some(25.0));
}

fn an_operator_frees_space(server: &Server, java: &mut Writers) {
    server.disk().fill_to(0.93);
    java.ok("configure topic=expiring key=retention.ms value=1");
    wait_until("retention", || server.disk().usage() < 0.86);
    java.assert_paused(server, "java");
    java.ok("delete topic=old");
    server.weir.wait_for_status("the unlock", |status| status["disk"]["locked"] == false);
    server.disk().free();
}

fn a_full_metadata_volume_is_critical(server: &Server, metadata: &Disk, java: &mut Writers) {
    metadata.fill_to(0.9);
    server.weir.wait_for_alert("critical: the volume of the KRaft metadata log");
    let status = server.weir.status();
    let is_metadata = |item: &&Value| item["kind"] == "metadata-log";
    let volume = status["headroom"].as_array().unwrap().iter().find(is_metadata).unwrap();
    assert!(volume["health"] == "critical" && status["disk"]["locked"] == false, "{status}");
    start_writing(java, "java", &format!("rate=50 {QUICK_RETRIES}"));
}

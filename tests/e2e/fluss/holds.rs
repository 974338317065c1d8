//! How long replies are held: by the `backoff` policy, by a throttle, and for which class.

use std::time::Instant;

use crate::guests::Guest;
use crate::support::fluss::{Client, Fluss, Library};
use crate::support::zookeeper::Port;
use crate::support::{Server, count, wait_until};

#[test]
fn policies_decide_how_stock_clients_retry_how_fast_they_write_and_who_is_shed() {
    let config = "weir.write.classes: bulk\nclient.writer.disk-write-locked.backoff-max: 1h";
    let Some(mut fluss) = Fluss::new(&[None], config) else { return };
    let logins = [(); 2].map(|()| Port::claim());
    for (server, login) in fluss.servers().zip(&logins) {
        let (plain, login) = (server.port.address(), login.address());
        server.configure(&format!("bind.listeners: FLUSS://{plain},LOGIN://{login}\n{SASL}"));
    }
    fluss.start();
    let server = &fluss.tablets[0];
    let mut client = fluss.client(Library::Java091);
    client.create("orders");
    client.create("logs_a");

    backoff_follows_the_policy(server, &mut client);
    a_client_dies_while_its_replies_are_held(server, fluss.client(Library::Java091));
    a_throttle_bounds_what_is_written(server, &mut client);
    let as_etl = format!("bootstrap={} {ETL_LOGIN}", logins[1].address());
    one_class_is_shed(server, &mut client, "tables=*.logs_*", "tables=logs_a");
    one_class_is_shed(server, &mut client, "principals=et*", &format!("tables=orders {as_etl}"));
    assert_eq!(server.errors(), [""; 0]);
}

/// Each wait for refusals would fail under the delay that came before it.
fn backoff_follows_the_policy(server: &Server, client: &mut Client) {
    server.weir.serve("backoff", &Guest::delaying(5).build());
    server.weir.serve("write", &Guest::rejecting("closed", 6).build());
    client.ok("write name=w tables=orders rate=20 client.request-timeout=2h");
    server.await_refusals(100);

    server.weir.serve("backoff", &Guest::delaying(3_600_000).build());
    let refused = || count(&server.next_report(), "client", "refused_writes");
    wait_until("the retries to stop", || refused() == refused());
    assert!(server.next_report()["held_replies"].as_u64() > Some(0));

    client.ok("write name=impatient tables=orders rows=1 client.request-timeout=200ms");
    server.await_refusals(10);
    server.weir.serve("write", &Guest::allowing().build());
    client.wait_until_writing("w", 1);
    client.stop("impatient");

    server.weir.cli(["config", "set", "--local", "weir.agent.max-held-replies=0"]).success();
    server.next_report();
    server.weir.serve("write", &Guest::rejecting("closed", 6).build());
    let agent = server.await_refusals(100);
    assert!(agent["held_replies"] == 0 && agent["unheld_replies"].as_u64() > Some(0), "{agent}");
    server.weir.cli(["config", "unset", "--local", "weir.agent.max-held-replies"]).success();
    server.weir.serve("write", &Guest::allowing().build());
    client.stop("w");
}

/// It dies with replies unread, so its connection is reset and not closed.
fn a_client_dies_while_its_replies_are_held(server: &Server, mut client: Client) {
    server.weir.serve("write", &Guest::rejecting("closed", 6).build());
    client.ok("write name=w tables=orders rate=20 client.request-timeout=8s \
         client.writer.enable-idempotence=false client.writer.batch-timeout=1ms");
    wait_until("the first reply", || client.log().contains("closed"));
    client.freeze();
    server.next_report();
    drop(client);
    server.weir.serve("write", &Guest::allowing().build());
    server.wait_for_agent("the last reply", |agent| agent["held_replies"] == 0);
    assert_eq!(server.logged("Failed to release"), [""; 0], "a buffer was freed twice");
}

/// The benchmark measures how near the rate it comes.
fn a_throttle_bounds_what_is_written(server: &Server, client: &mut Client) {
    const RATE: u64 = 1_000_000;
    const BATCH: u64 = 262_144;
    client.create("paced buckets=2");
    server.weir.serve("write", &Guest::throttling(RATE).build());
    let passed = |agent: &serde_json::Value| count(agent, "client", "passed_bytes");
    let before = passed(&server.next_report());
    let started = Instant::now();
    client.ok(&format!("write name=w tables=paced rows=50000 client.writer.batch-size={BATCH}b"));
    let agent = server.wait_for_agent("writes", |agent| passed(agent) > before + 5 * RATE);
    let allowed = (started.elapsed().as_secs_f64() + 1.1) * RATE as f64 + BATCH as f64;
    assert!((passed(&agent) - before) as f64 <= allowed, "{agent} from {before}: over {allowed}");

    server.weir.serve("write", &Guest::allowing().build());
    let rows = client.stop("w");
    assert_eq!(client.read_back("paced", rows), 0);
}

fn one_class_is_shed(server: &Server, client: &mut Client, pattern: &str, bulk_writer: &str) {
    server.weir.serve("write", &Guest::rejecting_bulk().build());
    let setting = format!("weir.write.class.bulk.{pattern}");
    server.weir.cli(["config", "set", &setting]).success();
    server.next_report();
    let before = server.next_report();

    client.ok(&format!("write name=bulk rate=20 {bulk_writer}"));
    client.ok("write name=other tables=orders rate=20");
    let refused = |agent: &serde_json::Value, class| count(agent, class, "refused_writes");
    let agent = server.wait_for_agent("it", |it| refused(it, "bulk") > refused(&before, "bulk"));
    client.wait_until_writing("other", 1);
    assert_eq!(client.progress("bulk").acknowledged, 0);
    assert_eq!(refused(&agent, "client"), refused(&before, "client"));

    server.weir.serve("write", &Guest::allowing().build());
    client.wait_until_writing("bulk", 1);
    client.stop("bulk");
    client.stop("other");
}

const SASL: &str = "\
security.protocol.map: FLUSS:PLAINTEXT,LOGIN:SASL
security.sasl.enabled.mechanisms: PLAIN
security.sasl.plain.jaas.config: org.apache.fluss.security.auth.sasl.plain.PlainLoginModule \
required user_etl=\"sesame\";";

const ETL_LOGIN: &str = "client.security.protocol=sasl client.security.sasl.mechanism=PLAIN \
client.security.sasl.username=etl client.security.sasl.password=sesame";

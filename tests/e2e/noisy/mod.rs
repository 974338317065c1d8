//! The Go example on stock servers: it slows the table that writes most, and nobody else. The
//! benchmark measures what the others keep.

use std::sync::OnceLock;
use std::time::Instant;

use serde_json::Value;

use crate::support::fluss::{Fluss, Library};
use crate::support::kafka::{Kafka, Role, newest};
use crate::support::{Language, Server, Writers, run, wait_until, weir_command};

const SLOW_RATE: u64 = 100_000;

fn example() -> Option<&'static [u8]> {
    static MODULE: OnceLock<Option<Vec<u8>>> = OnceLock::new();
    let build = || {
        let project = Language::Go.example("write-noisy-go")?;
        let module = project.build();
        project.check_types()?.success();
        let cases = project.dir().join("cases.json");
        run(weir_command().args(["policy", "test"]).arg(project.module()).arg(cases)).success();
        Some(module)
    };
    MODULE.get_or_init(build).as_deref()
}

/// Each writer's table and verdict, the highest demand first.
fn writers(status: &Value) -> Vec<String> {
    let writers = status["disk"]["writers"].as_array().unwrap().iter();
    let short = |it: &Value| it.as_str().unwrap().rsplit('.').next().unwrap().to_owned();
    writers
        .map(|writer| format!("{} {}", short(&writer["name"]), short(&writer["verdict"])))
        .collect()
}

/// `write` gives the options that make a writer write to a table. Returns the rows of each.
fn only_the_heaviest_is_slowed(
    server: &Server,
    client: &mut Writers,
    module: &[u8],
    write: fn(&str) -> String,
) -> [u64; 2] {
    let weir = &server.weir;
    weir.cli(["config", "set", "--local", &format!("weir.policy.write.slow-rate={SLOW_RATE}")])
        .success();
    weir.serve("write", module);
    // The quiet one writes more than the noisy one is slowed to.
    client.ok(&format!("write name=noisy rate=1500 {}", write("noisy")));
    client.ok(&format!("write name=quiet rate=300 {}", write("quiet")));
    weir.wait_for_status("both writers, and their rate", |status| {
        writers(status) == ["noisy allow", "quiet allow"]
            && status["disk"]["writers"][1]["demand"].as_f64() > Some(2.0 * SLOW_RATE as f64)
            && status["facts"]["class.client.bytes-per-second"]["value"].as_f64() > Some(1e6)
    });

    server.disk().fill_to(0.72);
    weir.wait_for_status("the throttle", |status| writers(status)[0] == "noisy throttle");
    server.next_report();
    let (started, before) = (Instant::now(), client.progress("noisy").acknowledged);
    wait_until("the noisy one to write less than the quiet one", || {
        let status = weir.status();
        assert_eq!(writers(&status), ["noisy throttle", "quiet allow"]);
        let rate =
            |position: usize| status["disk"]["writers"][position]["bytes_per_second"].as_f64();
        rate(0) < rate(1)
    });
    client.wait_until_writing("quiet", 1);
    let written = (client.progress("noisy").acknowledged - before) * 1000;
    assert!(
        (written as f64) < SLOW_RATE as f64 * started.elapsed().as_secs_f64() + 3e6,
        "{written}"
    );
    weir.cli(["status"]).says("Heaviest writers").says("paced to 97.7 KiB/s");
    assert_eq!(weir.verdict("client")["verdict"], "allow");

    server.disk().fill_to(0.3);
    weir.wait_for_status("its release", |status| writers(status)[0] == "noisy allow");
    let rows = ["noisy", "quiet"].map(|writer| client.stop(writer));
    weir.cli(["policy", "replay", "policies/write.wasm"]).success().says("0 of ");
    assert_eq!(weir.status()["policies"]["write"]["faults"]["count"], 0);
    assert_eq!(server.errors(), [""; 0]);
    rows
}

#[test]
fn on_kafka_only_the_heaviest_topic_is_slowed_and_nothing_is_lost() {
    let Some(module) = example() else { return };
    let Some(mut kafka) = Kafka::new(&newest(), &[Role::Both], 1 << 30, "") else { return };
    kafka.start();
    let mut java = kafka.java();
    java.ok("create topic=noisy");
    java.ok("create topic=quiet");
    let rows = only_the_heaviest_is_slowed(&kafka.servers[0], &mut java, module, |topic| {
        format!("topic={topic} bytes=1000")
    });
    for (topic, rows) in ["noisy", "quiet"].into_iter().zip(rows) {
        java.wait_for(&format!("read topic={topic} rows={rows}"), "0 0 0");
    }
}

#[test]
fn on_fluss_only_the_heaviest_table_is_slowed_and_nothing_is_lost() {
    let Some(module) = example() else { return };
    let Some(mut fluss) = Fluss::new(&[Some(1 << 30)], "") else { return };
    fluss.start();
    let mut client = fluss.client(Library::Java091);
    client.create("noisy");
    client.create("quiet");
    let rows = only_the_heaviest_is_slowed(&fluss.tablets[0], &mut client, module, |table| {
        format!("tables={table}")
    });
    for (table, rows) in ["noisy", "quiet"].into_iter().zip(rows) {
        assert_eq!(client.read_back(table, rows), 0);
    }
}

//! How near a throttle's rate producers keep, and how soon it lets them go.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::cluster;
use crate::guests::Guest;
use crate::measure::Report;
use crate::servers::{DISK, time_until};
use crate::support::kafka::Role;
use crate::support::{TIMEOUT, wait_until};

/// The name, whether it is librdkafka, the throttle's rate and the writer.
const LOADS: [(&str, bool, u64, &str); 5] = [
    ("4 producers", false, 500_000, "producers=4 buffer.memory=4000000"),
    ("100 producers", false, 4_000_000, "producers=100 buffer.memory=500000"),
    (
        "20 producers, batches of 1 MB",
        false,
        4_000_000,
        "producers=20 bytes=100000 batch.size=1000000 buffer.memory=8000000",
    ),
    ("acks=0", false, 4_000_000, "acks=0"),
    ("librdkafka", true, 4_000_000, "rate=80 bytes=100000"),
];

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let mut kafka = cluster(&[Role::Both], true)?;
    kafka.start();
    let server = &kafka.servers[0];
    let written = || server.disk().usage() * DISK as f64;
    let mut admin = kafka.java();
    for (name, is_librdkafka, rate, writer) in LOADS {
        let mut client = if is_librdkafka { kafka.librdkafka() } else { kafka.java() };
        server.weir.serve("write", &Guest::throttling(rate).build());
        admin.ok("create topic=t");
        client.ok(&format!("write name=w topic=t {writer}"));
        sleep(Duration::from_secs(4));
        let (started, before) = (Instant::now(), written());
        sleep(Duration::from_secs(20));
        let measured = (written() - before) / started.elapsed().as_secs_f64();
        let error = (measured / rate as f64 - 1.0).abs();
        report.at_most(&format!("{name}, share that it is off the rate"), error, 0.1);

        // It has let go once it has written what the throttle would have taken 5 s for.
        let before = written();
        server.weir.serve("write", &Guest::allowing().build());
        let is_free = || written() - before > 5.0 * rate as f64;
        let free = time_until(TIMEOUT, is_free).context("it did not let go")?;
        report.at_most(&format!("{name}, seconds to let go"), free.as_secs_f64(), 2.0);
        drop(client);
        admin.ok("delete topic=t");
        wait_until("the deletion", || server.disk().usage() < 0.01);
    }
    Ok(())
}

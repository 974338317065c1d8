//! Kafka far from any limit, with and without Weir.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::cluster;
use crate::measure::Report;
use crate::paired::{Cluster, Load, compare};
use crate::support::kafka::{Kafka, Role, holds};
use crate::support::{Server, Writers, wait_until};

const LOADS: [Load; 3] = [
    Load {
        name: "batches of 256 KB",
        rows: 300_000,
        // A round has few requests, so the JIT works on them for long.
        warm_up: 40,
        table: "",
        writer: "bytes=1000 batch.size=262144 rows=300000",
    },
    Load {
        name: "one row a request",
        rows: 10_000,
        warm_up: 6,
        table: "",
        writer: "bytes=100 linger.ms=0 one-by-one=yes rows=10000",
    },
    Load {
        name: "100 producers, one row a request",
        rows: 15_000,
        warm_up: 6,
        table: "partitions=8",
        writer: "bytes=100 linger.ms=0 one-by-one=yes producers=100 rows=150",
    },
];

struct Side {
    kafka: Kafka,
    admin: Writers,
}

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let sides = [Side::start(false)?, Side::start(true)?];
    let mut writer = sides[0].kafka.java();
    compare(report, sides, &mut writer, &LOADS, 12)
}

impl Side {
    fn start(with_agent: bool) -> Result<Self> {
        let mut kafka = cluster(&[Role::Both], with_agent)?;
        kafka.start();
        let admin = kafka.java();
        Ok(Self { kafka, admin })
    }
}

impl Cluster for Side {
    fn restart(&mut self) -> Duration {
        self.kafka.servers[0].stop();
        let started = Instant::now();
        self.kafka.start_servers();
        started.elapsed()
    }

    fn write(&mut self, writer: &mut Writers, load: &Load) -> String {
        let disk = self.kafka.servers[0].disk();
        self.admin.ok(&format!("create topic=t {}", load.table));
        wait_until("the topic", || holds(disk, "t"));
        let bootstrap = self.kafka.bootstrap();
        writer.ok(&format!("write name=w topic=t bootstrap.servers={bootstrap} {}", load.writer));
        let answer = writer.ask("time name=w");
        self.admin.ok("delete topic=t");
        wait_until("the deletion", || !holds(disk, "t") && disk.usage() < 0.01);
        answer
    }

    fn servers(&self) -> Vec<&Server> {
        vec![&self.kafka.servers[0]]
    }
}

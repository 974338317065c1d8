//! Fluss far from any limit, with and without Weir.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::cluster;
use crate::measure::Report;
use crate::paired::{Cluster, Load, compare};
use crate::support::fluss::{Client, Fluss, Library};
use crate::support::{Server, Writers, wait_until};

const LOADS: [Load; 3] = [
    Load {
        name: "log, large batches",
        rows: 300_000,
        warm_up: 6,
        table: "kind=log",
        writer: "bytes=1000",
    },
    Load {
        name: "KV, large batches",
        rows: 50_000,
        warm_up: 6,
        table: "kind=kv",
        writer: "bytes=1000",
    },
    Load {
        name: "log, one row a request",
        rows: 20_000,
        warm_up: 6,
        table: "kind=log",
        writer: "bytes=100 one-by-one=yes client.writer.batch-timeout=0ms \
                 client.writer.batch-size=128kb",
    },
];

struct Side {
    fluss: Fluss,
    admin: Client,
}

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let sides = [Side::start(false)?, Side::start(true)?];
    let mut writer = sides[0].fluss.client(Library::Java100);
    compare(report, sides, &mut writer, &LOADS, 10)
}

impl Side {
    fn start(with_agent: bool) -> Result<Self> {
        let mut fluss = cluster(1, with_agent)?;
        if with_agent {
            fluss.start()
        } else {
            fluss.start_servers()
        }
        let admin = fluss.client(Library::Java091);
        Ok(Self { fluss, admin })
    }
}

impl Cluster for Side {
    fn restart(&mut self) -> Duration {
        self.fluss.tablets[0].stop();
        let started = Instant::now();
        self.fluss.tablets[0].launch();
        self.fluss.wait_until_registered(0);
        let took = started.elapsed();
        self.admin.wait_for("servers", "1");
        took
    }

    fn write(&mut self, writer: &mut Writers, load: &Load) -> String {
        let Load { rows, table, writer: options, .. } = load;
        let bootstrap = self.fluss.coordinator.port.address();
        self.admin.create(&format!("t {table}"));
        self.admin.ok("write name=first tables=t rows=1 client.writer.batch-timeout=0ms");
        self.admin.ask("time name=first");
        writer.ok(&format!("write name=w tables=t bootstrap={bootstrap} rows={rows} {options}"));
        let answer = writer.ask("time name=w");
        self.admin.ok("drop table=t");
        wait_until("the drop", || self.fluss.tablets[0].disk().usage() < 0.001);
        answer
    }

    fn servers(&self) -> Vec<&Server> {
        vec![&self.fluss.tablets[0], &self.fluss.coordinator]
    }
}

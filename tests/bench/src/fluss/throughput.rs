//! What the agent and its host cost a server that is far from any limit.
//!
//! One client writes to two clusters in turn, one stock and one guarded. The processes of the one
//! that is not measured are frozen, so the guarded one pays for its own idle threads.

use std::time::Instant;

use anyhow::{Context, Result};
use rustix::process::Signal;

use super::cluster;
use crate::measure::{Report, median};
use crate::support::fluss::{Client, Fluss, Library};
use crate::support::wait_until;

/// The name, the table and the writer.
const LOADS: [(&str, &str, &str); 3] = [
    ("log, large batches", "kind=log", "bytes=1000 rows=300000"),
    ("KV, large batches", "kind=kv", "bytes=1000 rows=50000"),
    (
        "log, one row a request",
        "kind=log",
        "bytes=100 rows=20000 one-by-one=yes client.writer.batch-timeout=0ms \
         client.writer.batch-size=128kb",
    ),
];

/// The JIT does not compile alike in every run, so the servers are started this often.
const STARTS: usize = 3;
const WARM_UP_ROUNDS: usize = 6;
const ROUNDS: usize = 10;

struct Side {
    fluss: Fluss,
    admin: Client,
    start_seconds: Vec<f64>,
    /// For each load, the seconds and the p99 of each round.
    rounds: [Vec<(f64, f64)>; LOADS.len()],
}

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let mut sides = [Side::start(false)?, Side::start(true)?];
    let mut writer = sides[0].fluss.client(Library::Java100);
    for start in 0..STARTS {
        sides.iter_mut().for_each(Side::restart);
        for (load, (name, ..)) in LOADS.iter().enumerate() {
            for round in 0..WARM_UP_ROUNDS + ROUNDS {
                // Each goes first in every other round.
                for side in [round % 2, 1 - round % 2] {
                    sides[1 - side].signal(Signal::STOP);
                    let measured = sides[side].write(&mut writer, load)?;
                    sides[1 - side].signal(Signal::CONT);
                    sides[side].rounds[load].extend((round >= WARM_UP_ROUNDS).then_some(measured));
                }
            }
            let ratio = median(ratios(&sides, load).split_off(start * ROUNDS));
            report.figure(&format!("{name}, start {}", start + 1), format_args!("{ratio:.3}"));
        }
    }

    for (load, (name, _, options)) in LOADS.iter().enumerate() {
        let rows = options.split("rows=").nth(1).and_then(|rest| rest.split(' ').next());
        let rows: f64 = rows.context("a load has no rows")?.parse()?;
        for (side, label) in sides.iter().zip(["stock", "guarded"]) {
            let (seconds, p99) = side.rounds[load].iter().copied().unzip();
            let (rate, p99) = (rows / median(seconds), median(p99));
            report.figure(
                &format!("{name}, {label}"),
                format_args!("{rate:.0} rows a second, p99 {p99:.2} ms"),
            );
        }
        let mut ratios = ratios(&sides, load);
        ratios.sort_by(f64::total_cmp);
        let [low, high] = [1, 3].map(|quarter| ratios[ratios.len() * quarter / 4]);
        report.figure("half of the rounds' ratios", format_args!("{low:.3} to {high:.3}"));
        report.at_least(&format!("{name}, guarded over stock"), median(ratios), 0.98);
    }
    let [stock, guarded] = sides.map(|side| median(side.start_seconds));
    report.figure("a tablet server's start", format_args!("{guarded:.2} s; stock {stock:.2} s"));
    Ok(())
}

/// The guarded cluster's rate over the stock one's, round by round.
fn ratios([stock, guarded]: &[Side; 2], load: usize) -> Vec<f64> {
    let pairs = stock.rounds[load].iter().zip(&guarded.rounds[load]);
    pairs.map(|(stock, guarded)| stock.0 / guarded.0).collect()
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
        Ok(Self { fluss, admin, start_seconds: Vec::new(), rounds: Default::default() })
    }

    fn restart(&mut self) {
        self.fluss.tablets[0].stop();
        let started = Instant::now();
        self.fluss.tablets[0].launch();
        self.fluss.wait_until_registered(0);
        self.start_seconds.push(started.elapsed().as_secs_f64());
        self.admin.wait_for("servers", "1");
    }

    fn write(&mut self, writer: &mut Client, load: usize) -> Result<(f64, f64)> {
        let (_, table, options) = LOADS[load];
        let bootstrap = self.fluss.coordinator.port.address();
        self.admin.create(&format!("t {table}"));
        self.admin.ok("write name=first tables=t rows=1 client.writer.batch-timeout=0ms");
        self.admin.ask("time name=first");
        writer.ok(&format!("write name=w tables=t bootstrap={bootstrap} {options}"));
        let answer = writer.ask("time name=w");
        self.admin.ok("drop table=t");
        wait_until("the drop", || self.fluss.tablets[0].disk().usage() < 0.001);
        let (seconds, p99) = answer.split_once(' ').context("the writer gave no figures")?;
        Ok((seconds.parse().context(answer.clone())?, p99.parse()?))
    }

    fn signal(&self, signal: Signal) {
        for server in [&self.fluss.tablets[0], &self.fluss.coordinator] {
            server.signal(signal);
            if server.with_agent {
                server.weir.signal(signal);
            }
        }
    }
}

//! Writers fill a 2 GiB disk: how far they get, what they resend, how soon they are back, and how
//! near a throttle's rate they keep.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::cluster;
use crate::guests::Guest;
use crate::measure::Report;
use crate::servers::{DISK, overshoot, time_until};
use crate::support::fluss::{Client, Library};
use crate::support::{Server, TIMEOUT, wait_until};

const MIB: f64 = 1_048_576.0;
const LOCK: Duration = Duration::from_secs(10);

pub(crate) fn run(report: &mut Report) -> Result<()> {
    without_weir(report)?;
    let mut fluss = cluster(1, true)?;
    fluss.start();
    let server = &fluss.tablets[0];
    let mut admin = fluss.client(Library::Java091);
    for library in [Library::Java091, Library::Java100, Library::Pyfluss] {
        let mut trial = Trial { server, admin: &mut admin, client: fluss.client(library) };
        trial.locks(report, "2 MB/s", "rate=2000")?;
        trial.locks(report, "full speed", "rate=1e9 bytes=100000")?;
        trial.throttle(report, true);
        trial.throttle(report, false);
    }
    Ok(())
}

fn without_weir(report: &mut Report) -> Result<()> {
    let mut fluss = cluster(1, false)?;
    fluss.start_servers();
    let mut client = fluss.client(Library::Java091);
    client.create("t");
    client.ok("write name=w tables=t bytes=100000");
    let server = &mut fluss.tablets[0];
    let started = Instant::now();
    while server.is_running() && started.elapsed() < Duration::from_secs(60) {
        sleep(Duration::from_millis(100));
    }
    let state = if server.is_running() { "runs" } else { "has shut down" };
    let usage = server.disk().usage() * 100.0;
    report.figure("without Weir", format_args!("{usage:.2}% used, and the server {state}"));
    Ok(())
}

struct Trial<'a> {
    server: &'a Server,
    admin: &'a mut Client,
    client: Client,
}

struct Lock {
    /// Just before it.
    bytes_per_second: f64,
    usage: f64,
    refused_bytes: f64,
    recovery: Duration,
}

impl Trial<'_> {
    /// The peer is the same agent with no room to hold a reply, so that it refuses at once.
    fn locks(&mut self, report: &mut Report, pace: &str, writer: &str) -> Result<()> {
        let held = self.lock(writer, 10_000)?;
        let at_once = self.lock(writer, 0)?;
        let name = format!("{:?} at {pace}", self.client.library);
        report.figure(
            &name,
            format_args!(
                "{:.0} MiB a second; refused {:.1} MiB in 10 s, and {:.0} MiB if not held",
                held.bytes_per_second / MIB,
                held.refused_bytes / MIB,
                at_once.refused_bytes / MIB
            ),
        );
        let usage = held.usage.max(at_once.usage);
        report.at_most(&format!("{name}, points past the limit"), overshoot(usage), 0.5);
        let fewer = at_once.refused_bytes / held.refused_bytes;
        report.at_least(&format!("{name}, times fewer bytes"), fewer, 100.0);
        report.at_most(&format!("{name}, seconds to resume"), held.recovery.as_secs_f64(), 1.0);
        Ok(())
    }

    fn lock(&mut self, writer: &str, max_held: u32) -> Result<Lock> {
        let (host, disk) = (&self.server.weir, self.server.disk());
        host.cli(["config", "set", &format!("weir.agent.max-held-replies={max_held}")]).success();
        let start = if writer.contains("1e9") { 0.25 } else { 0.845 };
        disk.fill_to(start);
        let before = self.refused_bytes()?;
        self.admin.create("t");
        self.client.ok(&format!("write name=w tables=t {writer}"));
        let halfway = (start + 0.85) / 2.0;
        time_until(TIMEOUT, || disk.usage() >= halfway).context("the writer stalled")?;
        let (passed_halfway, usage_then) = (Instant::now(), disk.usage());
        time_until(TIMEOUT, || disk.usage() >= 0.85).context("the writer stalled")?;
        let seconds = passed_halfway.elapsed().as_secs_f64();
        let bytes_per_second = (disk.usage() - usage_then) * DISK as f64 / seconds;

        sleep(LOCK);
        let refused_bytes = self.refused_bytes()? - before;
        let usage = disk.usage();
        // By the disk, since pyfluss stops all of Python while its buffer is full.
        disk.free();
        let (freed, usage_when_freed) = (Instant::now(), disk.usage());
        time_until(TIMEOUT, || disk.usage() > usage_when_freed).context("the writer stalled")?;
        let recovery = freed.elapsed();
        self.finish();
        Ok(Lock { bytes_per_second, usage, refused_bytes, recovery })
    }

    /// By what reaches the disk, over 20 s.
    fn throttle(&mut self, report: &mut Report, idempotent: bool) {
        const RATE: u64 = 4_000_000;
        let (host, disk) = (&self.server.weir, self.server.disk());
        host.cli(["config", "unset", "weir.agent.max-held-replies"]).success();
        host.write_policy("write.wasm", &Guest::throttling(RATE).build());
        host.wait_for_status("it", |it| it["disk"]["classes"]["client"]["verdict"] == "throttle");
        self.admin.create("t buckets=2");
        self.client.ok(&format!(
            "write name=w tables=t rate=1e9 bytes=10000 writer.enable-idempotence={idempotent} \
             client.writer.enable-idempotence={idempotent}"
        ));
        sleep(Duration::from_secs(3));
        let (started, before) = (Instant::now(), disk.usage());
        sleep(Duration::from_secs(20));
        let rate = (disk.usage() - before) * DISK as f64 / started.elapsed().as_secs_f64();
        let error = (rate / RATE as f64 - 1.0).abs();
        let name = format!("{:?}, idempotence {idempotent}", self.client.library);
        report.at_most(&format!("{name}, share that it is off a throttle's rate"), error, 0.1);

        let _ = std::fs::remove_file(host.policy_dir().join("write.wasm"));
        host.wait_for_status("it", |status| status["policies"]["write"]["source"] == "builtin");
        self.finish();
    }

    fn finish(&mut self) {
        self.client.stop("w");
        self.admin.ok("drop table=t");
        wait_until("the drop", || self.server.disk().usage() < 0.001);
    }

    /// From a report that is newer than this call.
    fn refused_bytes(&self) -> Result<f64> {
        let agent = self.server.next_report();
        agent["classes"]["client"]["refused_bytes"].as_f64().context("the agent has no counts")
    }
}

//! What a large module, a slow policy, a frozen disk and a crowd of clients cost the rest of a host.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};

use crate::guests::Guest;
use crate::measure::{Report, median, peak_bytes};
use crate::support::bare::{Bare, Request};
use crate::support::zookeeper::Ensemble;
use crate::support::{FreezableDisk, Weir, crowd, sha256, wait_until};

const MIB: f64 = (1 << 20) as f64;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    large_module(report)?;
    frozen_state(report)?;
    let ensemble = Ensemble::start().context("ZooKeeper is not installed")?;
    ensure!(Bare::connect(ensemble.address())?.call(&Request::create("/node", 0))?.code == 0);
    slow_policies(report, &ensemble)?;
    half_sent_writes(report, &ensemble)
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn resident_mib(weir: &Weir) -> Result<f64> {
    Ok(weir.process().memory("VmRSS").context("weir has ended")? as f64 / MIB)
}

fn seconds_to_restart(weir: &mut Weir) -> Result<f64> {
    weir.kill();
    let start = Instant::now();
    weir.start_serving().map_err(|run| anyhow!("weir did not start: {}", run.stderr))?;
    Ok(start.elapsed().as_secs_f64())
}

fn large_module(report: &mut Report) -> Result<()> {
    let mut weir = Weir::new().set("weir.compile.max-memory", "4gb").start();
    let alone = median((0..5).map(|_| seconds_to_restart(&mut weir)).collect::<Result<_>>()?);
    report.figure("a start with the built-ins", format_args!("{alone:.2} s"));
    let before = resident_mib(&weir)?;

    let module = Guest::delaying(1).padded(100_000).build();
    let compiling = seconds(|| drop(weir.serve("backoff", &module)));
    let size = module.len() >> 10;
    report.figure(&format!("100,000 functions in {size} KiB"), format_args!("{compiling:.1} s"));
    let compiled = weir.state_dir().join(format!("compiled-v1/backoff-{}.cwasm", sha256(&module)));
    wait_until("its machine code to be kept", || compiled.exists());
    let (after, peak) = (resident_mib(&weir)?, peak_bytes(weir.process())? as f64 / MIB);
    let memory = format!("{before:.0} MiB before, {peak:.0} at most, {after:.0} after");
    report.figure("the host's memory", memory);

    let kept = median((0..5).map(|_| seconds_to_restart(&mut weir)).collect::<Result<_>>()?);
    ensure!(weir.status().pointer("/policies/backoff/source").is_some_and(|it| it == "file"));
    report.at_most("seconds from a restart until that module serves", kept, 1.0);
    weir.kill();
    std::fs::remove_file(compiled)?;
    let unkept = seconds_to_restart(&mut weir)?;
    report.at_most(
        "seconds from a start until its fallback serves, with no machine code",
        unkept,
        1.0,
    );
    Ok(())
}

fn frozen_state(report: &mut Report) -> Result<()> {
    let disk = FreezableDisk::new().context("`fsfreeze` needs root")?;
    let weir = Weir::new().state_in(disk.path().join("state")).start();
    let _frozen = disk.freeze();
    let swap = seconds(|| drop(weir.serve("backoff", &Guest::delaying(1).build())));
    report.at_most("seconds for a swap with the state folder frozen", swap, 5.0);
    let rollback = seconds(|| drop(weir.cli(["policy", "rollback", "backoff"]).success()));
    report.at_most("and for the rollback after it", rollback, 5.0);
    Ok(())
}

/// A host that is only a proxy, and its address.
fn proxy(ensemble: &Ensemble) -> Result<(Weir, String)> {
    let weir = Weir::new().set("weir.proxy.routes", format!("127.0.0.1:0={}", ensemble.address()));
    let weir = weir.set("weir.zookeeper.max-request", 1_048_575);
    let weir = weir.set("weir.zookeeper.address", "none").start();
    let status = weir.status();
    let address = status.pointer("/proxy/routes/0/listen").and_then(|it| it.as_str());
    Ok((weir, address.context("the proxy has no route")?.to_owned()))
}

/// Pings for five seconds.
fn slowest_ping_ms(bystander: &mut Bare) -> Result<f64> {
    let (start, mut slowest) = (Instant::now(), Duration::ZERO);
    while start.elapsed() < Duration::from_secs(5) {
        let sent = Instant::now();
        ensure!(bystander.call(&Request::ping())?.code == 0, "a ping failed");
        slowest = slowest.max(sent.elapsed());
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(slowest.as_secs_f64() * 1e3)
}

fn slow_policies(report: &mut Report, ensemble: &Ensemble) -> Result<()> {
    let direct = ensemble.address();
    let mut bystander = Bare::connect(&direct)?;
    let slowest = crowd::writing(&direct, "/node", 200, || slowest_ping_ms(&mut bystander))?;
    report.figure(
        "the slowest ping beside 200 writers, with no proxy",
        format_args!("{slowest:.0} ms"),
    );

    for (what, guest) in [
        ("touches 48 MiB", Guest::new("metadata").touching(48)),
        ("burns 90% of its fuel", Guest::new("metadata").burning(7_500_000)),
    ] {
        let (weir, address) = proxy(ensemble)?;
        let mut bystander = Bare::connect(&address)?;
        // A policy that is rolled back for its time would make this too easy.
        weir.cli(["config", "set", "--local", "weir.sandbox.max-time=1s"]).success();
        weir.serve("metadata", &guest.build());
        let slowest = crowd::writing(&address, "/node", 200, || slowest_ping_ms(&mut bystander))?;
        report.at_most(&format!("the same under a policy that {what}, ms"), slowest, 1000.0);
    }
    Ok(())
}

fn half_sent_writes(report: &mut Report, ensemble: &Ensemble) -> Result<()> {
    let (weir, address) = proxy(ensemble)?;
    let mut bystander = Bare::connect(&address)?;
    let before = resident_mib(&weir)?;
    let _crowd = crowd::partway_through_a_write(&address, "/node", 600);
    let slowest = slowest_ping_ms(&mut bystander)?;
    report.at_most("the slowest ping beside 600 half-sent writes of 1 MB, ms", slowest, 1000.0);
    let growth = peak_bytes(weir.process())? as f64 / MIB - before;
    report.figure("the memory that they take", format_args!("{growth:.0} MiB"));
    report.at_most("that over `weir.proxy.max-memory`", growth / 128.0, 1.3);
    Ok(())
}

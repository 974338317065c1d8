//! What a write check costs, how close to the limit a fast writer gets, and what an idle host costs.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use weir::Host;
use weir::write::Verdict;

use crate::measure::{Report, cpu_time, nanos_per_call, weir_binary};
use crate::support::Process;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    check(report)?;
    let mount_point = tempfile::tempdir()?;
    let holder = mount_tmpfs(mount_point.path())?;
    let disk = format!("/proc/{}/root{}", holder.0.id(), mount_point.path().display());
    fill(report, disk.as_ref())?;
    idle(report, "the 2 GiB tmpfs", disk.as_ref())?;
    idle(report, "the working folder's disk", ".".as_ref())
}

fn check(report: &mut Report) -> Result<()> {
    const CALLS: u32 = 50_000_000;
    let host = Host::builder().data_dir(".").build()?;
    let (gate, word) = (host.write_gate("client")?, Box::new(AtomicU64::new(0)));
    ensure!(gate.check() == Verdict::Allow, "the working folder's disk is too full");

    let mut alone = f64::NAN;
    for threads in [1, 2] {
        // They take turns, and each has its best: at a fraction of a nanosecond, noise only adds.
        let (mut load, mut check) = (f64::MAX, f64::MAX);
        for _ in 0..5 {
            let loading = || || _ = black_box(black_box(&*word).load(Ordering::Acquire) == 0);
            let checking = || || _ = black_box(black_box(&gate).check() == Verdict::Allow);
            load = load.min(nanos_per_call(threads, CALLS, loading));
            check = check.min(nanos_per_call(threads, CALLS, checking));
        }
        report.figure(
            &format!("on {threads} thread(s)"),
            format_args!("check {check:.2} ns, atomic load {load:.2} ns"),
        );
        #[cfg(feature = "peers")]
        {
            let limiter = governor::RateLimiter::direct(governor::Quota::per_second(
                std::num::NonZeroU32::MAX,
            ));
            let governor = nanos_per_call(threads, CALLS / 20, || {
                || _ = black_box(black_box(&limiter).check().is_ok())
            });
            report.figure("governor", format_args!("{governor:.1} ns"));
        }
        report.at_most("check / atomic load", check / load, 2.0);
        // Two cores of a virtual machine may be one core's two threads, which slows the load too.
        if threads == 1 {
            alone = check / load;
        } else {
            let what = "that on 2 threads / on 1, with 10% for noise";
            report.at_most(what, check / load / alone, 1.1);
        }
    }
    Ok(())
}

/// The disk lasts as long as the process, and is reached through its `/proc/PID/root`.
fn mount_tmpfs(at: &Path) -> Result<Process> {
    let mut holder = Command::new("unshare");
    let script = r#"mount -t tmpfs -o size=2g tmpfs "$0" && echo ready && exec cat"#;
    holder.args(["-Urm", "sh", "-c", script]);
    let mut holder = Process(holder.arg(at).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    holder.lines().next().context("`unshare -Urm` cannot mount a tmpfs")?;
    Ok(holder)
}

fn fill(report: &mut Report, disk: &Path) -> Result<()> {
    // With no writer assumed, the policy never asks for an earlier sample: this is Fluss's way.
    let fixed =
        Host::builder().data_dir(disk).set("weir.policy.write.fastest-fill", "1b").build()?;
    let (usage, speed, full) = write_until_refused(&fixed, disk)?;
    let outcome = if full { "ENOSPC" } else { "refused" };
    report.figure(
        "a fixed 30 s interval",
        format_args!("{outcome} at {usage:.3}, writing {:.1} GB/s", speed / 1e9),
    );
    drop(fixed);

    let (mut worst, mut failures) = (0.0_f64, 0);
    for _ in 0..10 {
        let (usage, _, full) = write_until_refused(&Host::builder().data_dir(disk).build()?, disk)?;
        worst = worst.max(usage);
        failures += u32::from(full);
    }
    report.at_most("Weir's defaults: runs of ten that met ENOSPC", failures.into(), 0.0);
    report.at_most("Weir's defaults: the highest usage in ten runs", worst, 0.87);
    Ok(())
}

/// The usage reached, the bytes a second, and whether it ended in ENOSPC.
fn write_until_refused(host: &Host, disk: &Path) -> Result<(f64, f64, bool)> {
    let (gate, path, block) = (host.write_gate("client")?, disk.join("data"), vec![1; 1 << 20]);
    let (mut file, start, mut full) = (File::create(&path)?, Instant::now(), false);
    while !full && gate.check() == Verdict::Allow {
        match file.write_all(&block) {
            Err(error) if error.kind() == io::ErrorKind::StorageFull => full = true,
            other => other?,
        }
    }
    let speed = file.metadata()?.len() as f64 / start.elapsed().as_secs_f64();
    let stats = rustix::fs::statvfs(disk)?;
    fs::remove_file(path)?;
    Ok((1.0 - stats.f_bavail as f64 / stats.f_blocks as f64, speed, full))
}

fn idle(report: &mut Report, name: &str, disk: &Path) -> Result<()> {
    const WINDOW: Duration = Duration::from_secs(20);
    let folders = tempfile::tempdir()?;
    let mut weir = Command::new(weir_binary()?);
    weir.args(["run", "--listen", "127.0.0.1:0", "--data-dir"]).arg(disk);
    weir.arg("--policy-dir").arg(folders.path());
    weir.arg("--state-dir").arg(folders.path().join("state"));
    let weir = Process(weir.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
    // The start, and the compiling of the other built-ins after it, are not idling.
    std::thread::sleep(Duration::from_secs(5));
    let before = cpu_time(&weir)?;
    std::thread::sleep(WINDOW);
    let percent = 100.0 * cpu_time(&weir)?.saturating_sub(before).div_duration_f64(WINDOW);
    report.at_most(&format!("idle on {name}, percent of a core"), percent, 0.1);
    Ok(())
}

//! Timing, and the report of figures against their targets.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::support::Process;

/// Prints figures as they come, and remembers whether a target was missed.
#[derive(Default)]
pub(crate) struct Report {
    met: u32,
    missed: u32,
}

impl Report {
    /// A figure that has no target of its own, such as a peer's.
    pub(crate) fn figure(&self, what: &str, value: impl Display) {
        println!("         {what}: {value}");
    }

    pub(crate) fn at_most(&mut self, what: &str, value: f64, target: f64) {
        self.record(value <= target, format_args!("{what}: {value:.3} (target: at most {target})"));
    }

    pub(crate) fn at_least(&mut self, what: &str, value: f64, target: f64) {
        self.record(
            value >= target,
            format_args!("{what}: {value:.3} (target: at least {target})"),
        );
    }

    pub(crate) fn failure(&mut self, error: &anyhow::Error) {
        self.record(false, format_args!("it could not run: {error:#}"));
    }

    fn record(&mut self, met: bool, line: impl Display) {
        *(if met { &mut self.met } else { &mut self.missed }) += 1;
        println!("  {} {line}", if met { "met   " } else { "MISSED" });
    }

    pub(crate) fn finish(self) -> ExitCode {
        println!("\n{} targets met, {} missed", self.met, self.missed);
        if self.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

/// Nanoseconds for one call on each of `threads` threads at once: the median of nine rounds of
/// `calls` calls. `make` builds each thread's closure.
pub(crate) fn nanos_per_call<F: FnMut()>(
    threads: usize,
    calls: u32,
    make: impl Fn() -> F + Sync,
) -> f64 {
    let barrier = Barrier::new(threads);
    let run = || {
        let mut call = make();
        let mut round = || {
            barrier.wait();
            let start = Instant::now();
            (0..calls).for_each(|_| call());
            start.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
        };
        median((0..9).map(|_| round()).collect())
    };
    std::thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(run)).collect();
        running.into_iter().map(|thread| thread.join().unwrap_or(f64::INFINITY)).fold(0.0, f64::max)
    })
}

pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// The `weir` that was built with this program.
pub(crate) fn weir_binary() -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name("weir");
    ensure!(path.exists(), "`{}` is missing: run `just bench`", path.display());
    Ok(path)
}

/// The CPU time of its live threads, to the nanosecond.
pub(crate) fn cpu_time(process: &Process) -> Result<Duration> {
    let mut nanos = 0;
    for task in std::fs::read_dir(format!("/proc/{}/task", process.0.id()))? {
        let stat = std::fs::read_to_string(task?.path().join("schedstat")).unwrap_or_default();
        nanos += stat.split(' ').next().and_then(|field| field.parse().ok()).unwrap_or(0);
    }
    Ok(Duration::from_nanos(nanos))
}

/// Its peak resident memory.
pub(crate) fn peak_bytes(process: &Process) -> Result<u64> {
    process.memory("VmHWM").context("the process has ended")
}

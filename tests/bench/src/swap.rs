//! How long a replaced policy file takes to serve, and whether any decision waits for it.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use weir::Host;
use weir::backoff::{Bucket, Failure};
use weir::policy::DecisionKind;
use weir_engine::policy::offline::PolicyModule;

use crate::measure::{Report, median};

const SWAPS: u8 = 20;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let root = tempfile::tempdir()?;
    let (dir, staged) = (root.path().join("policies"), root.path().join("staged"));
    fs::create_dir(&dir)?;
    let host = Host::builder().policy_dir(&dir).state_dir(root.path().join("state")).build()?;
    let backoff = host.backoff();
    let decide = || backoff.on_failure(&Bucket::new(7, 0), Failure::RETRIABLE, 0);

    let swap = |round: u8| -> Result<(f64, f64)> {
        // The built-in with a custom section of its own, so that each file is new.
        fs::write(&staged, [DecisionKind::Backoff.builtin(), &[0, 3, 1, b'n', round]].concat())?;
        let start = Instant::now();
        let sha256 = PolicyModule::read(&staged, &weir::settings::SCHEMA.defaults())?.sha256();
        let (compiling, start) = (start.elapsed(), Instant::now());
        fs::rename(&staged, dir.join("backoff.wasm"))?;
        while host.status().policies.values().all(|policy| policy.sha256 != sha256) {
            ensure!(start.elapsed() < Duration::from_secs(30), "the module never served");
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok((compiling.as_secs_f64() * 1e3, start.elapsed().as_secs_f64() * 1e3))
    };

    let done = AtomicBool::new(false);
    let (swaps, longest) = std::thread::scope(|scope| {
        let caller = scope.spawn(|| {
            let mut longest = Duration::ZERO;
            while !done.load(Ordering::Relaxed) {
                let start = Instant::now();
                decide();
                longest = longest.max(start.elapsed());
                std::thread::sleep(Duration::from_micros(50));
            }
            anyhow::Ok(longest)
        });
        let swaps = (0..SWAPS).map(swap).collect::<Result<Vec<_>>>();
        done.store(true, Ordering::Relaxed);
        (swaps, caller.join())
    });
    let (swaps, longest) =
        (swaps?, longest.map_err(|_| anyhow!("the caller panicked"))??.as_secs_f64() * 1e3);

    let (compiling, serving): (Vec<_>, Vec<_>) = swaps.iter().copied().unzip();
    let (compiling, serving) = (median(compiling), median(serving));
    report.figure(
        "medians",
        format_args!("compiling alone {compiling:.0} ms, replaced until serving {serving:.0} ms"),
    );
    let extra = swaps.iter().map(|(compiling, serving)| serving - compiling).fold(0.0, f64::max);
    report.at_most("the most that a swap took beyond compiling, ms", extra, 250.0);
    report.figure("the slowest decision meanwhile", format_args!("{longest:.2} ms"));
    report.at_most("the slowest decision / compiling", longest / compiling, 0.25);
    Ok(())
}

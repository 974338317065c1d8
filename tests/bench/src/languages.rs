//! What the same `backoff` policy, that of `weir policy new`, costs in each language.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use weir::Host;
use weir::backoff::{Bucket, Failure};
use weir::policy::DecisionKind;
use weir_base::text::size;

use crate::measure::{Report, nanos_per_call, weir_binary};
use crate::support::{self, Weir, sha256, wait_until};

pub(crate) fn run(report: &mut Report) -> Result<()> {
    for language in ["js", "python", "go", "rust"] {
        let weir = Weir::new().start();
        let module = weir.policy_dir().join("backoff.wasm");
        let started = Instant::now();
        weir.cli(["policy", "new", "backoff", "steady", "--lang", language]).success();
        weir.cli(["policy", "build", "steady", "--out", "policies"]).success();
        let built = started.elapsed().as_secs_f64();
        let bytes = fs::read(&module)?;
        let hash = sha256(&bytes);
        wait_until("it to serve", || {
            weir.status().pointer("/policies/backoff/sha256") == Some(&hash.as_str().into())
        });
        let live = started.elapsed().as_secs_f64();
        let resident = weir.process().memory("VmRSS").context("the host has ended")?;

        report.figure(
            language,
            format_args!(
                "{}, built in {built:.1} s; the host then has {}",
                size(bytes.len() as u64),
                size(resident)
            ),
        );
        report.figure(language, compiling(&module)?);
        report.figure(
            language,
            format_args!(
                "a decision takes {:.2} µs",
                nanos_per_decision(&weir.policy_dir())? / 1000.0
            ),
        );
        report.at_most(&format!("{language}, seconds from `new` until it serves"), live, 120.0);
    }
    Ok(())
}

/// `check` compiles in a child, as a host does.
fn compiling(module: &Path) -> Result<String> {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["--format", "%U s and %M KiB"]).arg(weir_binary()?);
    let checked = support::run(timed.args(["policy", "check", "--json"]).arg(module)).success();
    let json = checked.json();
    let trial = |name: &str| {
        json.pointer(&format!("/trials/0/{name}")).and_then(Value::as_u64).context("no trial")
    };
    let (fuel, memory) = (trial("fuel")?, size(trial("memory_bytes")?));
    Ok(format!("compiled in {}; {fuel} fuel; an instance has {memory}", checked.stderr.trim()))
}

fn nanos_per_decision(policy_dir: &Path) -> Result<f64> {
    let host = Host::builder().policy_dir(policy_dir).build()?;
    let backoff = &host.backoff();
    let nanos = nanos_per_call(1, 20_000, || {
        move || {
            backoff.on_failure(&Bucket::new(7, 0), Failure::RETRIABLE, 0);
        }
    });
    let status = host.status();
    let faults = &status.policies.get(&DecisionKind::Backoff).context("no policy")?.faults;
    ensure!(faults.count == 0, "it faulted: {faults:?}");
    Ok(nanos)
}

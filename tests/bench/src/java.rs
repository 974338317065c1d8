//! The Java client's write check, against a volatile read in the same JVM.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::measure::{Report, median};
use crate::servers::time_until;
use crate::support::repository;

/// The JIT does not compile alike in every run.
const JVMS: usize = 5;

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (built, page) = (folder.path(), folder.path().join("verdicts"));
    let mut build = Command::new(repository().join("host/java/build"));
    ensure!(build.arg("--tests").arg(built).status()?.success(), "the client does not build");

    let _host = weir::Host::builder()
        .data_dir(built)
        .set("server.data-disk.write-limit-ratio", "1.0")
        .set("weir.page.file", page.display().to_string())
        .build()?;
    time_until(Duration::from_secs(10), || page.exists()).context("the host made no page")?;

    let (read, check, ratio) = time(built, &page)?;
    report.figure("a volatile read", format_args!("{read:.2} ns"));
    report.figure("the write check", format_args!("{check:.2} ns"));
    report.figure("the check over a volatile read", format_args!("{ratio:.1} times"));
    Ok(())
}

/// The medians of the read's nanoseconds, the check's, and their ratio.
fn time(built: &Path, page: &Path) -> Result<(f64, f64, f64)> {
    let class_path = format!("{0}/weir-client.jar:{0}/tests", built.display());
    let (mut reads, mut checks, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..JVMS {
        let mut java = Command::new("java");
        let output = java.args(["-cp", &class_path, "weir.CheckBenchmark"]).arg(page).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let line = String::from_utf8(output.stdout)?;
        let (read, check) = line.trim().split_once(' ').context("the JVM printed no figures")?;
        let (read, check): (f64, f64) = (read.parse()?, check.parse()?);
        reads.push(read);
        checks.push(check);
        ratios.push(check / read);
    }
    Ok((median(reads), median(checks), median(ratios)))
}

//! A follower with the fuller disk: how far it fills, and what that costs other partitions.

use std::time::Duration;

use anyhow::{Context, Result};

use super::{FULL_SPEED, cluster};
use crate::measure::Report;
use crate::servers::{overshoot, rate, time_until};
use crate::support::kafka::Role;
use crate::support::{TIMEOUT, wait_until};

const WINDOW: Duration = Duration::from_secs(15);

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let mut kafka = cluster(&[Role::Both, Role::Broker], true)?;
    kafka.start();
    let mut java = kafka.java();
    java.ok("create topic=other on=0");
    java.ok("write name=other topic=other rate=2000");
    java.wait_until_writing("other", 1);
    std::thread::sleep(Duration::from_secs(4));
    let undisturbed = rate(&mut java, "other", WINDOW);

    let disk = kafka.servers[1].disk();
    for (pace, start, writer) in [("8 MB/s", 0.83, "rate=8000"), ("full speed", 0.5, FULL_SPEED)] {
        disk.fill_to(start);
        java.ok("create topic=t on=0,1");
        java.ok(&format!("write name=w topic=t {writer}"));
        time_until(TIMEOUT, || disk.usage() >= 0.85).context("the disk did not fill")?;
        let share = rate(&mut java, "other", WINDOW) / undisturbed;
        report.at_most(&format!("{pace}, points past the limit"), overshoot(disk.usage()), 1.0);
        report.at_least(&format!("{pace}, another partition's share of its rate"), share, 0.95);

        java.ok("mark name=w");
        disk.free();
        let is_unlocked = || kafka.servers[1].weir.status()["disk"]["locked"] == false;
        time_until(TIMEOUT, is_unlocked).context("the lock stayed")?;
        let back = time_until(TIMEOUT, || java.ask("idle name=w") == "0").context("it stalled")?;
        report.at_most(&format!("{pace}, seconds from the unlock"), back.as_secs_f64(), 1.5);
        java.stop("w");
        java.ok("delete topic=t");
        wait_until("the deletion", || disk.usage() < 0.01);
    }
    Ok(())
}

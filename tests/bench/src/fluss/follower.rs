//! A follower with the fuller disk: how far it fills, and what that costs other buckets.

use std::time::Duration;

use anyhow::Result;

use super::cluster;
use crate::measure::Report;
use crate::servers::{overshoot, rate};
use crate::support::fluss::Library;
use crate::support::wait_until;

const WINDOW: Duration = Duration::from_secs(25);

pub(crate) fn run(report: &mut Report) -> Result<()> {
    let mut fluss = cluster(2, true)?;
    fluss.start();
    let [mut writer, mut bystander] = [(); 2].map(|()| fluss.client(Library::Java091));
    let other = writer.create_on("other", &[0]);
    bystander.ok(&format!("write name=w tables={other} rate=2000"));
    bystander.wait_until_writing("w", 1);
    let undisturbed = rate(&mut bystander, "w", WINDOW);

    let disk = fluss.tablets[1].disk();
    for (pace, prefix, start, options) in
        [("8 MB/s", "steady", 0.83, "rate=8000"), ("full speed", "fast", 0.4, "bytes=100000")]
    {
        let followed = writer.create_on(prefix, &[0, 1]);
        disk.fill_to(start);
        writer.ok(&format!("write name=w tables={followed} {options}"));
        wait_until("the follower's limit", || disk.usage() >= 0.85);
        let beside_lock = rate(&mut bystander, "w", WINDOW);
        report.at_most(&format!("{pace}, points past the limit"), overshoot(disk.usage()), 1.0);
        let share = beside_lock / undisturbed;
        report.at_least(&format!("{pace}, another bucket's share of its rate"), share, 0.95);

        disk.free();
        writer.stop("w");
        writer.ok(&format!("drop table={followed}"));
        wait_until("the drop", || disk.usage() < 0.001);
    }
    Ok(())
}

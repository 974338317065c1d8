//! Producers fill one of a broker's two disks: how far they get, what becomes of a topic on the
//! other disk, and how soon they are back.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{FULL_SPEED, cluster};
use crate::measure::Report;
use crate::servers::{DISK, overshoot, rate, time_until};
use crate::support::kafka::{Role, jars, log_dir, place};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Guard {
    Stock,
    /// With the seconds between its polls.
    Strimzi(u32),
    Weir,
}

/// Strimzi's default is 60 s. At 1 s each of its polls times out, so 2 s is its best.
const GUARDS: [Guard; 4] = [Guard::Stock, Guard::Strimzi(60), Guard::Strimzi(2), Guard::Weir];

/// The name, the usage at the start, and the writer.
const LOADS: [(&str, f64, &str); 3] = [
    ("1 producer, 8 MB/s", 0.83, "rate=8000"),
    ("100 producers, 8 MB/s", 0.83, "rate=8000 producers=100 buffer.memory=4000000"),
    ("1 producer, full speed", 0.25, FULL_SPEED),
];

const SECOND: Duration = Duration::from_secs(1);

/// Longer than Strimzi's default poll.
const LONGEST_RECOVERY: Duration = Duration::from_secs(65);

struct Outcome {
    bytes_per_second: f64,
    usage: f64,
    /// None if the broker has halted.
    survival: Option<Survival>,
}

struct Survival {
    bystander_share: f64,
    /// From freeing the space, and from the unlock. None if some producer never came back.
    recovery: Option<(Duration, Duration)>,
    idle_producers: String,
}

pub(crate) fn run(report: &mut Report) -> Result<()> {
    for (load, start, writer) in LOADS {
        for guard in GUARDS {
            let outcome = trial(guard, start, writer)?;
            let name = format!("{load}, {guard:?}");
            report.figure(&name, outcome.describe());
            if guard == Guard::Weir {
                let survival = outcome.survival.context("the broker halted")?;
                let recovery = survival.recovery.context("a producer did not come back")?.1;
                report.at_most("points past the limit", overshoot(outcome.usage), 0.5);
                report.at_most("seconds from the unlock", recovery.as_secs_f64(), 1.5);
                let share = survival.bystander_share;
                report.at_least("the bystander's share of its rate", share, 0.95);
            }
        }
    }
    Ok(())
}

fn trial(guard: Guard, start: f64, writer: &str) -> Result<Outcome> {
    let mut kafka = cluster(&[Role::Both], guard == Guard::Weir)?;
    let second = kafka.servers[0].disk().another(256 << 20);
    let folders = [kafka.servers[0].disk(), &second].map(|it| log_dir(it).display().to_string());
    kafka.servers[0].configure(&format!("log.dirs={}", folders.join(",")));
    if let Guard::Strimzi(seconds) = guard {
        let config = strimzi(seconds, &kafka.bootstrap());
        kafka.servers[0].configure(&config);
        kafka.servers[0].class_path.push(jars("strimzi"));
    }
    kafka.servers[0].disk().fill_to(start);
    kafka.start();
    let mut java = kafka.java();
    let server = &mut kafka.servers[0];
    for (topic, disk) in [("t", server.disk()), ("bystander", &second)] {
        java.ok(&format!("create topic={topic}"));
        place(topic, disk, &mut java);
    }
    java.ok("write name=bystander topic=bystander rate=500");
    java.wait_until_writing("bystander", 1);
    // At first it catches up on what waited for the broker to warm up.
    sleep(4 * SECOND);
    let undisturbed = rate(&mut java, "bystander", 6 * SECOND);

    let disk = server.disk();
    java.ok(&format!("write name=w topic=t {writer}"));
    time_until(60 * SECOND, || disk.usage() >= (start + 0.85) / 2.0);
    let halfway = disk.usage();
    let took = time_until(60 * SECOND, || disk.usage() >= 0.85).context("the disk did not fill")?;
    let bytes = (disk.usage() - halfway) * DISK as f64;
    let bytes_per_second = bytes / took.as_secs_f64();
    let mut usage = 0.0;
    while disk.usage() > usage + 0.0001 {
        usage = disk.usage();
        sleep(2 * SECOND);
    }
    let bystander_share = rate(&mut java, "bystander", 8 * SECOND) / undisturbed;
    let usage = disk.usage().max(usage);
    if !server.is_running() {
        return Ok(Outcome { bytes_per_second, usage, survival: None });
    }

    java.ok("mark name=w");
    server.disk().fill_to(0.62);
    let is_unlocked = || guard != Guard::Weir || server.weir.status()["disk"]["locked"] == false;
    let until_unlock = time_until(LONGEST_RECOVERY, is_unlocked).context("the lock stayed")?;
    let after_unlock = time_until(LONGEST_RECOVERY, || java.ask("idle name=w") == "0");
    let recovery = after_unlock.map(|it| (until_unlock + it, it));
    let survival = Survival { bystander_share, recovery, idle_producers: java.ask("idle name=w") };
    Ok(Outcome { bytes_per_second, usage, survival: Some(survival) })
}

fn strimzi(poll_seconds: u32, bootstrap: &str) -> String {
    format!(
        "client.quota.callback.class=io.strimzi.kafka.quotas.StaticQuotaCallback\n\
         client.quota.callback.static.storage.per.volume.limit.min.available.ratio=0.15\n\
         client.quota.callback.static.storage.check-interval={poll_seconds}\n\
         client.quota.callback.static.kafka.admin.bootstrap.servers={bootstrap}"
    )
}

impl Outcome {
    fn describe(&self) -> String {
        let peak =
            format!("{:.0} MB/s, peak {:.2}%", self.bytes_per_second / 1e6, self.usage * 100.0);
        let Some(survival) = &self.survival else { return format!("{peak}, the broker halted") };
        let recovery = match survival.recovery {
            Some((since_freed, _)) => format!("all back in {:.2} s", since_freed.as_secs_f64()),
            None => format!("{} not back in {LONGEST_RECOVERY:?}", survival.idle_producers),
        };
        format!("{peak}, bystander {:.3}, {recovery}", survival.bystander_share)
    }
}

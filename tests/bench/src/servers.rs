//! What the benchmarks of real servers share.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::Writers;

/// Each server's disk. It is a tmpfs, so what is written to it counts as memory.
pub(crate) const DISK: u64 = 2 << 30;

/// For JVMs that compile and collect as they do in production.
pub(crate) fn production_jvm() -> Vec<String> {
    ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC"].map(str::to_owned).to_vec()
}

/// How far a usage is past the default limit, in percentage points.
pub(crate) fn overshoot(usage: f64) -> f64 {
    (usage - 0.85) * 100.0
}

/// The rows a second that a writer gets acknowledged from now on.
pub(crate) fn rate(client: &mut Writers, writer: &str, over: Duration) -> f64 {
    let (started, before) = (Instant::now(), client.progress(writer).acknowledged);
    sleep(over);
    (client.progress(writer).acknowledged - before) as f64 / started.elapsed().as_secs_f64()
}

/// How long it took until `condition` held, or None if it never did. Unlike `wait_until`, it keeps
/// asking often, since the moment is what is measured.
pub(crate) fn time_until(most: Duration, mut condition: impl FnMut() -> bool) -> Option<Duration> {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > most {
            return None;
        }
        sleep(Duration::from_millis(5));
    }
    Some(started.elapsed())
}

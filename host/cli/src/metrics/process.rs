//! The metrics of the process itself, which the library leaves to the program that embeds it.

use std::fs;

use jiff::Timestamp;
use weir::metrics::Metrics;
use weir_base::clock;

use crate::log;

weir_base::metrics! {
    /// The processor time of the host, without the compiler's process.
    CPU: Counter = "process_cpu_seconds_total" [];
    /// Its resident memory.
    MEMORY: Gauge = "process_resident_memory_bytes" [];
    /// Its open files and sockets.
    DESCRIPTORS: Gauge = "process_open_fds" [];
    /// When it started, in Unix time.
    STARTED: Gauge = "process_start_time_seconds" [];
    /// Log lines that were dropped because standard error was blocked or failed.
    LINES_DROPPED: Counter = "weir_log_lines_dropped_total" [];
}

pub(super) fn collect(started: Timestamp, metrics: &mut Metrics) {
    metrics.add(&CPU, [], clock::process_time().as_secs_f64());
    metrics.add(&MEMORY, [], resident_bytes());
    metrics.add(&DESCRIPTORS, [], fs::read_dir("/proc/self/fd").ok().map(Iterator::count));
    metrics.add(&STARTED, [], started.as_second());
    metrics.add(&LINES_DROPPED, [], log::lines_dropped());
}

fn resident_bytes() -> Option<usize> {
    let sizes = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: usize = sizes.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}

//! The host's log: text or JSON lines on standard error.
//!
//! A thread of its own writes them. A log collector that hangs, or a log file on a frozen or full
//! disk, costs lines and never stops the thread that is guarding that disk.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use weir::settings::keys::{LogFormat, LogLevel};
use weir_base::time_limit::TimeLimit;

/// Dropping it writes the lines that are still queued, if standard error takes them.
pub(crate) struct Log(Option<WorkerGuard>);

pub(crate) fn start(format: LogFormat, level: LogLevel) -> anyhow::Result<Log> {
    let level = match level {
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
        LogLevel::Trace => LevelFilter::TRACE,
    };
    // Below warnings, libraries log whatever passes through them.
    let filter =
        Targets::new().with_target("weir", level).with_default(level.min(LevelFilter::WARN));
    let queue = NonBlockingBuilder::default().lossy(true).buffered_lines_limit(QUEUED_LINES);
    let (queue, guard) = queue.thread_name("weir-stderr").finish(CountingStderr);
    NOT_QUEUED.get_or_init(|| queue.error_counter());
    let lines = tracing_subscriber::fmt::layer().with_writer(queue);
    let lines = match format {
        LogFormat::Text => lines.with_target(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).try_init()?;
    // The usual hook writes to standard error itself, and so could hold up a restart.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{}", panic.to_string().escape_debug())));
    Ok(Log(Some(guard)))
}

impl Drop for Log {
    fn drop(&mut self) {
        let guard = self.0.take();
        // When its own wait ends, the guard prints a complaint, and that can hang too.
        let _ = TimeLimit::new(Duration::from_millis(900)).run(move || drop(guard));
    }
}

/// The lines that standard error could not take.
pub(crate) fn lines_dropped() -> u64 {
    let not_queued = NOT_QUEUED.get().map_or(0, ErrorCounter::dropped_lines);
    not_queued as u64 + NOT_WRITTEN.load(Ordering::Relaxed)
}

const QUEUED_LINES: usize = 4096;

static NOT_QUEUED: OnceLock<ErrorCounter> = OnceLock::new();
static NOT_WRITTEN: AtomicU64 = AtomicU64::new(0);

struct CountingStderr;

impl Write for CountingStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if io::stderr().write_all(line).is_err() {
            NOT_WRITTEN.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

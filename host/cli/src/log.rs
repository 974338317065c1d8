//! The host's log: text or JSON lines on standard error.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use weir::settings::keys::{LogFormat, LogLevel};

pub(crate) fn start(format: LogFormat, level: LogLevel) -> anyhow::Result<()> {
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
    let lines = tracing_subscriber::fmt::layer().with_writer(|| NonBlockingStderr);
    let lines = match format {
        LogFormat::Text => lines.with_target(false).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    Ok(tracing_subscriber::registry().with(lines).with(filter).try_init()?)
}

/// The lines that standard error could not take.
pub(crate) fn lines_dropped() -> u64 {
    DROPPED.load(Ordering::Relaxed)
}

static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Standard error, which drops a line rather than block. A log collector that hangs, or a log
/// file on the full disk, must not stop the thread that is guarding that disk.
struct NonBlockingStderr;

impl Write for NonBlockingStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut stderr = io::stderr().lock();
        let whole = line.chunks(PIPE_SLOT_BYTES).all(|chunk| {
            let mut watched = [PollFd::new(&stderr, PollFlags::OUT)];
            let has_room = poll(&mut watched, Some(&Timespec::default())) != Ok(0);
            has_room && stderr.write_all(chunk).is_ok()
        });
        if !whole {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a pipe that says it has room will take without a wait.
const PIPE_SLOT_BYTES: usize = 4096;

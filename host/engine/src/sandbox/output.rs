//! A guest's log lines, standard output and standard error. They reach the host's log cut short
//! and at a bounded rate.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime::component::{ComponentType, Lift};
use weir_base::log_rate::{LogLine, LogRateLimiter};
use weir_base::{clock, text};

use crate::decision::DecisionKind;

pub(super) struct Output {
    decision: DecisionKind,
    budget: Arc<LogBudget>,
    /// What the present call has written to each stream. It is logged when the call ends.
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// The latest error line of the present call.
    last_error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[expect(dead_code, reason = "only guests construct some levels")]
pub(super) enum Level {
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Error,
}

impl Output {
    pub(super) fn new(decision: DecisionKind, budget: Arc<LogBudget>) -> Self {
        Self { decision, budget, stdout: Vec::new(), stderr: Vec::new(), last_error: None }
    }

    pub(super) fn log(&mut self, level: Level, line: &str) {
        self.emit(level, line);
        if level == Level::Error {
            self.last_error = Some(on_one_line(line));
        }
    }

    /// `stream` is a descriptor's number.
    pub(super) fn write(&mut self, stream: u32, bytes: &[u8]) {
        let kept = if stream == STDERR { &mut self.stderr } else { &mut self.stdout };
        kept.extend(bytes.iter().take(MAX_STREAM_BYTES.saturating_sub(kept.len())));
    }

    /// Ends a call. Returns what could explain its trap: an error line, or else standard error.
    #[inline]
    pub(super) fn finish(&mut self) -> Option<String> {
        if self.stdout.is_empty() && self.stderr.is_empty() {
            return self.last_error.take();
        }
        self.flush()
    }

    #[cold]
    fn flush(&mut self) -> Option<String> {
        let [stdout, stderr] = [&mut self.stdout, &mut self.stderr]
            .map(|bytes| String::from_utf8_lossy(&std::mem::take(bytes)).into_owned());
        for (level, text) in [(Level::Info, &stdout), (Level::Warn, &stderr)] {
            text.lines().filter(|line| !line.is_empty()).for_each(|line| self.emit(level, line));
        }
        self.last_error.take().or(Some(on_one_line(&stderr)).filter(|text| !text.is_empty()))
    }

    fn emit(&self, level: Level, line: &str) {
        let decision = self.decision.name();
        let action = self.budget.limiter.lock().on_line(clock::now());
        if let LogLine::Drop(count) = action {
            self.budget.dropped.fetch_add(1, Ordering::Relaxed);
            if count == 1 {
                tracing::warn!(
                    decision,
                    "the policy floods the log: lines past {LINES_PER_WINDOW} in {} are dropped",
                    text::duration(WINDOW)
                );
            }
            return;
        }
        let line = text::printable(line, MAX_LINE_CHARS);
        match level {
            Level::Debug => tracing::debug!(decision, "policy says: {line}"),
            Level::Info => tracing::info!(decision, "policy says: {line}"),
            Level::Warn => tracing::warn!(decision, "policy says: {line}"),
            Level::Error => tracing::error!(decision, "policy says: {line}"),
        }
    }
}

/// A stack trace, in the one line that status has for it.
fn on_one_line(text: &str) -> String {
    let start = text.get(..text.floor_char_boundary(MAX_STREAM_BYTES)).unwrap_or_default();
    let lines = start.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" | ")
}

pub(super) const STDOUT: u32 = 1;
pub(super) const STDERR: u32 = 2;

/// For each stream in one call.
const MAX_STREAM_BYTES: usize = 8 << 10;
const MAX_LINE_CHARS: usize = 512;

const WINDOW: Duration = Duration::from_secs(10);
const LINES_PER_WINDOW: u64 = 50;

/// How many lines a module may still log. All its instances share one.
pub(super) struct LogBudget {
    limiter: Mutex<LogRateLimiter>,
    pub(super) dropped: AtomicU64,
}

impl Default for LogBudget {
    fn default() -> Self {
        let limiter = Mutex::new(LogRateLimiter::new(LINES_PER_WINDOW, WINDOW));
        Self { limiter, dropped: AtomicU64::new(0) }
    }
}

//! Keeps what happens often from flooding the log.

use std::time::{Duration, Instant};

/// Allows a number of log lines in each period, and counts the others.
#[derive(Clone, Copy, Debug)]
pub struct LogRateLimiter {
    max_lines: u64,
    period: Duration,
    period_start: Option<Instant>,
    /// The lines in this period, written or dropped.
    lines: u64,
}

/// What to do with a log line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogLine {
    /// Write it. This many lines were dropped since the last one.
    Write(u64),
    /// Drop it. This many, itself included, were dropped since the last one that was written.
    Drop(u64),
}

impl LogRateLimiter {
    /// A period starts with its first line.
    pub const fn new(max_lines: u64, period: Duration) -> Self {
        Self { max_lines, period, period_start: None, lines: 0 }
    }

    /// Counts a line, and says what to do with it.
    pub fn on_line(&mut self, now: Instant) -> LogLine {
        let dropped = self.lines.saturating_sub(self.max_lines);
        if self.period_start.is_none_or(|start| now.duration_since(start) >= self.period) {
            (self.period_start, self.lines) = (Some(now), 0);
        }
        self.lines += 1;
        if self.lines <= self.max_lines {
            LogLine::Write(dropped)
        } else {
            LogLine::Drop(dropped + 1)
        }
    }

    /// Counts a line, and says whether to write it.
    pub fn allows(&mut self, now: Instant) -> bool {
        matches!(self.on_line(now), LogLine::Write(_))
    }
}

#[test]
fn dropped_lines_are_counted_into_the_next_period() {
    use LogLine::{Drop, Write};
    let mut limiter = LogRateLimiter::new(2, Duration::from_secs(10));
    let start = crate::clock::now();
    let lines = [0, 0, 1, 9, 10, 10].map(|at| limiter.on_line(start + Duration::from_secs(at)));
    assert_eq!(lines, [Write(0), Write(0), Drop(1), Drop(2), Write(2), Write(0)]);
}

//! What the host keeps for one guest, and the `log` import. A guest's lines reach the host's log
//! cut short and at a bounded rate.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Lift, WasmStr};
use weir_base::log_rate::{LogLine, LogRateLimiter};
use weir_base::{clock, text};

use super::limits::MemoryBudget;
use crate::decision::DecisionKind;

/// The host's data in a guest's store.
pub(super) struct Guest {
    pub(super) decision: DecisionKind,
    pub(super) log_budget: Arc<LogBudget>,
    /// The latest error line of the present call.
    pub(super) last_error_line: Option<String>,
    pub(super) memory: MemoryBudget,
}

#[derive(Clone, Copy, PartialEq, Eq, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[expect(dead_code, reason = "only guests construct a level")]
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

pub(super) fn log(
    mut store: StoreContextMut<'_, Guest>,
    (level, line): (Level, WasmStr),
) -> wasmtime::Result<()> {
    let line = line.to_str(&store)?;
    // The host's work is charged to the guest, or a flood of long lines could run far longer than
    // its fuel allows.
    let cost = FUEL_PER_LINE + line.len() as u64;
    let line = text::printable(&line, MAX_LINE_CHARS);
    let fuel = store.get_fuel()?;
    store.set_fuel(fuel.saturating_sub(cost))?;

    let guest = store.data_mut();
    let decision = guest.decision.name();
    let action = guest.log_budget.limiter.lock().on_line(clock::now());
    if let LogLine::Drop(_) = action {
        guest.log_budget.dropped.fetch_add(1, Ordering::Relaxed);
    }
    match (action, level) {
        (LogLine::Write(_), Level::Debug) => tracing::debug!(decision, "policy says: {line}"),
        (LogLine::Write(_), Level::Info) => tracing::info!(decision, "policy says: {line}"),
        (LogLine::Write(_), Level::Warn) => tracing::warn!(decision, "policy says: {line}"),
        (LogLine::Write(_), Level::Error) => tracing::error!(decision, "policy says: {line}"),
        (LogLine::Drop(1), _) => tracing::warn!(
            decision,
            "the policy floods the log: lines past {LINES_PER_WINDOW} in {} are dropped",
            text::duration(WINDOW)
        ),
        (LogLine::Drop(_), _) => {}
    }
    if level == Level::Error {
        guest.last_error_line = Some(line);
    }
    Ok(())
}

const FUEL_PER_LINE: u64 = 500;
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

//! Turns Wasmtime's errors into words for an operator.

use wasmtime::{Trap, WasmBacktrace};
use weir_base::text;

use super::imports::{ExitError, MisuseError};
use super::limits::{MAX_STACK_BYTES, MAX_TRANSFER_BYTES, OverBudgetError};
use crate::keys::{SANDBOX_FUEL, SANDBOX_MAX_MEMORY};

/// Why a call gave no usable answer. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub(crate) struct Fault {
    text: Box<str>,
    /// Whether it ran out of fuel or memory, so that a smaller input might pass.
    pub(crate) is_exhaustion: bool,
}

/// What a call was given, and what the guest said in it.
pub(super) struct FailedCall {
    pub(super) fuel: u64,
    pub(super) memory_limit: usize,
    /// Its last error line, or else its standard error. That is where a runtime reports an
    /// exception.
    pub(super) last_words: Option<String>,
}

impl Fault {
    pub(crate) fn new(cause: impl AsRef<str>) -> Self {
        Self { text: text::printable(cause.as_ref(), 1024).into(), is_exhaustion: false }
    }

    pub(super) fn from_call(error: &wasmtime::Error, call: &FailedCall) -> Self {
        let is_exhaustion =
            error.is::<OverBudgetError>() || error.downcast_ref() == Some(&Trap::OutOfFuel);
        let fault = Self { is_exhaustion, ..Self::new(cause(error, call)) };

        // The guest's functions, the innermost first, where the module names them.
        let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
        let mut frames: Vec<_> =
            frames.iter().filter_map(|it| guest_function(it.func_name()?)).collect();
        frames.dedup();
        frames.truncate(6);
        // Words of several lines hold a stack of their own, in the author's language.
        if frames.is_empty() || call.last_words.as_ref().is_some_and(|words| words.contains(" | "))
        {
            return fault;
        }
        fault.followed_by(&format!(" (in `{}`)", frames.join("`, called from `")))
    }

    pub(crate) fn followed_by(self, more: &str) -> Self {
        Self { text: [&self.text, more].concat().into(), ..self }
    }
}

fn cause(error: &wasmtime::Error, call: &FailedCall) -> String {
    let root = error.root_cause().to_string();
    if let Some(import) = root.strip_prefix("unknown import: `").and_then(|it| it.split('`').next())
    {
        return format!(
            "it called `{import}`, which this version of Weir does not give to a policy"
        );
    }
    if error.is::<OverBudgetError>() {
        let limit = text::size(call.memory_limit as u64);
        let key = SANDBOX_MAX_MEMORY.name();
        return format!("it asked for more than its {limit} of memory: use less, or raise `{key}`");
    }
    if root.contains("fuel allocated for hostcalls") {
        let limit = text::size(MAX_TRANSFER_BYTES as u64);
        return format!("its answer or log line is too large: the limit is {limit}");
    }
    let trap = error.downcast_ref::<Trap>();
    match (trap, &call.last_words) {
        (Some(Trap::OutOfFuel), _) => format!(
            "it ran out of fuel after {} units: look for an endless loop, or raise `{}`",
            call.fuel,
            SANDBOX_FUEL.name()
        ),
        (Some(Trap::StackOverflow), _) => format!(
            "it overflowed its stack of {}: look for deep recursion",
            text::size(MAX_STACK_BYTES as u64)
        ),
        (_, Some(words)) if trap.is_some() || error.is::<ExitError>() => {
            format!("it trapped: {words}")
        }
        (Some(_), _) => format!("it trapped: {}", root.trim_start_matches("wasm trap: ")),
        (None, _) if error.is::<MisuseError>() || error.is::<ExitError>() => root,
        (None, _) if root.starts_with("resource limit exceeded") => {
            format!("it has too many memories, tables or instances: {root}")
        }
        (None, _) => format!("its answer is out of bounds or malformed: {root}"),
    }
}

/// The readable name of a frame, unless it is only the machinery of a panic or of WASI.
fn guest_function(symbol: &str) -> Option<String> {
    let name = format!("{:#}", rustc_demangle::demangle(symbol));
    let machinery =
        ["panicking::", "__rust", "rust_panic", "abort", "weir:preview1/", "adapt-wasi"];
    (!machinery.iter().any(|part| name.contains(part))).then(|| text::printable(&name, 160))
}

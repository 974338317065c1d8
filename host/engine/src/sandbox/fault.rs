//! Turns Wasmtime's errors into words for an operator.

use wasmtime::{Trap, WasmBacktrace};
use weir_base::text;

use super::limits::{MAX_MEMORY_BYTES, MAX_STACK_BYTES, MAX_TRANSFER_BYTES, OverBudgetError};
use super::wrap::STUB_PREFIX;

/// Why a call gave no usable answer. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Fault(Box<str>);

impl Fault {
    pub(crate) fn new(cause: impl AsRef<str>) -> Self {
        Self(text::printable(cause.as_ref(), 1024).into())
    }

    /// `last_error_line` is the error line that the guest logged in this call, as the SDK does on a
    /// panic.
    pub(super) fn from_call(
        error: &wasmtime::Error,
        fuel: u64,
        last_error_line: Option<&str>,
    ) -> Self {
        let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
        let names = || frames.iter().filter_map(|frame| frame.func_name());
        let root = error.root_cause().to_string();
        let import = names()
            .find_map(|name| name.strip_prefix(STUB_PREFIX))
            .or_else(|| root.strip_prefix("unknown import: `")?.split('`').next());

        let cause = if let Some(import) = import {
            format!(
                "it called `{import}`, but a policy can only log: remove its use of files, \
                 clocks, printing and random numbers"
            )
        } else if error.is::<OverBudgetError>() {
            format!("it asked for more than its {} of memory", text::size(MAX_MEMORY_BYTES as u64))
        } else if root.contains("fuel allocated for hostcalls") {
            let limit = text::size(MAX_TRANSFER_BYTES as u64);
            format!("its answer or log line is too large: the limit is {limit}")
        } else {
            match (error.downcast_ref::<Trap>(), last_error_line) {
                (Some(Trap::OutOfFuel), _) => {
                    format!("it ran out of fuel after {fuel} units: look for an endless loop")
                }
                (Some(Trap::StackOverflow), _) => format!(
                    "it overflowed its stack of {}: look for deep recursion",
                    text::size(MAX_STACK_BYTES as u64)
                ),
                (Some(_), Some(line)) => format!("it trapped: {line}"),
                (Some(_), None) => {
                    format!("it trapped: {}", root.trim_start_matches("wasm trap: "))
                }
                (None, _) if root.starts_with("resource limit exceeded") => {
                    format!("it has too many memories, tables or instances: {root}")
                }
                (None, _) => format!("its answer is out of bounds or malformed: {root}"),
            }
        };

        // The guest's functions, the innermost first, where the module names them.
        let mut frames: Vec<_> = names().filter_map(guest_function).collect();
        frames.dedup();
        frames.truncate(6);
        let fault = Self::new(cause);
        if frames.is_empty() {
            return fault;
        }
        Self(format!("{fault} (in `{}`)", frames.join("`, called from `")).into())
    }
}

/// The readable name of a frame, unless it is only the machinery of a panic.
fn guest_function(symbol: &str) -> Option<String> {
    let name = format!("{:#}", rustc_demangle::demangle(symbol));
    let machinery = ["panicking::", "__rust", "rust_panic", "abort", STUB_PREFIX];
    (!machinery.iter().any(|part| name.contains(part))).then(|| text::printable(&name, 160))
}

//! Why a module does not load.

use std::fmt;

use weir_base::text;

use super::limits::MAX_MODULE_BYTES;
use crate::decision::WIT_VERSION;

/// Why some bytes are not a policy module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("it is empty: finish writing it, or remove it to use the built-in policy")]
    Empty,
    #[error(
        "it is larger than the limit of {}: leave out debug information and large libraries",
        text::size(MAX_MODULE_BYTES as u64)
    )]
    TooLarge,
    #[error("it is not WebAssembly: use the file that `weir policy build` writes")]
    NotWasm,
    #[error("it is cut short or malformed ({0}): copy it again, or rebuild it")]
    Malformed(String),
    #[error(
        "it uses the component model's async functions, which policies cannot: build it with \
         `weir policy build`, or give componentize-qjs `--sync`"
    )]
    Async,
    #[error(
        "it describes no WIT interface, or is cut short: build it with `weir policy build`, and \
         do not strip its `component-type` sections"
    )]
    NoInterface,
    #[error(
        "its imports do not fit weir:policy@{WIT_VERSION} ({0}): rebuild it against this \
         version's WIT"
    )]
    Imports(String),
    #[error("the WebAssembly engine failed on this machine: {0}")]
    Engine(String),
    #[error("it is still being compiled")]
    Compiling,
    /// The words of the compiler's process, or of the state folder.
    #[error("{0}")]
    Reported(String),
}

impl LoadError {
    pub(super) fn malformed(detail: impl fmt::Display) -> Self {
        Self::Malformed(text::printable(&detail.to_string(), 300))
    }
}

//! Faults in bulk. `just soak` sets `WEIR_SOAK` and runs them at full size.

mod ensemble;
mod kills;
mod swaps;

/// The full size under `just soak`, and otherwise the short one.
pub(crate) fn rounds(short: u64, full: u64) -> u64 {
    if std::env::var_os("WEIR_SOAK").is_some() { full } else { short }
}

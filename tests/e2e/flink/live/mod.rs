//! Against real Flink clusters. These take too long for CI: `tests/run flink` runs them.

mod repair;
mod verdicts;

use crate::support::flink::Launch;

const OLD: &str = "1.20.5";
const NEW: &str = "2.3.0";
/// Keeps operator state of any size inside `_metadata`.
const INLINE: &str = "execution.checkpointing.storage=jobmanager";

fn fresh<'a>(arguments: &'a str, settings: &'a str) -> Launch<'a> {
    Launch { arguments, parallelism: 4, settings, restore: None, claims: false }
}

//! What the slots of all decisions have in common.

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use weir_base::audit::AuditLog;
use weir_base::settings::Settings;
use weir_base::state::StateDir;
use weir_base::worker::Signal;

use super::compiler::Compiler;
use super::folder::PolicyFolder;
use super::published::Assignments;
use crate::facts::Facts;

pub(super) struct PolicyContext {
    pub(super) folder: PolicyFolder,
    /// None while the host does not know what its store publishes.
    pub(super) assignments: Mutex<Option<Assignments>>,
    pub(super) state: StateDir,
    pub(super) audit: AuditLog,
    pub(super) compiler: Compiler,
    pub(super) settings: ArcSwap<Settings>,
    pub(super) facts: Facts,
    /// Held while settings are tried and while a chain is swapped in, so that a new module and new
    /// settings cannot race. Never held across a write to disk, and never taken by a decision.
    pub(super) changes: Mutex<()>,
    pub(super) reload_signal: Arc<Signal>,
    pub(super) log_signal: Arc<Signal>,
    pub(super) shadow_signal: Arc<Signal>,
}

//! Where policies and their state are kept, and what compiling one may cost.

use weir_base::keys;
use weir_base::settings::kind::{Optional, Path, Positive, Size, Time};

keys! {
    /// The folder that is watched for policy modules. Without one, the built-in policies decide.
    POLICY_DIR: Optional<Path> = "weir.policy-dir", restart();
    /// The folder for what must survive a restart: locks, reservations, overrides, good modules.
    STATE_DIR: Optional<Path> = "weir.state-dir", restart();
    /// The most disk that the decision log takes. 0 turns it off, and leaves nothing to replay.
    DECISION_LOG_MAX_BYTES: Size = "weir.decision-log.max-bytes", default("64mb"), shared();
    /// The most memory that compiling one module may take. It is lowered to three quarters of what
    /// Weir's cgroup has free. A module that needs more is refused.
    COMPILE_MAX_MEMORY: Positive<Size> = "weir.compile.max-memory", default("1gb"), shared();
    /// The most processor time that compiling one module may take, rounded up to a second. A module
    /// that needs more is refused.
    COMPILE_MAX_TIME: Positive<Time> = "weir.compile.max-time", default("1min"), shared();
}

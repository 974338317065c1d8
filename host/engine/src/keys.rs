//! Where policies and their state are kept, and what compiling or calling one may cost.

use weir_base::keys;
use weir_base::settings::kind::{Count, Optional, Path, Positive, Size, Time};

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
    COMPILE_MAX_TIME: Positive<Time> = "weir.compile.max-time", default("2min"), shared();
    /// The fuel of one call to a policy file, at about one unit an instruction. Each element of the
    /// input's lists adds a thousandth of it. An endless loop holds its caller up until it runs out.
    SANDBOX_FUEL: Positive<Count> = "weir.sandbox.fuel",
        default("50000000"), shared(), every_policy();
    /// The processor time after which such a call counts as a fault, though its answer is used.
    /// Each element adds a thousandth of it.
    SANDBOX_MAX_TIME: Positive<Time> = "weir.sandbox.max-time",
        default("20ms"), shared(), every_policy();
    /// The memory of one instance of a policy file. Each thread that calls at the same time has an
    /// instance of its own.
    SANDBOX_MAX_MEMORY: Positive<Size> = "weir.sandbox.max-memory",
        default("64mb"), shared(), every_policy();
}

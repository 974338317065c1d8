//! Where policies and their state are kept.

use weir_base::keys;
use weir_base::settings::kind::{Optional, Path, Size};

keys! {
    /// The folder that is watched for policy modules. Without one, the built-in policies decide.
    POLICY_DIR: Optional<Path> = "weir.policy-dir", restart();
    /// The folder for what must survive a restart: locks, reservations, overrides, good modules.
    STATE_DIR: Optional<Path> = "weir.state-dir", restart();
    /// The most disk that the decision log takes. 0 turns it off, and leaves nothing to replay.
    DECISION_LOG_MAX_BYTES: Size = "weir.decision-log.max-bytes", default("64mb"), shared();
}

//! The memory-mapped page of write verdicts.

use weir_base::keys;
use weir_base::settings::kind::{Optional, Path};

keys! {
    /// The file in which write verdicts are published for the agent and the Java client. It costs
    /// 68 KiB, a thread and one small write a second. Use a tmpfs: on a full copy-on-write
    /// filesystem it cannot be updated, and clients see a dead host.
    FILE: Optional<Path> = "weir.page.file", restart();
}

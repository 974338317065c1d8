//! The memory-mapped page of write verdicts.

use crate::settings::key::keys;
use crate::settings::kind::{Optional, Path};
use crate::settings::{Settings, SettingsError};

keys! {
    /// The file in which write verdicts are published for the agent and the Java client. It costs
    /// 68 KiB, a thread and one small write a second. Use a tmpfs: on a full copy-on-write
    /// filesystem it cannot be updated, and clients see a dead host.
    FILE: Optional<Path> = "weir.page.file", restart();
}

pub(super) fn check(_: &Settings, _: &mut Vec<String>) -> Result<(), SettingsError> {
    Ok(())
}

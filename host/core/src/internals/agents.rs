//! What the agents in servers say and ask.

pub use crate::service::agents::{AgentReport, AgentSettings, AgentStatus, WriteCounts};
use crate::{Host, clock};

/// Takes an agent's report, and gives the settings that it works by.
pub fn report(host: &Host, report: AgentReport) -> AgentSettings {
    host.context().agents.on_report(report, clock::now())
}

/// Says whether the znode at `path`, below Fluss's root, may be set to `data_bytes`.
#[cfg(feature = "zookeeper")]
pub fn check_znode(
    host: &Host,
    path: &str,
    data_bytes: u64,
) -> Result<crate::metadata::Verdict, crate::metadata::CommitError> {
    host.metadata().check_znode(path, data_bytes)
}

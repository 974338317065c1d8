//! What the agents in servers say and ask.

pub use crate::guard::metadata::server_limits::ServerLimits;
use crate::metadata::{Commit, CommitError, Verdict};
pub use crate::service::agents::{AgentReport, AgentSettings, AgentStatus, WriteCounts};
use crate::{Host, clock};

/// Takes an agent's report, and gives the settings that it works by.
pub fn report(host: &Host, report: AgentReport) -> AgentSettings {
    host.context().agents.on_report(report, clock::now())
}

/// Says whether, and how, a commit may be applied by a server that has these limits.
pub fn check_commit(
    host: &Host,
    commit: &Commit,
    limits: ServerLimits,
) -> Result<Verdict, CommitError> {
    host.metadata().check_within(commit, limits)
}

/// Says whether the znode at `path`, below Fluss's root, may be set to `data_bytes`.
#[cfg(feature = "zookeeper")]
pub fn check_znode(host: &Host, path: &str, data_bytes: u64) -> Result<Verdict, CommitError> {
    host.metadata().check_znode(path, data_bytes)
}

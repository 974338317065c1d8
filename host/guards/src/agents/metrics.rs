//! Metrics from the `agents` section of the status report.

use weir_base::metrics::{Metrics, seconds};

use super::AgentStatus;
use super::page::PageStatus;
use crate::write::metrics::refusals;

weir_base::metrics! {
    /// Always 1. `agent` is a name such as `fluss tablet-server 3`.
    INFO: Gauge = "weir_agent_info" ["agent", "server_version", "version"];
    /// 1 unless the agent is the subject of an alert.
    HEALTHY: Gauge = "weir_agent_healthy" ["agent"];
    /// The age of its last report. It reports each second.
    REPORT_AGE: Gauge = "weir_agent_report_age_seconds" ["agent"];
    /// 1 if the hook is in place.
    HOOK_BOUND: Gauge = "weir_agent_hook_bound" ["agent", "hook"];
    /// Requests that passed unchecked because the hook failed.
    HOOK_FAULTS: Counter = "weir_agent_hook_faults_total" ["agent", "hook"];
    /// Each attempt at a batch for one bucket or partition, `passed` or `refused`. An agent's
    /// counters start again with its server.
    WRITES: Counter = "weir_agent_writes_total" ["agent", "class", "outcome"];
    /// Their bytes.
    BYTES: Counter = "weir_agent_write_bytes_total" ["agent", "class", "outcome"];
    /// Refused batches that are lost, because they had `acks=0`.
    LOST_WRITES: Counter = "weir_agent_dropped_writes_total" ["agent", "class"];
    /// The time since the first refusal of a lock that still holds.
    PAUSED: Gauge = "weir_agent_paused_seconds" ["agent"];
    /// Replies that are being held back.
    HELD: Gauge = "weir_agent_held_replies" ["agent"];
    /// Replies that were sent at once, because `weir.agent.max-held-replies` were being held.
    UNHELD: Counter = "weir_agent_unheld_replies_total" ["agent"];
    /// Other servers that refuse some writes. Writes to what they follow are paused.
    LOCKED_PEERS: Gauge = "weir_locked_peers" [];
}

/// Adds the samples.
pub fn collect(agents: &[AgentStatus], page: &PageStatus, metrics: &mut Metrics) {
    for agent in agents {
        health(agent, metrics);
        writes(agent, metrics);
    }
    metrics.add(&LOCKED_PEERS, [], page.file.is_some().then_some(page.locked_peers.len()));
}

fn health(status: &AgentStatus, metrics: &mut Metrics) {
    let AgentStatus { name: agent, report, .. } = status;
    metrics.add(&INFO, [agent, &report.server_version, &report.agent_version], true);
    metrics.add(&HEALTHY, [agent], status.healthy);
    metrics.add(&REPORT_AGE, [agent], seconds(status.report_age_ms));
    for (name, hook) in &report.hooks {
        metrics.add(&HOOK_BOUND, [agent, name], hook.bound);
        metrics.add(&HOOK_FAULTS, [agent, name], hook.faults);
    }
}

fn writes(status: &AgentStatus, metrics: &mut Metrics) {
    let AgentStatus { name: agent, report, .. } = status;
    for (class, counts) in &report.classes {
        metrics.add(&WRITES, [agent, class, "passed"], counts.passed_writes);
        metrics.add(&WRITES, [agent, class, "refused"], counts.refused_writes);
        metrics.add(&BYTES, [agent, class, "passed"], counts.passed_bytes);
        metrics.add(&BYTES, [agent, class, "refused"], counts.refused_bytes);
        metrics.add(&LOST_WRITES, [agent, class], counts.dropped_writes);
        refusals(class, agent, counts.refused_writes, counts.refused_bytes, metrics);
    }
    metrics.add(&PAUSED, [agent], seconds(report.paused_ms));
    metrics.add(&HELD, [agent], report.held_replies);
    metrics.add(&UNHELD, [agent], report.unheld_replies);
}

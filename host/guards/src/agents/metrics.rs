//! Metrics from the `agents` section of the status report.

use weir_base::metrics::Metrics;

use super::AgentStatus;
use super::page::PageStatus;

/// Adds the samples.
pub fn collect(agents: &[AgentStatus], page: &PageStatus, metrics: &mut Metrics) {
    for agent in agents {
        health(agent, metrics);
        writes(agent, metrics);
    }
    if page.file.is_some() {
        let help = "Other servers that refuse some writes.";
        metrics.gauge("weir_locked_peers", help, &[], page.locked_peers.len());
    }
}

fn health(status: &AgentStatus, metrics: &mut Metrics) {
    let agent = ("agent", status.name.as_str());
    let report = &status.report;
    let versions =
        [agent, ("server_version", &report.server_version), ("version", &report.agent_version)];
    metrics.gauge("weir_agent_info", "Always 1.", &versions, true);
    let help = "1 unless the agent is the subject of an alert.";
    metrics.gauge("weir_agent_healthy", help, &[agent], status.healthy);
    let age = status.report_age_ms as f64 / 1000.0;
    metrics.gauge("weir_agent_report_age_seconds", "The age of its last report.", &[agent], age);
    for (name, hook) in &report.hooks {
        let labels = &[agent, ("hook", name)];
        metrics.gauge("weir_agent_hook_bound", "1 if the hook is in place.", labels, hook.bound);
        let help = "Requests that passed unchecked because the hook failed.";
        metrics.counter("weir_agent_hook_faults_total", help, labels, hook.faults);
    }
}

fn writes(status: &AgentStatus, metrics: &mut Metrics) {
    let agent = ("agent", status.name.as_str());
    let report = &status.report;
    for (class, counts) in &report.classes {
        for (outcome, writes, bytes) in [
            ("passed", counts.passed_writes, counts.passed_bytes),
            ("refused", counts.refused_writes, counts.refused_bytes),
        ] {
            let labels = &[agent, ("class", class), ("outcome", outcome)];
            let help = "Batches that clients sent.";
            metrics.counter("weir_agent_writes_total", help, labels, writes);
            metrics.counter(
                "weir_agent_write_bytes_total",
                "Bytes that clients sent.",
                labels,
                bytes,
            );
        }
        let help = "Refused batches that are lost, because they had acks=0.";
        let labels = &[agent, ("class", class)];
        metrics.counter("weir_agent_dropped_writes_total", help, labels, counts.dropped_writes);
    }
    let help = "The time since the first refusal of a lock that still holds.";
    metrics.gauge("weir_agent_paused_seconds", help, &[agent], report.paused_ms as f64 / 1000.0);
    let help = "Replies that are being held back.";
    metrics.gauge("weir_agent_held_replies", help, &[agent], report.held_replies);
    let help = "Replies that were sent at once, because the limit on held ones was reached.";
    metrics.counter("weir_agent_unheld_replies_total", help, &[agent], report.unheld_replies);
}

//! The rows for the agents in servers. What is wrong with one is among the alerts.

use weir::internals::agents::AgentStatus;
use weir::internals::text::size;

use super::table::Cell;
use crate::output::Style;

/// One for the agent, and one for each class of its writes.
pub(super) fn rows(agent: &AgentStatus) -> Vec<Vec<Cell>> {
    let report = &agent.report;
    let health = match (agent.healthy, agent.quiet) {
        (true, _) => Cell::styled(Style::Green, "guarding"),
        (false, true) => Cell::styled(Style::Red, "quiet"),
        (false, false) => Cell::styled(Style::Red, "impaired"),
    };
    let bound = report.hooks.values().filter(|hook| hook.bound).count();
    let hooks = format!("{bound} of {} hooks bound", report.hooks.len());
    let about = format!("version {}, {hooks}", report.server_version);
    let mut rows = vec![vec![health, Cell::new(&agent.name), Cell::new(about)]];
    for (class, counts) in &report.classes {
        let mut writes = format!(
            "passed {} ({}), refused {} ({})",
            counts.passed_writes,
            size(counts.passed_bytes),
            counts.refused_writes,
            size(counts.refused_bytes)
        );
        if counts.dropped_writes > 0 {
            writes += &format!(", of which {} had acks=0 and are lost", counts.dropped_writes);
        }
        rows.push(vec![Cell::new(""), Cell::new(format!("{class} writes")), Cell::new(writes)]);
    }
    rows
}

//! Metrics of the policies, their shadows and the decision log.

use std::collections::BTreeMap;

use weir_base::metrics::Metrics;

use super::log::DecisionLogStatus;
use super::status::{PolicyStatus, ShadowStatus, Source};
use crate::decision::DecisionKind;

/// Adds the samples.
pub fn collect(
    policies: &BTreeMap<DecisionKind, PolicyStatus>,
    log: &DecisionLogStatus,
    metrics: &mut Metrics,
) {
    for (decision, policy) in policies {
        serving(decision.name(), policy, metrics);
        if let Some(status) = policy.shadow.as_ref().filter(|shadow| !shadow.compiling) {
            shadow(decision.name(), status, metrics);
        }
    }
    metrics.counter("weir_decision_log_written_total", "Decisions logged.", &[], log.written);
    let help = "Decisions that came too fast for the log, or that its disk refused.";
    metrics.counter("weir_decision_log_dropped_total", help, &[], log.dropped);
}

fn serving(decision: &str, policy: &PolicyStatus, metrics: &mut Metrics) {
    let source = match policy.source {
        Source::Builtin => "builtin",
        Source::File => "file",
    };
    let module = [("decision", decision), ("source", source), ("sha256", &policy.sha256)];
    metrics.gauge("weir_policy_info", "The serving module.", &module, true);

    let labels = &[("decision", decision)];
    let help =
        "The serving generation, which rises with each module, change of settings and start.";
    metrics.gauge("weir_policy_generation", help, labels, policy.generation);
    let help = "Whether the policy file is out of service, or a call failed lately.";
    metrics.gauge("weir_policy_error", help, labels, policy.last_error.is_some());
    let help = "Whether a module is being compiled, other than the shadow.";
    metrics.gauge("weir_policy_compiling", help, labels, policy.compiling.is_some());
    let help = "Whether a promotion or a rollback is in force.";
    metrics.gauge("weir_policy_overridden", help, labels, policy.override_.is_some());
    let help = "Calls that trapped, exceeded a limit or gave an invalid answer.";
    metrics.counter("weir_policy_faults_total", help, labels, policy.faults.count);
    let help = "Log lines of the serving module that the rate limit dropped.";
    metrics.counter("weir_policy_log_lines_dropped_total", help, labels, policy.log_lines_dropped);
}

fn shadow(decision: &str, shadow: &ShadowStatus, metrics: &mut Metrics) {
    let help = "Whether the shadow is not running, or has faulted.";
    let labels = &[("decision", decision)];
    metrics.gauge("weir_shadow_error", help, labels, shadow.last_error.is_some());
    for (outcome, count) in [
        ("agreed", shadow.agreed),
        ("disagreed", shadow.disagreed),
        ("faulted", shadow.faults),
        ("skipped", shadow.skipped),
    ] {
        let labels = [("decision", decision), ("outcome", outcome)];
        metrics.counter(
            "weir_shadow_decisions_total",
            "Shadow decisions, by outcome.",
            &labels,
            count,
        );
    }
}

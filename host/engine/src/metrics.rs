//! Metrics of the policies, their shadows, the decision log, facts and settings.

use std::collections::BTreeMap;

use weir_base::metrics::Metrics;
use weir_base::settings::Layer;

use crate::decision::DecisionKind;
use crate::facts::FactStatus;
use crate::live_settings::SettingsStatus;
use crate::policy::log::DecisionLogStatus;
use crate::policy::status::{PolicyStatus, ShadowStatus, Source};

weir_base::metrics! {
    /// Always 1: the serving module.
    INFO: Gauge = "weir_policy_info" ["decision", "source", "sha256"];
    /// Rises with each module, change of settings and start.
    GENERATION: Gauge = "weir_policy_generation" ["decision"];
    /// 1 while the policy file is out of service, or a call failed lately.
    ERROR: Gauge = "weir_policy_error" ["decision"];
    /// 1 while a module other than the shadow is being compiled.
    COMPILING: Gauge = "weir_policy_compiling" ["decision"];
    /// 1 while a promotion or a rollback is in force.
    OVERRIDDEN: Gauge = "weir_policy_overridden" ["decision"];
    /// Calls that trapped, passed a limit or gave an invalid answer.
    FAULTS: Counter = "weir_policy_faults_total" ["decision"];
    /// Log lines of the serving module that the rate limit dropped.
    LINES_DROPPED: Counter = "weir_policy_log_lines_dropped_total" ["decision"];
    /// The time of a decision in the sandbox, with any fallback. Past a few thousand decisions a
    /// second on one thread, it is estimated from one in 64.
    DURATION: Histogram = "weir_decision_duration_seconds" ["decision"];
    /// `agreed`, `disagreed`, `faulted` or `skipped`. It starts again with each new shadow.
    SHADOW_DECISIONS: Counter = "weir_shadow_decisions_total" ["decision", "outcome"];
    /// 1 while the shadow is not running, or has faulted.
    SHADOW_ERROR: Gauge = "weir_shadow_error" ["decision"];
    /// Decisions that were logged.
    LOGGED: Counter = "weir_decision_log_written_total" [];
    /// Decisions that came too fast for the log, or that its disk refused.
    NOT_LOGGED: Counter = "weir_decision_log_dropped_total" [];
    /// Each fact that is not stale.
    FACT: Gauge = "weir_fact" ["name"];
    /// 1 for each setting that was changed at run time on this host alone, up to 64.
    LOCAL_OVERRIDE: Gauge = "weir_setting_overridden" ["key"];
}

const MAX_OVERRIDES: usize = 64;

/// Adds the samples of the policies.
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
    metrics.add(&LOGGED, [], log.written);
    metrics.add(&NOT_LOGGED, [], log.dropped);
}

/// Adds the samples of what policies read. A stale fact has none, so that no graph shows it as
/// current.
pub fn collect_inputs(
    facts: &BTreeMap<String, FactStatus>,
    settings: &SettingsStatus,
    metrics: &mut Metrics,
) {
    for (name, fact) in facts.iter().filter(|(_, fact)| !fact.stale) {
        metrics.add(&FACT, [name], fact.value);
    }
    let local = settings.overrides.iter().filter(|(_, shown)| shown.layer == Layer::Local);
    for (key, _) in local.take(MAX_OVERRIDES) {
        metrics.add(&LOCAL_OVERRIDE, [key], true);
    }
}

fn serving(decision: &str, policy: &PolicyStatus, metrics: &mut Metrics) {
    let source = match policy.source {
        Source::Builtin => "builtin",
        Source::File => "file",
    };
    metrics.add(&INFO, [decision, source, &policy.sha256], true);
    metrics.add(&GENERATION, [decision], policy.generation);
    metrics.add(&ERROR, [decision], policy.last_error.is_some());
    metrics.add(&COMPILING, [decision], policy.compiling.is_some());
    metrics.add(&OVERRIDDEN, [decision], policy.override_.is_some());
    metrics.add(&FAULTS, [decision], policy.faults.count);
    metrics.add(&LINES_DROPPED, [decision], policy.log_lines_dropped);
    metrics.add_histogram(&DURATION, [decision], policy.latency.clone());
}

fn shadow(decision: &str, shadow: &ShadowStatus, metrics: &mut Metrics) {
    metrics.add(&SHADOW_ERROR, [decision], shadow.last_error.is_some());
    metrics.add(&SHADOW_DECISIONS, [decision, "agreed"], shadow.agreed);
    metrics.add(&SHADOW_DECISIONS, [decision, "disagreed"], shadow.disagreed);
    metrics.add(&SHADOW_DECISIONS, [decision, "faulted"], shadow.faults);
    metrics.add(&SHADOW_DECISIONS, [decision, "skipped"], shadow.skipped);
}

//! The kinds of alert about policies and settings.

weir_base::alerts! {
    /// A policy file is out of service, or a call to it failed lately.
    POLICY_FAILING = "policy_failing" from "policy";
    /// The policy folder is missing or hangs, or a module in it has a wrong name.
    POLICY_FOLDER = "policy_folder" from "policy";
    /// A module of the last run is being compiled, and its fallback answers.
    POLICY_COMPILING = "policy_compiling" from "policy";
    /// A policy warns of one of its settings, or does not read it.
    POLICY_WARNING = "policy_warning" from "policy";
    /// The compiler cannot run.
    COMPILER_FAILING = "compiler_failing" from "policy";
    /// A shadow is not running, or has faulted.
    SHADOW_FAILING = "shadow_failing" from "policy";
    /// A change of settings was refused, and the earlier values stay in force.
    SETTINGS_REFUSED = "settings_refused" from "settings";
    /// An override has expired, and stays because another setting depends on it.
    OVERRIDE_OVERDUE = "override_overdue" from "settings";
    /// A changed setting waits for a restart.
    RESTART_NEEDED = "restart_needed" from "settings";
}

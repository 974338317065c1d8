//! `weir policy promote`, `rollback` and `reset`.

use std::fmt::Write;

use serde_json::json;
use weir::policy::DecisionKind;
use weir::status::{PolicyStatus, Source};
use weir_base::text::printable;

use super::module::decision_parser;
use crate::arguments::module_name;
use crate::client::HostArgs;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The decision whose policy to change
    #[arg(value_parser = decision_parser())]
    decision: DecisionKind,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(Debug, clap::Args)]
pub(super) struct RollbackArgs {
    #[command(flatten)]
    step: Args,
    /// The module to go back to: its hash, or `builtin`. Running that twice is harmless, while
    /// without it each run goes back one more
    #[arg(long, value_name = "HASH", value_parser = module_name)]
    to: Option<String>,
}

impl Args {
    /// `step` is the last part of the route.
    fn post(&self, step: &str) -> anyhow::Result<PolicyStatus> {
        let route = format!("/v1/policies/{}/{step}", self.decision);
        self.host.client()?.post(&route, &json!({ "reason": self.reason }))
    }
}

pub(super) fn roll_back(args: &RollbackArgs, out: Output) -> anyhow::Result<Exit> {
    match &args.to {
        Some(module) => run(&args.step, &format!("rollback/{module}"), out),
        None => run(&args.step, "rollback", out),
    }
}

pub(super) fn reset(args: &Args, out: Output) -> anyhow::Result<Exit> {
    let status = args.post("reset")?;
    out.show(&status, |text| {
        writeln!(text, "this host follows its policy folder and any store for `{}`", args.decision)
    })?;
    Ok(Exit::Success)
}

pub(super) fn run(args: &Args, step: &str, out: Output) -> anyhow::Result<Exit> {
    let decision = args.decision;
    let status = args.post(step)?;
    status.warnings.iter().for_each(|warning| out.warn(warning));
    let promoted = status.shadow.as_ref().filter(|it| it.sha256.as_ref() == Some(&status.sha256));
    if let Some(faults @ 1..) = promoted.map(|shadow| shadow.faults) {
        out.warn(format_args!(
            "as a shadow, this module faulted {faults} times: `weir policy rollback {decision}` \
             undoes this"
        ));
    }
    if status.unsaved {
        out.warn("the state folder cannot be written, so this change will be lost at a restart");
    }
    out.show(&status, |text| {
        let serving = match status.source {
            Source::Builtin => "the built-in policy".to_owned(),
            _ => format!("module {:.12}", printable(&status.sha256, 64)),
        };
        writeln!(text, "{serving} now decides `{decision}`, as generation {}", status.generation)?;
        let file = printable(status.path.as_deref().unwrap_or("the policy file"), 512);
        if status.override_.is_none() {
            return Ok(());
        }
        writeln!(
            text,
            "this applies to this host until the content of {file} changes, or until you run \
             `weir policy reset {decision}`"
        )
    })?;
    Ok(Exit::Success)
}

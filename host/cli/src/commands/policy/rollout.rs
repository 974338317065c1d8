//! `weir policy promote` and `rollback`.

use std::fmt::Write;

use serde_json::json;
use weir::policy::DecisionKind;
use weir::status::{PolicyStatus, Source};
use weir_base::text::printable;

use super::module::decision_parser;
use crate::client::HostArgs;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The decision whose policy to change
    #[arg(value_parser = decision_parser())]
    decision: DecisionKind,
    #[command(flatten)]
    host: HostArgs,
}

/// `step` is the last part of the route.
pub(super) fn run(Args { decision, host }: &Args, step: &str, out: Output) -> anyhow::Result<Exit> {
    let route = format!("/v1/policies/{decision}/{step}");
    let status: PolicyStatus = host.client()?.post(&route, &json!({}))?;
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
        writeln!(text, "this applies to this host until the content of {file} changes")
    })?;
    Ok(Exit::Success)
}

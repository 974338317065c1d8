//! `weir fleet`.

mod follow;
mod publish;
mod status;
mod steps;
mod store;

use std::fmt::Write;

use anyhow::ensure;
use serde_json::{Value, json};
use weir_base::text::quoted;
use weir_fleet::view::{Discovery, FleetView};

use crate::client::HostArgs;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Show all hosts, with those that are missing or differ first
    Status(status::Args),
    /// Put a policy in the store, and roll it out: as a shadow, then on canaries, then on all hosts
    Publish(Box<publish::Args>),
    /// Move a rollout to its next stage, if the present one has passed
    Advance(steps::AdvanceArgs),
    /// Go on with a rollout whose command was stopped
    Resume(steps::Args),
    /// End a rollout, so that its canaries go back
    Halt(steps::Args),
    /// Make an earlier module the one that all hosts serve. Running it twice is harmless
    Rollback(steps::RollbackArgs),
    /// Stop counting a missing host that will not come back
    Forget {
        /// The host, as `weir fleet status` names it
        name: String,
    },
}

pub(crate) fn run(Args { command, host }: Args, out: Output) -> anyhow::Result<Exit> {
    match command {
        Command::Status(args) => status::run(&args, &host, out),
        Command::Publish(args) => publish::run(&args, &host, out),
        Command::Advance(args) => steps::advance(&args, &host, out),
        Command::Resume(args) => steps::resume(&args, &host, out),
        Command::Halt(args) => steps::halt(&args, &host, out),
        Command::Rollback(args) => steps::roll_back(&args, &host, out),
        Command::Forget { name } => forget(&name, &host, out),
    }
}

fn forget(name: &str, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    let client = host.client()?;
    let view: FleetView = client.get("/v1/fleet")?;
    let missing = view.names(|host| host.missing.is_some());
    ensure!(missing.contains(&name), "no missing host is named {}: {}", quoted(name), view.words);
    let reply: Value = client.post("/v1/fleet/forget", &json!({ "name": name }))?;
    let name = quoted(name);
    let is_listed =
        view.found_by == Discovery::List && reply.get("forgotten") != Some(&true.into());
    ensure!(!is_listed, "`weir.fleet.hosts` still gives the address of {name}: remove it there");
    out.show(&reply, |text| writeln!(text, "forgot host {name}"))?;
    Ok(Exit::Success)
}

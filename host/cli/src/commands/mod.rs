//! The command line. Each command is a module with its `Args` and a `run`.

mod cluster;
mod completions;
mod config;
mod demo;
mod fact;
mod fleet;
mod flink;
mod history;
mod lock;
mod man;
mod policy;
mod resources;
mod run;
mod status;
mod zk;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use weir_base::settings::Settings;
use weir_base::text;
use weir_engine::decision::Decision;
use weir_engine::policy::{Policies, Policy, PolicySources};
use weir_fleet::follower::Subscription;

use crate::output::{Exit, Output};

/// Keeps data servers off their hard limits. Sandboxed WebAssembly policies decide.
#[derive(Debug, clap::Parser)]
#[command(name = "weir", version, after_help = AFTER_HELP)]
pub(crate) struct Cli {
    /// Print JSON for a program instead of text for a person
    #[arg(long, global = true, display_order = 900)]
    pub(crate) json: bool,
    #[command(subcommand)]
    pub(crate) command: Command,
}

const AFTER_HELP: &str = "Start with `weir demo`, or `weir run` to guard this folder's disk.\n\
    Exit codes: 0 success, 1 a failed check or an error, 2 wrong usage.";

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Guard disks, and whatever else is configured, until stopped
    Run(run::Args),
    /// Show what is nearest its limit, and what a running host is doing about it
    Status(status::Args),
    /// Watch a real host guard a filling disk, in under a minute
    Demo(demo::Args),
    /// Check a settings file, or show and change a running host's settings
    #[command(subcommand)]
    Config(config::Command),
    /// Refuse client writes on a host for some time, whatever its policy says
    Lock(lock::LockArgs),
    /// Let client writes in for some time, whatever the policy says, or end an operator's lock
    Unlock(lock::UnlockArgs),
    /// List the facts that policies can read, or feed in your own
    #[command(subcommand)]
    Fact(fact::Command),
    /// Recover after ZooKeeper came back empty or from an older copy
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Write, validate, test and roll out policies
    Policy(policy::Args),
    /// See all hosts side by side, and publish a policy to them
    Fleet(fleet::Args),
    /// List who changed which setting, policy, lock or rollout
    History(history::Args),
    /// Show the memory and CPU that a process may use
    Resources(resources::Args),
    /// Find znodes near their limit, and trim or restore snapshot lists
    Zk(zk::Args),
    /// Look inside Flink checkpoints, and repair one that is too large
    #[command(subcommand)]
    Flink(flink::Command),
    /// Print a script that completes weir's commands in a shell
    Completions(completions::Args),
    /// Write a manual page for each command to a folder
    Man(man::Args),
}

impl Command {
    pub(crate) fn run(self, out: Output) -> anyhow::Result<Exit> {
        match self {
            Self::Run(args) => run::run(args, out),
            Self::Status(args) => status::run(args, out),
            Self::Demo(args) => demo::run(args, out),
            Self::Config(command) => config::run(command, out),
            Self::Lock(args) => lock::lock(&args, out),
            Self::Unlock(args) => lock::unlock(&args, out),
            Self::Fact(command) => fact::run(command, out),
            Self::Cluster(command) => cluster::run(command, out),
            Self::Policy(args) => policy::run(args, out),
            Self::Fleet(args) => fleet::run(args, out),
            Self::History(args) => history::run(&args, out),
            Self::Resources(args) => resources::run(args, out),
            Self::Zk(args) => zk::run(args, out),
            Self::Flink(command) => flink::run(command, out),
            Self::Completions(args) => completions::run(args, out),
            Self::Man(args) => man::run(args, out),
        }
    }
}

/// For a command that decides without a host. The built-in policy must not stand in for a module that
/// fails, since it could drop what that would keep, or pass what it would reject.
fn load_policy<D: Decision>(
    settings: &Arc<Settings>,
    dir: Option<PathBuf>,
) -> anyhow::Result<Policy<D>> {
    let name = D::KIND.name();
    if let Some(dir) = dir.as_ref().filter(|dir| !dir.is_dir()) {
        bail!("the {name} policy cannot be used: there is no folder `{}`", text::path(dir));
    }
    let published = Subscription::read_stable(settings);
    let mut published = published.with_context(|| format!("the {name} policy cannot be used"))?;
    published.retain(|decision, _| *decision == D::KIND);
    let sources =
        PolicySources { assignments: Some(published), ..PolicySources::new(dir, <_>::default()) };
    let policy = Policies::load(settings, sources)?.get::<D>();
    match policy.status().last_error {
        Some(error) => bail!("the {name} policy cannot be used: {error}"),
        None => Ok(policy),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_flags_clash() {
        super::Cli::command().debug_assert();
    }
}

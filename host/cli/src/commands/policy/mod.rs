//! `weir policy`: from a new policy to a module in service.

mod build;
mod cases;
mod check;
mod difference;
mod eval;
mod json;
mod language;
pub(super) mod module;
mod new;
mod replay;
mod rollout;

use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Write a small working policy, with types for the editor and a file of cases
    New(new::Args),
    /// Build a policy's folder into a module
    Build(build::Args),
    /// Write a built-in policy's module to a file
    Export(build::ExportArgs),
    /// Validate a module exactly as a running host would
    Check(check::Args),
    /// Answer one JSON input
    Eval(eval::Args),
    /// Run a file of cases in the sandbox
    Test(cases::Args),
    /// List the logged decisions that a module, or other settings, would have made differently
    Replay(replay::Args),
    /// Put a host's shadow module in service
    Promote(rollout::Args),
    /// Put a host's previous module back in service
    Rollback(rollout::RollbackArgs),
    /// End a host's promotion or rollback, so that its policy file or the store decides again
    Reset(rollout::Args),
}

pub(crate) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    match args.command {
        Command::New(args) => new::run(&args, out),
        Command::Build(args) => build::run(args, out),
        Command::Export(args) => build::export(&args, out),
        Command::Check(args) => check::run(args, out),
        Command::Eval(args) => eval::run(args, out),
        Command::Test(args) => cases::run(&args, out),
        Command::Replay(args) => replay::run(args, out),
        Command::Promote(args) => rollout::run(&args, "promote", out),
        Command::Rollback(args) => rollout::roll_back(&args, out),
        Command::Reset(args) => rollout::reset(&args, out),
    }
}

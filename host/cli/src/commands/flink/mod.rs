//! `weir flink`.

mod drop_state;
mod inspect;
mod restore;

use crate::output::{Exit, Output};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Show what takes up space in a checkpoint's `_metadata`, and whether it will restore
    Inspect(inspect::Args),
    /// Show a copy of a savepoint or checkpoint without some state, and with --apply write it
    DropState(drop_state::Args),
}

pub(crate) fn run(command: Command, out: Output) -> anyhow::Result<Exit> {
    match command {
        Command::Inspect(args) => inspect::run(args, out),
        Command::DropState(args) => drop_state::run(args, out),
    }
}

//! The weir command.

mod arguments;
mod client;
mod commands;
mod endpoint;
mod http;
mod log;
mod metrics;
mod output;
mod serving;
mod table;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::output::Output;

fn main() -> ExitCode {
    weir::policy::isolate_compiler();
    let exit = match Cli::try_parse() {
        Ok(Cli { json, command }) => {
            let out = Output::new(json);
            command.run(out).unwrap_or_else(|error| out.fail(&error))
        }
        Err(usage) => {
            let json = std::env::args_os().any(|argument| argument == "--json");
            Output::new(json).usage(&usage)
        }
    };
    ExitCode::from(exit as u8)
}

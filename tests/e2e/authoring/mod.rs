//! Writing a policy, and rolling it out.

mod cases;
mod crates;
mod guide;
mod rollout;

use std::env;
use std::process::Command;

use crate::support::{repository, weir_command};

/// Lets a command build guests. All share one target folder, so the bindings compile once.
fn building(mut command: Command) -> Command {
    command.env("CARGO_TARGET_DIR", repository().join("policies/target"));
    if let Some(toolchain) = env::var_os("WEIR_GUEST_TOOLCHAIN") {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = [toolchain.clone().into()].into_iter().chain(env::split_paths(&path));
        command.env("PATH", env::join_paths(folders).unwrap());
        command.env("WEIR_GUEST_TOOLCHAIN", toolchain);
    }
    command
}

/// `weir policy`, able to build guests.
fn weir_policy() -> Command {
    let mut command = building(weir_command());
    command.arg("policy");
    command
}

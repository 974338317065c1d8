//! Writing a policy, and rolling it out.

mod cases;
mod crates;
mod languages;
mod rollout;
mod runtimes;

use std::env;
use std::path::Path;
use std::process::Command;

use crate::support::{repository, run, weir_command};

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

fn build(dir: &Path, module: &Path) {
    run(weir_policy().arg("build").arg(dir).arg("--out").arg(module)).success();
}

fn passes_its_cases(dir: &Path, module: &Path) {
    let tested = run(weir_policy().arg("test").arg(module).arg(dir.join("cases.json"))).success();
    assert_eq!(tested.stderr, "", "{}", dir.display());
}

//! Python, on CPython.

use std::path::Path;
use std::process::Command;

use heck::ToUpperCamelCase;
use weir::policy::DecisionKind;

use super::templates::template;
use super::{File, SDK, Tool, file, sdk_file, world_name};

pub(super) const TOOL: Tool = Tool {
    program: "componentize-py",
    local_folder: Some(".venv/bin"),
    install: "in the policy's folder, run `python3 -m venv .venv` and `.venv/bin/pip install \
              componentize-py==0.25.1`",
};

pub(super) fn project() -> Vec<File> {
    vec![
        file("pyproject.toml", template!("python/pyproject.toml")),
        file(".gitignore", "/.venv/\n__pycache__/\n*.wasm\n"),
    ]
}

pub(super) fn write_sdk(dir: &Path, decision: DecisionKind) -> anyhow::Result<()> {
    let main =
        template!("python/main.py").replace("Decision", &decision.name().to_upper_camel_case());
    let files =
        [file("__init__.py", template!("python/sdk.py")), sdk_file("main.py", &main, decision)];
    super::write_sdk(dir, files)?;
    // These are for the editor. The module gets others, which call the host.
    TOOL.run(for_world(dir, decision).args(["bindings", &format!("{SDK}/bindings")]))
}

pub(super) fn build(dir: &Path, decision: DecisionKind, module: &Path) -> anyhow::Result<()> {
    write_sdk(dir, decision)?;
    let mut command = for_world(dir, decision);
    if dir.join(".venv").is_dir() {
        command.env("VIRTUAL_ENV", dir.join(".venv"));
    }
    TOOL.run(command.args(["componentize", &format!("{SDK}.main"), "--output"]).arg(module))
}

fn for_world(dir: &Path, decision: DecisionKind) -> Command {
    let mut command = TOOL.command(dir);
    command.args(["--wit-path", &format!("{SDK}/wit"), "--world", &world_name(decision)]);
    command
}

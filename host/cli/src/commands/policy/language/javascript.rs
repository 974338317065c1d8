//! JavaScript, on QuickJS. Its modules are a tenth of the size of SpiderMonkey's, and compile in a
//! fifth of the time.

use std::path::Path;

use weir::policy::DecisionKind;

use super::templates::template;
use super::{File, SDK, Tool, file, parse_world, sdk_file, typescript, world_name};

pub(super) const TOOL: Tool = Tool {
    program: "componentize-qjs",
    local_folder: Some("node_modules/.bin"),
    install: "install Node.js, then run `npm install` in the policy's folder, or `npm install \
              --global componentize-qjs@0.5.0`",
};

pub(super) fn project() -> Vec<File> {
    vec![
        file("package.json", template!("js/package.json")),
        file("jsconfig.json", template!("js/jsconfig.json")),
        file(".gitignore", "/node_modules/\n*.wasm\n"),
    ]
}

pub(super) fn write_sdk(dir: &Path, decision: DecisionKind) -> anyhow::Result<()> {
    let (resolve, world) = parse_world(decision)?;
    let mut index = template!("js/index.js").to_owned();
    if decision == DecisionKind::Write {
        index += "\nexport { default as control } from \"weir:policy/write-control@1.1.0\";\n";
    }
    let files = [
        file("index.js", &index),
        file("settings.js", template!("js/settings.js")),
        file("globals.js", template!("js/globals.js")),
        sdk_file("main.js", template!("js/main.js"), decision),
        sdk_file("types.d.ts", template!("js/types.d.ts"), decision),
        file("wit.d.ts", &typescript::declarations(&resolve, world)?),
    ];
    super::write_sdk(dir, files)
}

pub(super) fn build(dir: &Path, decision: DecisionKind, module: &Path) -> anyhow::Result<()> {
    write_sdk(dir, decision)?;
    let mut command = TOOL.command(dir);
    command.args(["--wit", &format!("{SDK}/wit"), "--world", &world_name(decision)]);
    command.args(["--js", &format!("{SDK}/main.js"), "--module-root", ".", "--sync"]);
    TOOL.run(command.arg("--output").arg(module))
}

//! Go. Its bindings come from wit-bindgen's generator, which is part of this binary, so an author
//! needs only `go`, and a build needs no network.

use std::fs;
use std::path::Path;

use weir::policy::DecisionKind;
use wit_bindgen_core::Files;
use wit_bindgen_go::{Format, Opts};
use wit_component::StringEncoding;

use super::templates::template;
use super::{File, SDK, Tool, file, parse_world, sdk_file};

pub(super) const TOOL: Tool = Tool {
    program: "go",
    local_folder: None,
    install: "install Go 1.25 or later from https://go.dev/dl",
};

/// Where the generated code expects its support packages. The SDK has its own, which keep the
/// garbage collector from running while the host copies an input in.
const UPSTREAM_SUPPORT: &str = "go.bytecodealliance.org/pkg/wit";

pub(super) fn project() -> Vec<File> {
    vec![file("go.mod", template!("go/module.txt")), file(".gitignore", "*.wasm\n")]
}

pub(super) fn write_sdk(dir: &Path, decision: DecisionKind) -> anyhow::Result<()> {
    let (mut resolve, world) = parse_world(decision)?;
    let package = format!("policy/{SDK}");
    let options =
        Opts { pkg_name: Some(package.clone()), format: Format::False, ..Opts::default() };
    let mut generated = Files::default();
    options.build().generate(&mut resolve, world, &mut generated)?;
    let generated = generated.iter().map(|(path, text)| {
        file(path, &String::from_utf8_lossy(text).replace(UPSTREAM_SUPPORT, &package))
    });

    let answer = if decision == DecisionKind::Metadata { "Verdict" } else { "Ruling" };
    let export = template!("go/export.go").replace("ANSWER", answer);
    let own = [
        file("weir.go", template!("go/weir.go")),
        file("settings.go", template!("go/settings.go")),
        file("types/types.go", template!("go/types.go")),
        file("runtime/runtime.go", template!("go/runtime.go")),
        file("main/main.go", template!("go/main.go")),
        sdk_file(&format!("export_weir_policy_{decision}/export.go"), &export, decision),
    ];
    super::write_sdk(dir, generated.chain(own))
}

pub(super) fn build(dir: &Path, decision: DecisionKind, module: &Path) -> anyhow::Result<()> {
    write_sdk(dir, decision)?;
    let mut command = TOOL.command(dir);
    command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
    command.args([
        "build",
        "-buildmode=c-shared",
        "-buildvcs=false",
        "-trimpath",
        "-ldflags=-s -w",
    ]);
    TOOL.run(command.arg("-o").arg(module).arg(format!("./{SDK}/main")))?;

    // Go's linker cannot say which WIT a module implements, and the host needs to know.
    let (resolve, world) = parse_world(decision)?;
    let mut bytes = fs::read(module)?;
    wit_component::embed_component_metadata(&mut bytes, &resolve, world, StringEncoding::UTF8)?;
    Ok(fs::write(module, bytes)?)
}

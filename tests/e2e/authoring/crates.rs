//! Real crates, built by the real compiler: the templates and the examples.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use weir::policy::DecisionKind;

use super::{build, building, passes_its_cases, weir_policy};
use crate::support::{repository, run, skip, tool};

#[test]
fn every_new_crate_builds_and_passes_its_tests_outside_the_repository() {
    let home = TempDir::new().unwrap();
    // One path for all, so that Cargo compiles their copy of the SDK for one place only.
    let (dir, module) = (home.path().join("my policy"), home.path().join("module.wasm"));
    for decision in DecisionKind::ALL {
        let fresh = home.path().join(decision.name());
        run(weir_policy().args(["new", decision.name()]).arg(&fresh)).success();
        if !dir.exists() {
            run(weir_policy().args(["new", decision.name()]).arg(&dir)).success();
        }
        for file in ["src/lib.rs", "cases.json"] {
            fs::write(dir.join(file), fs::read(fresh.join(file)).unwrap()).unwrap();
        }
        build(&dir, &module);
        passes_its_cases(&dir, &module);
        let mut cargo = building(Command::new("cargo"));
        // Optimising across crates would take seconds for each test binary.
        cargo.env("CARGO_PROFILE_RELEASE_LTO", "off").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
        run(cargo.args(["test", "--release"]).current_dir(&dir)).success().says("1 passed");
    }
    run(weir_policy().args(["new", "write"]).arg(&dir)).fails_with("is not empty");

    let source = fs::read_to_string(home.path().join("backoff/src/lib.rs")).unwrap();
    let panicking = source
        .replace("match input.cause {", "refuse(input.attempt);\nmatch input.cause {")
        + "#[inline(never)]\nfn refuse(attempt: u32) { assert!(attempt != 13, \"unlucky\"); }";
    fs::write(dir.join("src/lib.rs"), panicking).unwrap();
    build(&dir, &module);
    run(weir_policy().arg("eval").arg(&module).arg(r#"{"attempt": 13}"#))
        .fails_with("unlucky")
        .says("src/lib.rs:")
        .says("policy_my::refuse");

    fs::write(dir.join("src/lib.rs"), "fn broken(").unwrap();
    run(weir_policy().arg("build").arg(&dir)).fails_with("unclosed delimiter");
}

#[test]
fn build_says_how_to_get_what_is_missing() {
    let home = TempDir::new().unwrap();
    let build = |path: &Path| {
        let mut command = weir_policy();
        command.env_remove("WEIR_GUEST_TOOLCHAIN").env("PATH", path);
        run(command.arg("build").arg(home.path().join("crate"))).exits(1)
    };
    build(home.path()).says("weir policy new");
    run(weir_policy().args(["new", "write"]).arg(home.path().join("crate"))).success();
    build(home.path()).says("install Rust");
    // `echo` stands in for a rustc whose folder for the target does not exist.
    let Some(echo) = tool("echo") else { return };
    std::os::unix::fs::symlink(echo, home.path().join("rustc")).unwrap();
    build(home.path()).says("rustup target add wasm32-unknown-unknown");
}

#[test]
fn every_rust_example_builds_and_passes_its_cases() {
    let module = TempDir::new().unwrap();
    let module = module.path().join("module.wasm");
    let folders = fs::read_dir(repository().join("examples/policies")).unwrap();
    let folders = folders.map(|entry| entry.unwrap().path());
    let crates: Vec<_> = folders.filter(|dir| dir.join("src/lib.rs").exists()).collect();
    assert_eq!(crates.len(), DecisionKind::ALL.len());
    for dir in crates {
        build(&dir, &module);
        passes_its_cases(&dir, &module);
    }
}

#[test]
fn the_c_example_builds_and_passes_its_cases() {
    let (Some(_), Some(_)) = (tool("clang"), tool("wasm-ld")) else { return };
    if !Path::new("/usr/lib/wasm32-wasi/libc.a").exists() {
        return skip("`wasi-libc` is not installed");
    }
    let (home, dir) =
        (TempDir::new().unwrap(), repository().join("examples/policies/backoff-linear-c"));
    let module = home.path().join("backoff.wasm");
    run(building(Command::new(dir.join("build"))).arg(&module)).success();
    passes_its_cases(&dir, &module);
}

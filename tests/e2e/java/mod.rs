//! The client for JVM servers, in a real JVM.

mod calls;
mod page;

use std::process::Command;

use crate::support::{Dialogue, java_build, run};

/// A JVM that runs `weir.Driver`, and is told what to do line by line.
fn start_jvm() -> Option<Dialogue> {
    let built = java_build()?.display();
    let class_path = format!("{built}/weir-client.jar:{built}/tests");
    let mut java = Command::new("java");
    java.args(["-Xmx128m", "-XX:+UseSerialGC", "-cp", &class_path]);
    Some(Dialogue::start(java.arg("weir.Driver")))
}

#[test]
fn the_jar_needs_only_the_jdk() {
    let Some(built) = java_build() else { return };
    let jar = built.join("weir-client.jar");
    let described = run(Command::new("jar").args(["--describe-module", "--file"]).arg(jar));
    let required = described.stdout.lines().filter_map(|line| line.strip_prefix("requires "));
    let mut modules: Vec<_> =
        required.filter_map(|line| line.split(' ').find(|word| word.contains('.'))).collect();
    modules.sort_unstable();
    assert_eq!(modules, ["java.base", "java.net.http"]);
}

//! The client for JVM servers, in a real JVM.

mod calls;
mod jvm;
mod page;

use std::process::Command;

use crate::support::{java_build, run};

#[test]
fn the_jar_needs_only_the_jdk() {
    let Some(built) = java_build() else { return };
    let described = run(Command::new("jar")
        .args(["--describe-module", "--file"])
        .arg(built.join("weir-client.jar")));
    let required = described.stdout.lines().filter_map(|line| line.strip_prefix("requires "));
    let mut modules: Vec<_> =
        required.filter_map(|line| line.split(' ').find(|word| word.contains('.'))).collect();
    modules.sort_unstable();
    assert_eq!(modules, ["java.base", "java.net.http"]);
}

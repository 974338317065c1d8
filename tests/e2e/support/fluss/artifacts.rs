//! The stock jars that `tests/tools/install` has fetched, and what is built against them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::support::{java_build, repository, run, skip};

pub(crate) struct Artifacts {
    /// `WEIR_FLUSS_SERVER_JAR`, or else 0.9.1's.
    pub(crate) server: PathBuf,
    pub(crate) agent: PathBuf,
    /// The compiled programs of `java/`.
    pub(crate) programs: PathBuf,
}

impl Artifacts {
    /// Where they are missing, it [skips](skip) the test.
    pub(crate) fn get() -> Option<&'static Self> {
        static ARTIFACTS: OnceLock<Artifacts> = OnceLock::new();
        if !fetched("logging/installed").exists() {
            skip("Fluss is not installed: run `tests/tools/install test`");
            return None;
        }
        let built = java_build()?;
        Some(ARTIFACTS.get_or_init(|| {
            let programs = built.join("fluss");
            let sources = fs::read_dir(source("java")).unwrap().map(|file| file.unwrap().path());
            let mut javac = Command::new("javac");
            javac.args(["-proc:none", "-cp", &client_jars("0.9.1"), "-d"]).arg(&programs);
            run(javac.args(sources)).success();
            let stock = fetched("server/fluss-server-0.9.1-incubating.jar");
            let server = std::env::var_os("WEIR_FLUSS_SERVER_JAR").map_or(stock, PathBuf::from);
            Self { server, agent: built.join("weir-agent.jar"), programs }
        }))
    }
}

pub(super) fn client_jars(version: &str) -> String {
    fetched(format!("client-{version}/*")).display().to_string()
}

/// The options of `java` that every Fluss program here needs, with `jars` on the class path.
pub(super) fn java_options(jars: &str) -> [String; 5] {
    [
        "--add-opens=java.base/java.nio=ALL-UNNAMED".to_owned(),
        "-XX:-UsePerfData".to_owned(),
        format!("-Dlog4j.configurationFile={}", source("log4j2.properties").display()),
        "-cp".to_owned(),
        format!("{}:{jars}", fetched("logging/*").display()),
    ]
}

pub(super) fn source(name: &str) -> PathBuf {
    repository().join("tests/e2e/support/fluss").join(name)
}

fn fetched(name: impl AsRef<Path>) -> PathBuf {
    repository().join(".tools/fluss").join(name)
}

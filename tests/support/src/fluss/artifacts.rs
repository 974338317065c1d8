//! The stock jars that `tests/tools/install` has fetched, and what is built against them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::{compile_java, java_build, repository, skip};

pub struct Artifacts {
    /// `WEIR_FLUSS_SERVER_JAR`, or else 0.9.1's.
    pub server: PathBuf,
    pub agent: PathBuf,
    /// The compiled programs of `java/`.
    pub programs: PathBuf,
}

impl Artifacts {
    /// Where they are missing, it [skips](skip) the test.
    pub fn get() -> Option<&'static Self> {
        static ARTIFACTS: OnceLock<Artifacts> = OnceLock::new();
        if !fetched("logging/installed").exists() {
            skip("Fluss is not installed: run `tests/tools/install test`");
            return None;
        }
        let built = java_build()?;
        Some(ARTIFACTS.get_or_init(|| {
            let programs = compile_java("fluss/java", &client_jars("0.9.1"));
            let stock = fetched("server/fluss-server-0.9.1-incubating.jar");
            let server = std::env::var_os("WEIR_FLUSS_SERVER_JAR").map_or(stock, PathBuf::from);
            Self { server, agent: built.join("weir-agent.jar"), programs }
        }))
    }
}

pub(super) fn client_jars(version: &str) -> PathBuf {
    fetched(format!("client-{version}/*"))
}

pub(super) fn logging_jars() -> PathBuf {
    fetched("logging/*")
}

pub(super) fn source(name: &str) -> PathBuf {
    repository().join("tests/support/src/fluss").join(name)
}

fn fetched(name: impl AsRef<Path>) -> PathBuf {
    repository().join(".tools/fluss").join(name)
}

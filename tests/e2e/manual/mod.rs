//! The manual and the packages, tried as a new operator would: on a fresh machine, with the real
//! paths, ports and users.

mod commands;
mod install;
mod pages;
mod references;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::support::{Machine, Run, java_build, repository, run, tool};

/// The README and every page of the manual, by their paths.
fn all_pages() -> Vec<(String, String)> {
    let docs =
        fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let paths =
        docs.map(|name| format!("docs/{}", name.display())).filter(|it| it.ends_with(".md"));
    paths.chain(["README.md".to_owned()]).map(|path| (path.clone(), read_page(&path))).collect()
}

fn read_page(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// The folder with the tarball and the package: `WEIR_DIST`, or else one with the binary under test.
fn packages() -> Option<&'static Path> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let jars = java_build()?;
    tool("dpkg-shlibdeps")?;
    Some(BUILT.get_or_init(|| {
        std::env::var_os("WEIR_DIST").map(PathBuf::from).unwrap_or_else(|| {
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist");
            let mut build = Command::new(repository().join("host/dist/build"));
            build.arg(env!("CARGO_BIN_EXE_weir")).arg(jars).arg(&folder);
            run(build.env("DPKG_DEB_COMPRESSOR_TYPE", "none")).success();
            folder
        })
    }))
}

/// A machine on which scripts have the functions of `helpers.sh`.
struct Operator {
    machine: Machine,
    /// What each script starts with.
    prelude: String,
}

impl Operator {
    fn new() -> Option<Self> {
        // The machine's files must not change under it, so it boots after the build.
        let (dist, node) = (packages()?, tool("node")?.canonicalize().unwrap());
        let build = Path::new(env!("CARGO_BIN_EXE_weir")).parent().unwrap();
        let folders = [repository(), dist, build];
        let machine = Machine::boot(&folders)?;
        let [checkout, dist, build] = folders.map(Path::display);
        let node = node.parent().unwrap().display();
        let prelude = format!(
            "checkout='{checkout}' dist='{dist}' build='{build}' node='{node}'\n{}",
            include_str!("helpers.sh")
        );
        let operator = Self { machine, prelude };
        operator.run("prepare").success();
        Some(operator)
    }

    fn run(&self, script: &str) -> Run {
        self.machine.run(&format!("{}\n{script}", self.prelude))
    }
}

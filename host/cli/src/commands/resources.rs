//! `weir resources`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::ensure;
use weir::settings::SCHEMA;
use weir_base::settings::Sources;
use weir_base::text;
use weir_guards::admission::resources;

use crate::arguments::parse_assignment;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The process to inspect [default: `weir.resources.pid`, or else this one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pid: Option<u32>,
    /// Read proc/ and sys/ below this folder
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// A settings file, for its overrides
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A setting that wins over the file
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, String)>,
}

pub(crate) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let Args { pid, root, config, set } = args;
    ensure!(root.is_dir(), "`{}` is not a folder: name one that holds `proc/`", root.display());
    let settings = Sources::new(config, set).read(&SCHEMA)?;
    let found = resources::resolve(&settings, &root, pid)?;
    for warning in settings.warnings().iter().chain(&found.warnings) {
        out.warn(warning);
    }
    out.show(&found, |shown| {
        // The kernel's smallest quota is a thousandth of a core.
        let cores = (found.cpu_cores * 1000.0).round() / 1000.0;
        let cores = format!("{cores} {}", if cores == 1.0 { "core" } else { "cores" });
        let memory = text::size(found.memory_bytes);
        writeln!(shown, "memory  {memory:<11} from {}", found.memory_source)?;
        writeln!(shown, "cpu     {cores:<11} from {}", found.cpu_source)
    })?;
    Ok(Exit::Success)
}

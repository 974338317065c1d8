//! `weir man`.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;
use serde_json::json;
use weir_base::text;

use super::Cli;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The folder to write them to, such as /usr/local/share/man/man1
    dir: PathBuf,
}

pub(crate) fn run(Args { dir }: Args, out: Output) -> anyhow::Result<Exit> {
    let name = text::path(&dir);
    std::fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
        .with_context(|| format!("cannot write to `{name}`, so choose another folder"))?;
    out.show(&json!({ "dir": name }), |text| {
        text.push_str(&format!("wrote the manual pages to {name}\n"));
        Ok(())
    })?;
    Ok(Exit::Success)
}

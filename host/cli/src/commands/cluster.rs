//! `weir cluster`.

use std::fmt::{self, Write};

use serde_json::json;
use weir::settings::{Recovered, Recovery};
use weir_base::text::printable;

use crate::client::HostArgs;
use crate::http::RecoveryReply;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Let KV creates go on after ZooKeeper has lost data. Run it once, on any host
    #[command(group = clap::ArgGroup::new("action").required(true))]
    Recover {
        /// Write the last settings back to ZooKeeper
        #[arg(long, group = "action")]
        restore: bool,
        /// Go on with the settings that ZooKeeper has now, which can turn limits off
        #[arg(long, group = "action")]
        accept: bool,
        #[command(flatten)]
        host: HostArgs,
    },
}

pub(crate) fn run(command: Command, out: Output) -> anyhow::Result<Exit> {
    let Command::Recover { restore, host, .. } = command;
    let action = if restore { Recovery::Restore } else { Recovery::Accept };
    let reply: RecoveryReply =
        host.client()?.post("/v1/cluster/recover", &json!({ "action": action }))?;
    out.show(&reply, |text| match &reply.recovered {
        Some(recovered) => describe(text, recovered),
        None => writeln!(text, "no loss of data is known, so nothing was changed"),
    })?;
    Ok(Exit::Success)
}

fn describe(text: &mut String, recovered: &Recovered) -> fmt::Result {
    let shared = if recovered.settings.is_empty() { " none" } else { "" };
    writeln!(text, "recovered. The shared settings are now:{shared}")?;
    for (key, value) in &recovered.settings {
        writeln!(text, "  {}", printable(&format!("{key}: {value}"), 4096))?;
    }
    for key in &recovered.from_fluss {
        let key = printable(key, 256);
        writeln!(
            text,
            "`{key}` was in Fluss's dynamic config: set it there again, then run `weir config \
             unset {key}`"
        )?;
    }
    if recovered.lost_reservations {
        writeln!(
            text,
            "Lost reservations do not count: ask again for each KV table that Fluss does not show"
        )?;
    }
    Ok(())
}

//! `weir demo`: a real host, a real disk and a real writer, for half a minute.

mod folders;
mod steps;
mod writer;

use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Context;
use serde_json::json;
use weir::Host;

use self::folders::DemoFolders;
use self::steps::Demo;
use crate::client::HostArgs;
use crate::output::{Exit, Output};
use crate::serving::{Listeners, Process};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Write in this folder (under 64 MiB) instead of on a private disk in memory
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// Set by the demo itself, once it may mount a disk that nobody else sees.
    #[arg(long, hide = true, conflicts_with = "dir")]
    own_mounts: bool,
}

pub(crate) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    if args.dir.is_none() && !args.own_mounts && may_mount() {
        let mut again = unshared();
        again.arg(std::env::current_exe()?).args(["demo", "--own-mounts"]);
        let error = again.args(out.is_json().then_some("--json")).exec();
        return Err(error).context("cannot start `unshare`");
    }
    let process = Process::new(true)?;
    let folders =
        if args.own_mounts { DemoFolders::private()? } else { DemoFolders::borrowed(args.dir)? };

    let mut host = Host::builder().set("weir.server-id", "0");
    for (key, value) in folders.settings() {
        host = host.set(key, value);
    }
    let host =
        host.data_dir(folders.data()).policy_dir(folders.policies()).state_dir(folders.state());
    let listeners = Listeners {
        listen: (Ipv4Addr::LOCALHOST, 0).into(),
        token: None,
        token_required: false,
        max_connections: Listeners::DEFAULT_MAX_CONNECTIONS,
        monitor: None,
        state_dir: folders.state(),
    };
    let client = HostArgs { state_dir: Some(folders.state()), ..HostArgs::default() }.client()?;
    let mut serving = process.serve(host.build()?, listeners)?;
    let result = Demo::new(&folders, &mut serving, client, out).run();
    serving.stop();

    let folder = folders.remove()?;
    let (steps, written) = result.context("the demo stopped, and has cleaned up")?;
    let report = json!({ "chapters": steps, "bytes_written": written, "removed": folder });
    out.show(&report, |text| {
        let written = weir_base::text::size(written);
        *text = format!(
            "\nThe demo wrote {written} in all, and has removed {}.\n\
             Next: `weir run` guards this folder's disk, and `weir policy new` starts a policy.",
            folder.display()
        );
        Ok(())
    })?;
    Ok(Exit::Success)
}

/// Some systems deny the namespace, and others grant it and then deny the mount.
fn may_mount() -> bool {
    let mut trial = unshared();
    trial.args(["mount", "-t", "tmpfs", "tmpfs"]).arg(std::env::temp_dir());
    trial.stdout(Stdio::null()).stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

/// Runs a command in a user and mount namespace of its own, which needs no root.
fn unshared() -> Command {
    let mut unshare = Command::new("unshare");
    unshare.arg("-Urm");
    unshare
}

//! `weir lock` and `weir unlock`.

use std::fmt::Write;

use anyhow::bail;
use serde::Deserialize;
use serde_json::json;
use weir::status::disk::DiskStatus;
use weir::write::{ManualChange, ManualKind};
use weir_base::text::printable;

use crate::arguments::checked_duration;
use crate::client::{Client, HostArgs};
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Replication goes on. As under any lock, leaders pause the clients of what this server follows."
)]
pub(crate) struct LockArgs {
    /// End the lock after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = checked_duration, default_value = "1h")]
    time: String,
    /// Why, for status, the history and the writers that are refused
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// End the lock now, so that the policy decides again
    #[arg(long, conflicts_with = "time")]
    cancel: bool,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Without --for it only ends a lock that `weir lock` made.")]
pub(crate) struct UnlockArgs {
    /// Overrule the policy for this long, such as 2h. The disk can fill meanwhile
    #[arg(long = "for", value_name = "DURATION", value_parser = checked_duration)]
    time: Option<String>,
    /// Why, for status and the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// End the unlock now, so that the policy decides again
    #[arg(long, conflicts_with = "time")]
    cancel: bool,
    #[command(flatten)]
    host: HostArgs,
}

pub(crate) fn lock(args: &LockArgs, out: Output) -> anyhow::Result<Exit> {
    let client = args.host.client()?;
    let change = if args.cancel {
        client.delete("/v1/lock", &json!({ "reason": args.reason }))?
    } else {
        client.post("/v1/lock", &json!({ "for": args.time, "reason": args.reason }))?
    };
    show(&change, out)
}

pub(crate) fn unlock(args: &UnlockArgs, out: Output) -> anyhow::Result<Exit> {
    let client = args.host.client()?;
    let change = match &args.time {
        Some(time) => client.post("/v1/unlock", &json!({ "for": time, "reason": args.reason }))?,
        None if args.cancel => client.delete("/v1/unlock", &json!({ "reason": args.reason }))?,
        None => end_lock(&client, args.reason.as_deref())?,
    };
    show(&change, out)
}

/// Whoever types `weir unlock` after `weir lock` does not mean to turn the protection off.
fn end_lock(client: &Client, reason: Option<&str>) -> anyhow::Result<ManualChange> {
    #[derive(Deserialize)]
    struct Status {
        disk: DiskStatus,
    }

    let Status { disk } = client.get("/v1/status")?;
    if disk.override_.is_none_or(|it| it.kind != ManualKind::Lock) {
        let state = if disk.locked { "the policy holds the lock" } else { "writes are not locked" };
        bail!("{state}: to overrule the policy, say for how long, as in `weir unlock --for 2h`");
    }
    client.delete("/v1/lock", &json!({ "reason": reason }))
}

fn show(change: &ManualChange, out: Output) -> anyhow::Result<Exit> {
    change.not_stored.iter().for_each(|why| out.warn(why));
    out.show(change, |text| match &change.in_force {
        Some(ordered) => writeln!(text, "{}", printable(&ordered.describe(), 2048)),
        None if change.locked => writeln!(text, "the policy decides, and it refuses writes"),
        None => writeln!(text, "the policy decides, and it allows writes"),
    })?;
    Ok(Exit::Success)
}

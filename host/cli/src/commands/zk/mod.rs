//! `weir zk`: commands that connect straight to ZooKeeper, and need no running host.

mod connection;
mod restore;
mod scan;
mod table;
mod trim;

use std::path::PathBuf;

use anyhow::Context;
use weir_base::settings::Sources;
use weir_base::text::printable;
use weir_engine::keys::POLICY_DIR;
use weir_zookeeper::keys::ADDRESS;

use self::connection::ZkCommand;
use crate::arguments::parse_assignment;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    source: Source,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the znodes and child lists that are nearest their limit, and fail if one is too near
    Scan(scan::Args),
    /// Show which lake snapshots the policy would drop, and with --apply archive and drop them
    Trim(trim::Args),
    /// Show how archived snapshots would merge back, and with --apply merge them
    Restore(restore::Args),
}

/// Where the settings come from. Given a host's own, a command plans as that host would.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Settings")]
struct Source {
    /// The ensemble, as HOST:PORT,HOST:PORT/CHROOT
    #[arg(long, global = true, value_name = "CONNECT")]
    zookeeper: Option<String>,
    /// A settings file, such as Fluss's server.yaml
    #[arg(long, global = true, value_name = "FILE", env = "WEIR_CONFIG")]
    config: Option<PathBuf>,
    /// A setting that wins over the file; may be repeated
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = parse_assignment)]
    set: Vec<(String, String)>,
    /// The folder with retention.wasm; without one the built-in policy decides
    #[arg(long, global = true, value_name = "DIR")]
    policy_dir: Option<String>,
}

pub(crate) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    match args.command {
        Command::Scan(scan) => scan::run(scan, args.source, out),
        Command::Trim(trim) => trim::run(trim, args.source, out),
        Command::Restore(restore) => restore::run(restore, args.source, out),
    }
}

impl Source {
    /// Lets a flag stand for a setting.
    fn flag(mut self, key: &str, value: Option<&str>) -> Self {
        self.set.extend(value.map(|value| (key.to_owned(), value.to_owned())));
        self
    }

    fn sources(mut self) -> Sources {
        let (address, policy_dir) = (self.zookeeper.take(), self.policy_dir.take());
        let Self { config, set, .. } = self
            .flag(ADDRESS.name(), address.as_deref())
            .flag(POLICY_DIR.name(), policy_dir.as_deref());
        Sources::new(config, set)
    }
}

/// Connects, does `work`, and ends the session.
fn with_connection<T>(
    sources: Sources,
    out: Output,
    work: impl AsyncFnOnce(&mut ZkCommand) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start a runtime")?;
    let done = runtime.block_on(async {
        let mut command = ZkCommand::connect(sources, out).await?;
        let done = work(&mut command).await;
        command.session.close().await;
        done
    });
    // A thread that is stuck on the archive's mount must not keep the command from ending.
    runtime.shutdown_background();
    done
}

/// A size with its share of a budget, such as `1048318 bytes (99.9%)`.
fn fullness(bytes: u64, budget: u64) -> String {
    format!("{bytes} bytes ({})", percent(bytes as f64 / budget.max(1) as f64))
}

/// Rounds down, so that only what has met its limit shows 100%.
fn percent(share: f64) -> String {
    format!("{:.1}%", (share * 1000.0).floor() / 10.0)
}

fn shown(path: &str) -> String {
    printable(path, 512)
}

//! `weir config`.

mod change;

use std::fmt::{self, Write};
use std::path::PathBuf;

use serde_json::json;
use weir::settings::{self, Layer, Pairs, SCHEMA, View};
use weir_base::settings::{Scope, Spec};
use weir_base::text::printable;

use self::change::ChangeArgs;
use crate::arguments::{checked_duration, parse_assignment};
use crate::client::HostArgs;
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Check a settings file as a starting host would, and show what Weir reads from it
    Check {
        /// The settings file, such as Fluss's server.yaml or Kafka's server.properties
        file: PathBuf,
        /// Override a key, as `weir run --set` would
        #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_assignment)]
        sets: Vec<(String, String)>,
        /// A folder whose disk is guarded, as for `weir run`; may be repeated
        #[arg(long, value_name = "DIR")]
        data_dir: Vec<PathBuf>,
        /// Also check the settings with the policy modules in this folder [default:
        /// weir.policy-dir]
        #[arg(long, value_name = "DIR")]
        policy_dir: Option<PathBuf>,
        /// Fail on a warning too
        #[arg(long)]
        strict: bool,
    },
    /// Show each value of a running host, and where it came from
    Show {
        /// Only the keys that contain this text
        filter: Option<String>,
        /// Show what a host would start with, given this file
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// List the keys that Weir reads instead
        #[arg(long, conflicts_with = "config")]
        keys: bool,
        #[command(flatten)]
        host: HostArgs,
    },
    /// Override keys without a restart: in a cluster, on every host
    Set {
        /// The new values. Either all are applied, or none
        #[arg(required = true, value_name = "KEY=VALUE", value_parser = parse_assignment)]
        sets: Vec<(String, String)>,
        /// Remove the override after this long, such as 2h
        #[arg(long = "for", value_name = "DURATION", value_parser = checked_duration)]
        expires_after: Option<String>,
        #[command(flatten)]
        how: ChangeArgs,
    },
    /// Remove overrides
    Unset {
        /// The keys. Either all of their overrides are removed, or none
        #[arg(required = true, value_name = "KEY")]
        keys: Vec<String>,
        #[command(flatten)]
        how: ChangeArgs,
    },
    /// Return to the overrides before the latest change. Running it twice is harmless
    Rollback {
        /// Undo the latest change of each of these [default: all keys of the latest change]
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        #[command(flatten)]
        how: ChangeArgs,
    },
}

pub(crate) fn run(command: Command, out: Output) -> anyhow::Result<Exit> {
    match command {
        Command::Check { file, mut sets, data_dir, policy_dir, strict } => {
            sets.extend(super::run::data_dirs(&data_dir)?);
            let view = settings::check(file.clone(), sets, policy_dir)?;
            let passed = !strict || view.warnings.is_empty();
            view.warnings.iter().for_each(|warning| out.warn(warning));
            out.show(&view, |text| {
                write_values(text, &view, out, |key| {
                    view.layers.get(key) != Some(&Layer::Default)
                })?;
                let verdict = if passed { "is valid" } else { "has warnings" };
                writeln!(text, "{} {verdict}", weir_base::text::path(&file))
            })?;
            Ok(Exit::check(passed))
        }
        Command::Show { filter, keys: true, .. } => list_keys(&filter.unwrap_or_default(), out),
        Command::Show { filter, config, host, .. } => {
            let mut view = match config {
                Some(file) => settings::check(file, Vec::new(), None)?,
                None => host.client()?.get("/v1/config")?,
            };
            let filter = filter.unwrap_or_default();
            view.settings.retain(|key, _| key.contains(&filter));
            view.sources.retain(|key, _| key.contains(&filter));
            anyhow::ensure!(
                !view.settings.is_empty(),
                "no key that has a value contains `{filter}`"
            );
            view.warnings.iter().for_each(|warning| out.warn(warning));
            out.show(&view, |text| write_values(text, &view, out, |_| true))?;
            Ok(Exit::Success)
        }
        Command::Set { sets, expires_after, how } => {
            let request = json!({ "set": Pairs::from_iter(sets), "for": expires_after });
            how.send("/v1/config", request, out)
        }
        Command::Unset { keys, how } => how.send("/v1/config", json!({ "unset": keys }), out),
        Command::Rollback { keys, how } => {
            how.send("/v1/config/rollback", json!({ "keys": keys }), out)
        }
    }
}

/// In the form of a settings file, with each source as a comment.
fn write_values(
    text: &mut String,
    view: &View,
    out: Output,
    wanted_key: impl Fn(&str) -> bool,
) -> fmt::Result {
    let rows = view.settings.iter().filter_map(|(key, value)| {
        let source = view.sources.get(key).filter(|_| wanted_key(key))?;
        let expiry = view.expiries.get(key).map(|until| format!(", until {until:.0}"));
        let source = printable(&format!("# {source}{}", expiry.unwrap_or_default()), 1024);
        Some((printable(&format!("{key}: {value}"), 4096), source))
    });
    let rows: Vec<_> = rows.collect();
    let lengths = rows.iter().map(|(line, _)| line.chars().count());
    let width = lengths.filter(|&length| length <= 64).max().unwrap_or(0);
    rows.iter().try_for_each(|(line, source)| {
        writeln!(text, "{line:width$}  {}", out.paint(Style::Dim, source))
    })
}

fn list_keys(filter: &str, out: Output) -> anyhow::Result<Exit> {
    let specs = SCHEMA.areas.iter().flat_map(|(area, specs)| specs.iter().map(move |s| (*area, s)));
    let specs: Vec<_> = specs.filter(|(_, spec)| spec.name.contains(filter)).collect();
    let listed = specs.iter().map(|(area, spec)| {
        json!({
            "area": area, "key": spec.name, "kind": (spec.kind)(), "default": spec.default,
            "change": how_it_changes(spec), "doc": spec.doc,
        })
    });
    out.show(&json!({ "keys": listed.collect::<Vec<_>>() }), |text| {
        specs.iter().try_for_each(|(_, spec)| {
            let name = out.paint(Style::Bold, spec.name);
            let default = spec.default.unwrap_or("none");
            let kind = (spec.kind)();
            let change = how_it_changes(spec);
            writeln!(text, "{name} ({kind}; default {default}; {change})\n    {}", spec.doc)
        })
    })?;
    Ok(Exit::Success)
}

fn how_it_changes(spec: &Spec) -> &'static str {
    match spec.scope {
        _ if spec.needs_restart => "restart",
        Scope::Local => "local",
        Scope::Shared => "shared",
    }
}

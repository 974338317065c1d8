//! `weir fact`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;
use weir::status::FactStatus;
use weir_base::text::{duration, printable};

use crate::arguments::{checked_duration, parse_fact};
use crate::client::HostArgs;
use crate::http::FactList;
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    /// Show each fact of a running host
    List {
        /// Only the names that contain this text
        filter: Option<String>,
        #[command(flatten)]
        host: HostArgs,
    },
    /// Feed in facts on this host. A restart forgets them
    Set {
        /// A value is a number, a percentage, true or false. Either all are set, or none
        #[arg(required = true, value_name = "NAME=VALUE", value_parser = parse_fact)]
        facts: Vec<(String, f64)>,
        /// They read as stale after this long, such as 1m
        #[arg(long = "for", value_name = "DURATION", value_parser = checked_duration)]
        lifetime: String,
        #[command(flatten)]
        host: HostArgs,
    },
    /// Make facts that were fed in unknown
    Unset {
        /// Their names
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        host: HostArgs,
    },
}

pub(crate) fn run(command: Command, out: Output) -> anyhow::Result<Exit> {
    let list = match command {
        Command::List { filter, host } => {
            let mut list: FactList = host.client()?.get("/v1/facts")?;
            let filter = filter.unwrap_or_default();
            list.facts.retain(|name, _| name.contains(&filter));
            ensure!(!list.facts.is_empty(), "the host has no fact whose name contains `{filter}`");
            list
        }
        Command::Set { facts, lifetime, host } => {
            let set = BTreeMap::from_iter(facts);
            host.client()?.post("/v1/facts", &json!({ "set": set, "for": lifetime }))?
        }
        Command::Unset { names, host } => {
            host.client()?.post("/v1/facts", &json!({ "unset": names }))?
        }
    };
    out.show(&list, |text| {
        let line = |(name, fact): (&String, &FactStatus)| {
            (printable(&format!("{name} = {}", fact.value), 1024), remark(fact))
        };
        let rows: Vec<_> = list.facts.iter().map(line).collect();
        let width = rows.iter().map(|(line, _)| line.chars().count()).max().unwrap_or(0).min(72);
        rows.iter().try_for_each(|(line, remark)| match remark {
            Some(remark) => writeln!(text, "{line:width$}  {}", out.paint(Style::Dim, remark)),
            None => writeln!(text, "{line}"),
        })
    })?;
    Ok(Exit::Success)
}

fn remark(fact: &FactStatus) -> Option<String> {
    let time = |ms: u64| duration(Duration::from_secs(ms.div_ceil(1000)));
    if fact.stale {
        Some(format!("# stale, from {} ago", time(fact.age_ms)))
    } else {
        fact.fed.then(|| format!("# fed in, stale in {}", time(fact.expires_in_ms)))
    }
}

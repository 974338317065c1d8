//! `weir fleet status`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Write};

use serde_json::value::RawValue;
use weir_base::text::printable;
use weir_fleet::report::{HostReport, Progress};
use weir_fleet::view::{Discovery, FleetView, Member, list};

use crate::client::HostArgs;
use crate::output::{Exit, Output, Style};
use crate::table::{self, Cell, Table};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// List all overrides and alerts, not only the first
    #[arg(long)]
    all: bool,
}

pub(super) fn run(args: &Args, host: &HostArgs, out: Output) -> anyhow::Result<Exit> {
    let reply: Box<RawValue> = host.client()?.get("/v1/fleet")?;
    let view: FleetView = serde_json::from_str(reply.get())?;
    if let Some(error) = &view.error {
        out.warn(format_args!("this view may be old or incomplete: {error}"));
    } else if view.found_by == Discovery::None {
        out.note("this host knows of no others: give it ZooKeeper, or set `weir.fleet.hosts`");
    }
    let rows = if args.all { usize::MAX } else { 10 };
    out.show(&reply, |text| describe(text, &view, rows, out))?;
    Ok(Exit::Success)
}

fn describe(text: &mut String, view: &FleetView, rows: usize, out: Output) -> fmt::Result {
    writeln!(text, "{}\n", out.paint(Style::Bold, printable(&view.words, 2048)))?;
    let headings = ["Host", "State", "Version", "Writes", "Nearest its limit", "Agent", "Policies"];
    let mut hosts = vec![headings.map(|heading| Cell::styled(Style::Dim, heading)).into()];
    hosts.extend(view.hosts.iter().map(host_row));
    table::write(text, &hosts, out, "", usize::MAX)?;

    let sections = [
        ("Missing", by_host(view, |host| Vec::from_iter(host.missing.clone()))),
        ("Differences", view.differences.iter().map(|it| vec![Cell::new(it)]).collect()),
        ("Published", published(view)),
        ("Overrides", by_host(view, |host| host.report.overrides.clone())),
        ("Alerts", by_host(view, |host| host.report.alerts.clone())),
    ];
    table::write_sections(text, &sections, out, rows)
}

fn host_row(Member { missing, differs, report }: &Member) -> Vec<Cell> {
    let state = match report.health {
        _ if missing.is_some() => Cell::styled(Style::Red, "missing"),
        Some(health) if differs.is_empty() => Cell::styled(Style::of(health), health.name()),
        Some(health) => Cell::styled(Style::Yellow, format!("{}, differs", health.name())),
        None => Cell::styled(Style::Yellow, "unknown"),
    };
    let mut row = vec![Cell::new(&report.name), state];
    if report.is_bare() {
        let older = [Cell::new("older"), Cell::new(if report.locked { "locked" } else { "" })];
        row.extend(older.into_iter().filter(|_| missing.is_none()));
        return row;
    }
    row.extend([
        Cell::new(report.weir_version.as_deref().unwrap_or_default()),
        if report.locked { Cell::styled(Style::Red, "locked") } else { Cell::new("open") },
        Cell::new(report.nearest_limit.as_deref().unwrap_or("nothing")),
        Cell::new(if report.agents.is_empty() {
            "none".to_owned()
        } else {
            report.agents.join(", ")
        }),
        Cell::new(policies(report)),
    ]);
    row
}

fn policies(report: &HostReport) -> String {
    let modules = report.policies.iter().filter(|(_, policy)| !policy.builtin);
    let modules: Vec<_> =
        modules.map(|(name, policy)| format!("{name} {}", policy.label())).collect();
    if modules.is_empty() { "built-in".to_owned() } else { modules.join(", ") }
}

/// What the store has for each decision, by the latest manifest that any host has taken.
fn published(view: &FleetView) -> Table {
    let all = || view.live().flat_map(|it| &it.store).flat_map(|store| &store.policies);
    let decisions: BTreeSet<_> = all().map(|(decision, _)| decision).collect();
    let rows = decisions.into_iter().filter_map(|decision| {
        let of_hosts = || all().filter(|(it, _)| *it == decision).map(|(_, progress)| progress);
        let latest = of_hosts().max_by_key(|progress| progress.changed)?;
        let current: Vec<_> = of_hosts().filter(|it| it.changed == latest.changed).collect();
        // As for the stage itself, only canaries count once there are any.
        let has_canaries = current.iter().any(|it| it.is_canary);
        let sum = |count: fn(&Progress) -> u64| {
            current
                .iter()
                .filter(|it| it.is_canary || !has_canaries)
                .map(|it| count(it))
                .fold(0, u64::saturating_add)
        };
        let remark = match (current.iter().find_map(|it| it.halt.as_ref()), sum(|it| it.decisions))
        {
            (Some(halt), _) => format!("; it has halted {}", halt.why),
            (None, 0) => String::new(),
            (None, all) => {
                format!("; it disagreed on {} of {all} decisions", sum(|it| it.disagreed))
            }
        };
        Some(vec![Cell::new(decision), Cell::new(format!("{}{remark}", latest.published))])
    });
    rows.collect()
}

/// Each text once, with the hosts that have it.
fn by_host(view: &FleetView, texts: impl Fn(&Member) -> Vec<String>) -> Table {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    let mut order = Vec::new();
    for host in &view.hosts {
        for text in texts(host) {
            let names = hosts.entry(text.clone()).or_default();
            order.extend(names.is_empty().then_some(text));
            names.push(&*host.report.name);
        }
    }
    let row = |text| Some(vec![Cell::new(list(hosts.get(&text)?)), Cell::new(text)]);
    order.into_iter().filter_map(row).collect()
}

//! `weir status`: the content of the status page, in a terminal.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use weir::status::disk::{DiskStatus, WriterStatus};
use weir::status::fleet::{Discovery, FleetStatus};
use weir::status::proxy::ProxyStatus;
use weir::status::{AgentStatus, Alert, Headroom, PolicyStatus, Refusal, Source};
use weir_base::headroom::rank_and_describe;
use weir_base::status_builder::overall_health;
use weir_base::text::duration;

use crate::client::HostArgs;
use crate::output::{Exit, Output, Style, bar};
use crate::table::{self, Cell, Table};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// List everything, not only the most urgent and the latest
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    host: HostArgs,
}

pub(crate) fn run(args: Args, out: Output) -> anyhow::Result<Exit> {
    let report: Box<RawValue> = args.host.client()?.get("/v1/status")?;
    if out.is_json() {
        out.show(&report, |_| Ok(()))?;
        return Ok(Exit::Success);
    }
    let mut status: Status = serde_json::from_str(report.get())
        .context("the host runs another version of Weir: use that version, or `--json`")?;
    status.describe();
    let rows = if args.all { usize::MAX } else { 10 };
    let view = StatusView { status: &status, rows, out };
    out.show(&(), |text| view.write(text))?;
    Ok(Exit::Success)
}

/// Only the fields that are shown, so that hosts of other versions can be read too.
#[derive(Deserialize)]
struct Status {
    now: Timestamp,
    headroom: Vec<Headroom>,
    alerts: Vec<Alert>,
    policies: BTreeMap<String, PolicyStatus>,
    refusals: Vec<Refusal>,
    disk: DiskStatus,
    proxy: Option<ProxyStatus>,
    #[serde(default)]
    agents: Vec<AgentStatus>,
    #[serde(default)]
    failures: Vec<String>,
    #[serde(default)]
    fleet: FleetStatus,
}

impl Status {
    /// An older host sends neither ranks nor words, so they are derived from the figures.
    fn describe(&mut self) {
        rank_and_describe(&mut self.headroom);
        self.headroom.sort_by_key(|item| item.rank);
        for policy in self.policies.values_mut() {
            policy.words = weir_engine::policy::status::describe(policy);
        }
        for agent in &mut self.agents {
            agent.words = weir_guards::agents::describe(agent);
        }
        if let Some(proxy) = &mut self.proxy {
            proxy.words = weir_proxy::status::describe(proxy);
        }
    }
}

struct StatusView<'a> {
    status: &'a Status,
    /// The maximum rows in each table.
    rows: usize,
    out: Output,
}

impl StatusView<'_> {
    fn write(&self, text: &mut String) -> fmt::Result {
        let headroom = &self.status.headroom;
        table::write(text, &summary(self.status), self.out, "", usize::MAX)?;
        let sections = [
            ("Alerts", self.status.alerts.iter().map(alert_row).collect()),
            ("Headroom", headroom.iter().map(headroom_row).collect()),
            ("Agents", self.status.agents.iter().flat_map(agent_rows).collect()),
            ("Heaviest writers", self.status.disk.writers.iter().map(writer_row).collect()),
            ("ZooKeeper proxy", self.status.proxy.iter().flat_map(proxy_rows).collect()),
            ("Policies", self.policies()),
            ("Recent refusals", self.refusals()),
        ];
        table::write_sections(text, &sections, self.out, self.rows)
    }

    fn policies(&self) -> Table {
        let rows = self.status.policies.iter().map(|(decision, policy)| {
            let since =
                policy.history.first().map(|latest| format!(", {}", self.ago(latest.since)));
            vec![
                Cell::new(decision),
                Cell::new(match policy.source {
                    Source::Builtin => "built-in",
                    _ if policy.published => "published",
                    _ => "file",
                }),
                Cell::styled(Style::Dim, format!("{:.12}", policy.sha256)),
                Cell::new(format!("generation {}{}", policy.generation, since.unwrap_or_default())),
                remarks(policy),
            ]
        });
        rows.collect()
    }

    fn refusals(&self) -> Table {
        let rows = self.status.refusals.iter().map(|refusal| {
            vec![
                Cell::styled(Style::Dim, self.ago(refusal.at)),
                Cell::new(format!("{} {}", refusal.decision, refusal.subject)),
                Cell::new(format!("×{}", refusal.count)),
                Cell::new(&refusal.message),
            ]
        });
        rows.collect()
    }

    fn ago(&self, then: Timestamp) -> String {
        let seconds = self.status.now.duration_since(then).as_secs().max(1);
        format!("{} ago", duration(Duration::from_secs(seconds.unsigned_abs())))
    }
}

fn summary(status: &Status) -> Table {
    let row = |question, answer| vec![Cell::styled(Style::Bold, question), answer];
    let health = overall_health(&status.headroom, &status.alerts, &status.failures);
    let alerts = match status.alerts.len() {
        0 => String::new(),
        1 => ", with 1 alert".to_owned(),
        count => format!(", with {count} alerts"),
    };
    let mut rows =
        vec![row("Health", Cell::styled(Style::of(health), format!("{}{alerts}", health.name())))];
    if let Some(worst) = status.headroom.first() {
        let fullness = worst.words.share.as_ref().map(|share| format!("{share} of its limit"));
        let fullness = fullness.as_ref().unwrap_or(&worst.words.usage);
        rows.extend([
            row(
                "Nearest its limit",
                Cell::new(format!("{} {}: {fullness}", worst.kind, worst.name)),
            ),
            row("When it gets there", Cell::new(&worst.words.forecast)),
            row("What Weir is doing", Cell::new(&worst.action)),
        ]);
    }
    if status.fleet.found_by != Discovery::None {
        rows.push(row("Fleet", Cell::new(&status.fleet.words)));
    }
    rows
}

fn alert_row(alert: &Alert) -> Vec<Cell> {
    vec![Cell::styled(Style::Yellow, &alert.source), Cell::new(&alert.message)]
}

fn headroom_row(item: &Headroom) -> Vec<Cell> {
    let style = Style::of(item.health);
    let share = item.share().zip(item.words.share.as_ref());
    let gauge = share.map(|(share, percent)| format!("{} {percent:>4}", bar(share, 10)));
    vec![
        Cell::styled(style, item.health.name()),
        Cell::styled(style, gauge.unwrap_or_default()),
        Cell::new(format!("{} {}", item.kind, item.name)),
        Cell::new(&item.words.usage),
        Cell::new(format!("limit {}", item.words.forecast)),
        Cell::new(&item.action),
    ]
}

/// One for the agent, and one for each class of its writes. Its problems are among the alerts.
fn agent_rows(agent: &AgentStatus) -> impl Iterator<Item = Vec<Cell>> {
    let report = &agent.report;
    let state =
        Cell::styled(if agent.healthy { Style::Green } else { Style::Red }, &agent.words.state);
    let bound = report.hooks.values().filter(|hook| hook.bound).count();
    let about =
        format!("version {}, {bound} of {} hooks bound", report.server_version, report.hooks.len());
    let classes = agent.words.writes.iter().map(|(class, writes)| {
        vec![Cell::new(""), Cell::new(format!("{class} writes")), Cell::new(writes)]
    });
    std::iter::once(vec![state, Cell::new(&agent.name), Cell::new(about)]).chain(classes)
}

fn writer_row(writer: &WriterStatus) -> Vec<Cell> {
    let words = match writer.verdict.as_str() {
        "allow" => Cell::new(&writer.words),
        _ => Cell::styled(Style::Yellow, &writer.words),
    };
    vec![Cell::new(&writer.report.name), Cell::new(&writer.report.class), words]
}

/// Its warnings, and all that it finds while it only observes, are not among the refusals.
fn proxy_rows(proxy: &ProxyStatus) -> impl Iterator<Item = Vec<Cell>> {
    let current = proxy.findings.iter().filter(|recent| recent.standing).map(|recent| {
        let outcome = recent.finding.outcome.name().replace('_', " ");
        vec![Cell::styled(Style::Yellow, format!("{outcome}: {}", recent.finding.message))]
    });
    std::iter::once(vec![Cell::new(&proxy.words)]).chain(current)
}

/// What is unusual about a policy. The text of an error is among the alerts.
fn remarks(policy: &PolicyStatus) -> Cell {
    let shadow_error = policy.shadow.as_ref().and_then(|shadow| shadow.last_error.as_ref());
    let remarks = [
        policy.words.override_.clone(),
        policy.words.compiling.clone(),
        policy.last_error.as_ref().map(|_| "has an error".to_owned()),
        policy.words.faults.clone(),
        policy.words.shadow.as_ref().map(|agreement| format!("shadow {agreement}")),
        shadow_error.map(|_| "the shadow has an error".to_owned()),
    ];
    let text = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let has_error = policy.last_error.is_some() || shadow_error.is_some();
    if has_error { Cell::styled(Style::Red, text) } else { Cell::new(text) }
}

#[test]
fn a_status_without_words_gets_them() {
    let host = weir::Host::builder().build().unwrap();
    host.on_agent_report(weir::agents::AgentReport::default());
    let mut json = serde_json::to_value(host.status()).unwrap();
    json["policies"]["write"]["faults"]["count"] = 3.into();
    for part in ["/policies/write", "/agents/0"] {
        json.pointer_mut(part).unwrap().as_object_mut().unwrap().remove("words").unwrap();
    }
    let mut status: Status = serde_json::from_value(json).unwrap();
    status.describe();
    assert_eq!(status.policies["write"].words.faults.as_deref(), Some("failed calls: 3"));
    assert_eq!(status.agents[0].words.state, "impaired");
}

//! `weir status`: the story of the status page, in a terminal.

mod agents;
mod table;

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use weir::internals::agents::AgentStatus;
use weir::internals::policy::{OverrideKind, PolicyStatus, ShadowStatus, Source};
use weir::internals::proxy::ProxyStatus;
use weir::internals::settings::keys::proxy::Mode;
use weir::internals::text::{duration, size};
use weir::internals::{Alert, Headroom, Health, Refusal, Unit};

use self::table::{Cell, Table};
use crate::client::HostArgs;
use crate::output::{Exit, Output, Style, bar};
use crate::urgency;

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
    let status: Status = serde_json::from_str(report.get())
        .context("the host runs another version of Weir: use that version, or `--json`")?;
    let rows = if args.all { usize::MAX } else { 10 };
    let story = Story { status: &status, rows, out };
    out.show(&(), |text| story.tell(text))?;
    Ok(Exit::Success)
}

/// The part of the report that the story needs, which lets it read hosts of other versions.
#[derive(Deserialize)]
struct Status {
    now: Timestamp,
    headroom: Vec<Headroom>,
    alerts: Vec<Alert>,
    policies: BTreeMap<String, PolicyStatus>,
    refusals: Vec<Refusal>,
    proxy: Option<ProxyStatus>,
    #[serde(default)]
    agents: Vec<AgentStatus>,
}

struct Story<'a> {
    status: &'a Status,
    /// The most that a list shows.
    rows: usize,
    out: Output,
}

impl Story<'_> {
    fn tell(&self, text: &mut String) -> fmt::Result {
        let headroom = urgency::ranked(&self.status.headroom);
        if let Some(worst) = headroom.first() {
            summary(worst).write(text, self.out, "", usize::MAX)?;
        }
        let sections = [
            ("Alerts", self.alerts()),
            ("Headroom", headroom.into_iter().map(headroom_row).collect()),
            ("Agents", self.status.agents.iter().flat_map(agents::rows).collect()),
            ("ZooKeeper proxy", self.status.proxy.iter().flat_map(proxy_rows).collect()),
            ("Policies", self.policies()),
            ("Recent refusals", self.refusals()),
        ];
        for (title, table) in sections.iter().filter(|(_, table)| !table.is_empty()) {
            writeln!(text, "\n{}", self.out.paint(Style::Bold, title))?;
            table.write(text, self.out, "  ", self.rows)?;
        }
        Ok(())
    }

    fn alerts(&self) -> Table {
        let alerts = self.status.alerts.iter();
        alerts
            .map(|a| vec![Cell::styled(Style::Yellow, &a.source), Cell::new(&a.message)])
            .collect()
    }

    fn policies(&self) -> Table {
        let rows = self.status.policies.iter().map(|(decision, policy)| {
            let since = policy.history.first().map(|term| format!(", {}", self.ago(term.since)));
            vec![
                Cell::new(decision),
                Cell::new(if policy.source == Source::Builtin { "built-in" } else { "file" }),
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

fn summary(worst: &Headroom) -> Table {
    let fullness = urgency::share(worst).map(|share| format!("{} of its limit", percent(share)));
    let fullness = fullness.unwrap_or_else(|| usage(worst));
    let nearest = format!("{} {}: {fullness}", worst.kind, worst.name);
    [
        ("Nearest its limit", Cell::styled(health(worst).0, nearest)),
        ("When it gets there", Cell::new(forecast(worst))),
        ("What Weir is doing", Cell::new(&worst.action)),
    ]
    .into_iter()
    .map(|(question, answer)| vec![Cell::styled(Style::Bold, question), answer])
    .collect()
}

fn headroom_row(item: &Headroom) -> Vec<Cell> {
    let (style, health) = health(item);
    let share = urgency::share(item);
    let gauge = share.map(|share| format!("{} {:>4}", bar(share, 10), percent(share)));
    vec![
        Cell::styled(style, health),
        Cell::styled(style, gauge.unwrap_or_default()),
        Cell::new(format!("{} {}", item.kind, item.name)),
        Cell::new(usage(item)),
        Cell::new(format!("limit {}", forecast(item))),
        Cell::new(&item.action),
    ]
}

/// Its warnings, and all that it finds while it only observes, are not among the refusals.
fn proxy_rows(proxy: &ProxyStatus) -> impl Iterator<Item = Vec<Cell>> {
    let (routes, writes) = (&proxy.routes, &proxy.writes);
    let connections: u64 = routes.iter().map(|route| route.connections).sum();
    let tally = format!(
        "routes: {}; connections: {connections}; writes: {} refused, {} would be, {} warned of",
        routes.len(),
        writes.refused,
        writes.would_refuse,
        writes.warned
    );
    let mode = if proxy.mode == Mode::Enforce { "enforcing" } else { "observing" };
    let standing = proxy.findings.iter().filter(|recent| recent.standing).map(|recent| {
        let outcome = recent.finding.outcome.name().replace('_', " ");
        vec![Cell::styled(Style::Yellow, outcome), Cell::new(&recent.finding.message)]
    });
    std::iter::once(vec![Cell::new(mode), Cell::new(tally)]).chain(standing)
}

fn health(item: &Headroom) -> (Style, &'static str) {
    match item.health {
        Health::Ok => (Style::Green, "ok"),
        Health::Unknown => (Style::Yellow, "unknown"),
        Health::Warning => (Style::Yellow, "warning"),
        Health::Critical => (Style::Red, "critical"),
    }
}

fn usage(item: &Headroom) -> String {
    let amount =
        |value: u64| if item.unit == Unit::Bytes { size(value) } else { value.to_string() };
    match (item.used, item.limit) {
        (None, _) => "usage unknown".to_owned(),
        (Some(used), None) => format!("{}, with no limit", amount(used)),
        (Some(used), Some(limit)) => format!("{} of {}", amount(used), amount(limit)),
    }
}

/// When it reaches its limit.
fn forecast(item: &Headroom) -> String {
    const YEAR: f64 = 365.0 * 86_400.0;
    match (item.used, item.limit, item.seconds_to_limit) {
        (None, ..) => "unknown".to_owned(),
        (_, None, _) if item.health == Health::Unknown => "unknown".to_owned(),
        (_, None, _) => "never".to_owned(),
        _ if item.health == Health::Critical => "reached".to_owned(),
        (Some(used), Some(limit), _) if used >= limit => "reached".to_owned(),
        (.., None) => "not in sight".to_owned(),
        (.., Some(YEAR..)) => "in over a year".to_owned(),
        (.., Some(seconds)) => {
            format!("in {}", duration(Duration::from_secs(seconds.max(1.0) as u64)))
        }
    }
}

/// Rounded down, so that 100% is never shown early.
fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0 + 1e-9).floor())
}

/// What is unusual about a policy. The text of an error is among the alerts.
fn remarks(policy: &PolicyStatus) -> Cell {
    let overridden = policy.override_.as_ref().map(|in_force| match in_force.kind {
        OverrideKind::Promoted => "promoted",
        OverrideKind::RolledBack => "rolled back",
        OverrideKind::Faulting => "rolled back for faults",
    });
    let remarks = [
        overridden.map(str::to_owned),
        policy.last_error.as_ref().map(|_| "has an error".to_owned()),
        (policy.faults.count > 0).then(|| format!("failed calls: {}", policy.faults.count)),
        policy.shadow.as_ref().map(agreement),
    ];
    let text = remarks.into_iter().flatten().collect::<Vec<_>>().join("; ");
    if policy.last_error.is_some() { Cell::styled(Style::Red, text) } else { Cell::new(text) }
}

fn agreement(shadow: &ShadowStatus) -> String {
    match shadow.agreed + shadow.disagreed + shadow.faults {
        0 if shadow.last_error.is_some() => "shadow not running".to_owned(),
        0 => "shadow not asked yet".to_owned(),
        asked => format!("shadow agreed on {} of {asked}", shadow.agreed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::urgency::tests::headroom;

    #[test]
    fn a_forecast_never_passes_the_unknown_off_as_safe() {
        let growing = |seconds| Headroom { seconds_to_limit: Some(seconds), ..headroom("d", 5) };
        let forecasts = [
            (Headroom { used: None, ..growing(60.0) }, "unknown"),
            (Headroom { limit: None, ..growing(60.0) }, "never"),
            (headroom("d", 1000), "reached"),
            (headroom("d", 999), "not in sight"),
            (Headroom { health: Health::Critical, ..headroom("d", 0) }, "reached"),
            (Headroom { health: Health::Unknown, limit: None, ..headroom("d", 0) }, "unknown"),
            (growing(0.2), "in 1s"),
            (growing(12_000.0), "in 3h 20m"),
            (growing(f64::MAX), "in over a year"),
        ];
        for (item, expected) in forecasts {
            assert_eq!(forecast(&item), expected);
        }
        assert_eq!([0.9999, 0.29, 1.0].map(percent), ["99%", "29%", "100%"]);
    }
}

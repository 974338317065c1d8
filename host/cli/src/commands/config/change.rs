//! What `weir config set`, `unset` and `rollback` share.

use std::fmt::{self, Write};

use serde::Deserialize;
use serde_json::Value;
use weir::settings::{HostOutcome, Outcome};
use weir_base::text::printable;

use super::write_values;
use crate::client::HostArgs;
use crate::commands::history::describe_change;
use crate::http::Changed;
use crate::output::{Exit, Output, Style};

#[derive(Debug, clap::Args)]
pub(crate) struct ChangeArgs {
    /// Change only this host's own overrides, which needs neither ZooKeeper nor a writable disk
    #[arg(long)]
    local: bool,
    /// Check the change and show what it would do, without making it
    #[arg(long)]
    dry_run: bool,
    /// Why, for the history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    host: HostArgs,
}

impl ChangeArgs {
    pub(super) fn send(
        &self,
        route: &str,
        mut request: Value,
        out: Output,
    ) -> anyhow::Result<Exit> {
        if let Some(fields) = request.as_object_mut() {
            fields.insert("local".into(), self.local.into());
            // An older host refuses these, so they are sent only if they are wanted.
            fields.extend(self.dry_run.then(|| ("dry_run".into(), true.into())));
            fields.extend(self.reason.clone().map(|reason| ("reason".into(), reason.into())));
        }
        let reply: Value = self.host.client()?.post(route, &request)?;
        let changed = Changed::deserialize(&reply)?;
        changed.view.warnings.iter().for_each(|warning| out.warn(warning));
        if changed.changes.as_ref().is_some_and(Vec::is_empty) {
            out.show(&reply, |text| {
                writeln!(text, "nothing to change: that is in force, or was rolled back already")
            })?;
            return Ok(Exit::Success);
        }
        out.show(&reply, |text| self.describe(text, &changed, out))?;
        Ok(Exit::check(changed.hosts.iter().flatten().all(|it| it.outcome == Outcome::Applied)))
    }

    fn describe(&self, text: &mut String, changed: &Changed, out: Output) -> fmt::Result {
        for change in changed.changes.iter().flatten() {
            writeln!(text, "{}", describe_change(change))?;
        }
        if !self.dry_run {
            write_values(text, &changed.view, out, |_| true)?;
        }
        let verb = if self.dry_run { "would apply" } else { "applied" };
        if let Some(hosts) = &changed.hosts {
            for host in hosts {
                writeln!(text, "  {}: {}", printable(&host.host, 256), describe(host, verb, out))?;
            }
            let applied = hosts.iter().filter(|host| host.outcome == Outcome::Applied).count();
            writeln!(text, "{verb} on {applied} of {} hosts", hosts.len())?;
        } else {
            writeln!(text, "{verb} on this host")?;
        }
        if self.dry_run {
            writeln!(
                text,
                "this was a dry run: nothing has changed, and only this host checked it"
            )?;
        }
        Ok(())
    }
}

fn describe(host: &HostOutcome, verb: &str, out: Output) -> String {
    let (style, word, rest) = match &host.outcome {
        Outcome::Applied => (Style::Green, verb, String::new()),
        Outcome::Refused { error } if host.masked.is_empty() => {
            (Style::Red, "refused", format!(": {error}"))
        }
        Outcome::Refused { error } => (Style::Yellow, "masked", format!(": {error}")),
        _ if host.missing => (Style::Yellow, "missing", ", and gets it when it is back".to_owned()),
        _ => (Style::Yellow, "no answer yet", String::new()),
    };
    out.paint(style, word) + &printable(&rest, 2048)
}

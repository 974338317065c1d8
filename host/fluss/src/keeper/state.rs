//! What the keeper knows, and how that is reported as status, headroom and alerts.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use weir_base::alerts::Alert;
use weir_base::headroom::{Headroom, Health, Mark, Unit};
use weir_base::settings::Settings;
use weir_base::status_builder::StatusBuilder;
use weir_zookeeper::client::{Options, ZkError};
use weir_zookeeper::keys::FLUSS_ROOT;

use super::reader::Summary;
use super::table::{Table, warning_mark};
use super::trim_command::TrimCommand;
use crate::alerts;
use crate::keys::{ARCHIVE_DIR, MODE, Mode, STALL_COMMITS};
use crate::laketable;
use crate::names;
use crate::status::{RetentionStatus, Role, TableStatus, Totals};
use crate::trim::trimmer::MAX_LOST_TRIMS;

#[derive(Debug, Default)]
pub(super) struct RetentionState {
    pub(super) role: Role,
    /// Whether the figures are up to date, be they this host's or the reader's.
    pub(super) watching: bool,
    /// Whether ZooKeeper has refused a watch.
    pub(super) polling: bool,
    /// What the reader says, if that is another host.
    pub(super) reader: Option<Summary>,
    pub(super) error: Option<String>,
    /// Why it only observes, though it is set to trim.
    pub(super) hold: Option<String>,
    /// Why a trim could not be archived, if one were due.
    pub(super) archive_error: Option<String>,
    /// Whether nothing has been seen under Fluss's root.
    pub(super) no_fluss: bool,
    pub(super) totals: Totals,
    pub(super) tables: BTreeMap<u64, Table>,
}

/// Far more lake tables than a cluster has. Nodes past it are still trimmed, but not remembered.
pub(super) const MAX_TABLES: usize = 100_000;
/// Bounds the report, and with it the labels of the metrics.
const MAX_REPORTED: usize = 1_000;
/// Bounds the rows and the alerts that a person is shown.
const MAX_SHOWN: usize = 20;

impl RetentionState {
    /// Of the tables that this host has read. It has no host name.
    pub(super) fn summary(&self, settings: &Settings) -> Summary {
        let stall_commits = settings.get(&STALL_COMMITS);
        let stalled = self.tables.values().filter(|table| table.is_stalled(stall_commits));
        let unhealthy = self.tables.values().filter(|it| it.health(stall_commits) != Health::Ok);
        Summary {
            hostname: String::new(),
            watching: self.watching,
            table_count: self.tables.len() as u64,
            stalled_count: stalled.count() as u64,
            unhealthy_count: unhealthy.count() as u64,
        }
    }

    pub(super) fn report(
        &self,
        settings: &Settings,
        options: &Options,
        builder: &mut StatusBuilder,
    ) -> RetentionStatus {
        let fluss_root = &options.fluss_root;
        let stall_commits = settings.get(&STALL_COMMITS);
        let mut tables: Vec<TableStatus> =
            self.tables.iter().map(|(&id, table)| table.status(id, stall_commits)).collect();
        tables.sort_by_key(|table| std::cmp::Reverse((table.health, table.bytes)));
        let summary = self.reader.clone().unwrap_or_else(|| self.summary(settings));

        let mut raised = self.own_alerts(settings, fluss_root);
        let trim = LazyCell::new(|| TrimCommand::new(settings, options));
        raised.extend(tables.iter().flat_map(|it| self.alerts(it, || trim.for_table(it.id))));
        if raised.len() > MAX_SHOWN {
            let more = raised.split_off(MAX_SHOWN).len();
            let message = format!("{more} more alerts on lake tables: see `weir status --json`");
            raised.push(alerts::MORE_TABLE_ALERTS.alert(message));
        }
        builder.alerts.extend(raised);
        // Most tables always have one entry, and would hide those that can fill up.
        let can_fill = |table: &&TableStatus| table.health != Health::Ok || table.entries > Some(1);
        let shown = tables.iter().filter(can_fill).take(MAX_SHOWN);
        builder.headroom.extend(shown.map(|table| self.headroom(fluss_root, table)));

        tables.truncate(MAX_REPORTED);
        RetentionStatus {
            role: self.role,
            enforcing: settings.get(&MODE) == Mode::Enforce,
            watching: self.watching,
            error: self.error.clone().or_else(|| self.hold.clone()),
            reader: self.reader.as_ref().map(|reader| reader.hostname.clone()),
            table_count: summary.table_count,
            stalled_count: summary.stalled_count,
            totals: self.totals,
            tables,
        }
    }

    /// Those that are not about one table.
    fn own_alerts(&self, settings: &Settings, fluss_root: &str) -> Vec<Alert> {
        let errors = [&self.hold, &self.error, &self.archive_error];
        let mut failures = Vec::from_iter(errors.into_iter().flatten().cloned());
        let enforces = settings.get(&MODE) == Mode::Enforce;
        if enforces && settings.get(&ARCHIVE_DIR).is_none() {
            failures.push(format!("this host cannot trim until `{}` is set", ARCHIVE_DIR.name()));
        }
        if enforces && self.no_fluss {
            let key = FLUSS_ROOT.name();
            failures.push(format!("there are no Fluss tables under `{fluss_root}`: check `{key}`"));
        }
        let mut raised = Vec::from_iter(failures.iter().map(|it| alerts::KEEPER_FAILING.alert(it)));
        if self.polling {
            let message = format!("the keeper polls, because {}", ZkError::NoPersistentWatches);
            raised.push(alerts::KEEPER_POLLING.alert(message));
        }
        if let Some(Summary { hostname, unhealthy_count: count @ 1.., table_count, .. }) =
            &self.reader
        {
            raised.push(alerts::MORE_TABLE_ALERTS.alert(format!(
                "lake tables need attention ({count} of {table_count}): run `weir status` on \
                 `{hostname}`, which reads them"
            )));
        }
        raised
    }

    fn alerts(&self, table: &TableStatus, trim_command: impl Fn() -> String) -> Vec<Alert> {
        let TableStatus { id, name, lost_trims, .. } = table;
        let title = format!("table {id}{}", names::suffix(name.as_ref()));
        let mut raised = Vec::new();
        if let Some(error) = &table.error {
            raised.push(alerts::TRIM_FAILING.alert(format!("{title} cannot be trimmed: {error}")));
        } else if table.bytes > Some(warning_mark(table.budget_bytes))
            && let Some(why) = self.why_untrimmed(table, trim_command)
        {
            let message = format!("the znode of {title} is near its size limit, and {why}");
            raised.push(alerts::TABLE_NEAR_LIMIT.alert(message));
        }
        if let Some((_, notice)) = self.tables.get(id).and_then(|it| it.lake_notice.as_ref()) {
            raised.push(alerts::TRIM_PAST_BOUNDARY.alert(format!("{title} {notice}")));
        }
        if *lost_trims >= MAX_LOST_TRIMS {
            raised.push(alerts::TRIM_FAILING.alert(format!(
                "{title} has lost {lost_trims} trims in a row to Fluss's commits: \
                 pause its tiering until a trim succeeds"
            )));
        }
        if let Some(commits) = table.commits_since_readable.filter(|_| table.stalled) {
            raised.push(alerts::TABLE_STALLED.alert(format!(
                "{title} has made {commits} commits without a newer readable snapshot, and \
                 trimming cannot fix that: check the lake's compaction"
            )));
        }
        raised
    }

    /// None if a trim is on its way.
    fn why_untrimmed(
        &self,
        table: &TableStatus,
        trim_command: impl Fn() -> String,
    ) -> Option<String> {
        if table.would_drop == 0 {
            return Some(format!("nothing can be dropped: {}", table.reason));
        }
        if self.hold.is_some() {
            return Some("trims are on hold".to_owned());
        }
        (self.role == Role::Observer).then(|| {
            format!(
                "this host only observes: plan a trim with `{}`, or set `{}` to `enforce`, with `{}`",
                trim_command(),
                MODE.name(),
                ARCHIVE_DIR.name()
            )
        })
    }

    fn headroom(&self, fluss_root: &str, table: &TableStatus) -> Headroom {
        let action = match (table.would_drop, self.role) {
            _ if table.entries.is_none() => "leaving it alone".to_owned(),
            (0, Role::Observer) => "observing".to_owned(),
            (0, _) => "nothing to drop".to_owned(),
            (entries, Role::Observer) => format!("would drop {entries} entries"),
            (entries, Role::Standby) => format!("another host will drop {entries} entries"),
            (_, Role::Leader) if table.error.is_some() => "unable to trim".to_owned(),
            (entries, Role::Leader) => format!("dropping {entries} entries"),
        };
        let action = if table.stalled { format!("{action}; stalled") } else { action };
        let name = table.name.as_ref().map_or(String::new(), |name| format!("{name}: "));
        let action = format!("{name}{action}");
        let health = if self.watching { table.health } else { table.health.max(Health::Unknown) };
        let path = laketable::path(fluss_root, table.id);
        let mut item = Headroom::new("laketable", &path, Unit::Bytes, health, &action);
        item.marks.push(Mark { name: "warn".to_owned(), value: warning_mark(table.budget_bytes) });
        let seconds_to_limit = table.seconds_to_limit.filter(|_| self.watching);
        item.measured(table.bytes, table.bytes.map(|_| table.budget_bytes), seconds_to_limit)
    }
}

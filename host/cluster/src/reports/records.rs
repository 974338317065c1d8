//! The children of the znode `fleet`: the latest report of each host. It does no I/O.
//!
//! A record has the name of its host's registration, but is persistent. One whose registration is
//! gone is that of a missing host.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weir_fleet::report::{self, HostReport};
use weir_fleet::view::Member;
use weir_zookeeper::client::{Interest, Reading, Stat, Tree};

use crate::view::Hosts;
use crate::znodes::Registration;

#[derive(Clone, Debug, Default)]
pub(crate) struct Records {
    by_name: BTreeMap<String, Record>,
    /// Whether they are still being read for the first time.
    pub(super) is_loading: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Record {
    /// None if it cannot be read.
    pub(super) report: Option<HostReport>,
    pub(super) stat: Stat,
}

/// A live host writes its record at least this often, so that the record's age says when it left.
pub(super) const REWRITE_AFTER: Duration = Duration::from_hours(24);
const FORGET_AFTER: Duration = Duration::from_hours(8 * 24);
/// Hosts that get a new name at each start would otherwise fill the view.
const MAX_MISSING: usize = 200;

impl Tree for Records {
    fn interest(path: &str) -> Option<Interest> {
        match path {
            "" => Some(Interest::Folder),
            _ => (!path.contains('/')).then_some(Interest::Data(&[])),
        }
    }

    fn apply(&mut self, path: &str, reading: Reading) {
        self.by_name.remove(path);
        if let (Reading::Present(node), false) = (reading, path.is_empty()) {
            let data = Some(node.data).filter(|data| data.len() <= report::MAX_BYTES);
            let report = data.and_then(|data| serde_json::from_slice(&data).ok());
            self.by_name.insert(path.to_owned(), Record { report, stat: node.stat });
        }
    }
}

impl Records {
    pub(super) fn get(&self, name: &str) -> Option<&Record> {
        self.by_name.get(name)
    }

    /// The live hosts and the missing ones.
    pub(super) fn members(&self, hosts: &Hosts) -> Vec<Member> {
        let live = hosts.iter().map(|(name, host)| Member::live(self.report_of(name, host)));
        let missing = self.missing(hosts).into_iter().map(|(_, report)| {
            Member::missing(report.clone(), "it has no ZooKeeper session".to_owned())
        });
        live.chain(missing).collect()
    }

    /// The last record of each host that has not come back, with the name of its znode.
    pub(crate) fn missing(&self, hosts: &Hosts) -> Vec<(&str, &HostReport)> {
        let live = hosts.iter().map(|(name, host)| self.name_of(name, host));
        let mut names: BTreeSet<_> = live.collect();
        let mut left: Vec<_> = self.left(hosts).collect();
        left.sort_by_key(|(_, record)| Reverse(record.stat.modified_zxid));
        let reports = left.into_iter().filter_map(|(name, it)| Some((name, it.report.as_ref()?)));
        reports.filter(|(_, report)| names.insert(&report.name)).take(MAX_MISSING).collect()
    }

    /// The znodes that say nothing, or nothing recent, of a missing host.
    pub(super) fn outdated(&self, hosts: &Hosts, unix_ms: u64) -> Vec<&str> {
        let missing: BTreeSet<_> = self.missing(hosts).into_iter().map(|(name, _)| name).collect();
        let left = self.left(hosts);
        let outdated =
            left.filter(|(name, it)| !missing.contains(name) || it.age(unix_ms) > FORGET_AFTER);
        outdated.map(|(name, _)| name).collect()
    }

    /// The znode of the one live host that deletes outdated records.
    pub(super) fn cleaner<'a>(&self, hosts: &'a Hosts) -> Option<&'a String> {
        hosts.keys().find(|name| self.by_name.contains_key(*name))
    }

    fn left(&self, hosts: &Hosts) -> impl Iterator<Item = (&str, &Record)> {
        let records = self.by_name.iter().map(|(name, record)| (name.as_str(), record));
        records.filter(|(name, _)| !hosts.contains_key(*name))
    }

    /// A live host's name in the fleet.
    fn name_of<'a>(&'a self, name: &str, host: &'a Registration) -> &'a str {
        let reported = self.get(name).and_then(|record| Some(&record.report.as_ref()?.name));
        reported.or(host.server_id.as_ref()).unwrap_or(&host.hostname)
    }

    /// A release that writes no record still has a registration.
    fn report_of(&self, name: &str, host: &Registration) -> HostReport {
        self.get(name).and_then(|record| record.report.clone()).unwrap_or_else(|| HostReport {
            name: self.name_of(name, host).to_owned(),
            hostname: host.hostname.clone(),
            server_id: host.server_id.clone(),
            locked: host.disk_locked,
            ..HostReport::default()
        })
    }
}

impl Record {
    fn age(&self, unix_ms: u64) -> Duration {
        Duration::from_millis(unix_ms.saturating_sub(self.stat.modified_unix_ms.unsigned_abs()))
    }
}

#[cfg(test)]
mod tests {
    use weir_zookeeper::client::Node;

    use super::*;

    const DAY_MS: u64 = 86_400_000;

    fn records(written: &[(&str, &str, u64)]) -> Records {
        let mut records = Records::default();
        for (&(znode, name, day), modified_zxid) in written.iter().zip(1..) {
            let modified_unix_ms = (day * DAY_MS).cast_signed();
            let stat = Stat { modified_zxid, modified_unix_ms, ..Stat::default() };
            let data = format!(r#"{{"name": "{name}"}}"#).into_bytes();
            records.apply(znode, Reading::Present(Node { data, stat }));
        }
        records
    }

    #[test]
    fn a_host_is_missing_until_it_is_back_under_any_session_or_release() {
        let records = records(&[
            ("a", "restarted", 9),
            ("b", "restarted", 9),
            ("c", "downgraded", 9),
            ("d", "down", 9),
            ("e", "down", 9),
            ("f", "retired", 1),
            ("g", "\"", 9),
        ]);
        let older = Registration { server_id: Some("downgraded".into()), ..<_>::default() };
        let hosts = Hosts::new([("b".into(), Registration::default()), ("z".into(), older)].into());
        let missing: Vec<_> = records.missing(&hosts).into_iter().map(|(name, _)| name).collect();
        assert_eq!(missing, ["f", "e"]);
        assert_eq!(records.outdated(&hosts, 10 * DAY_MS), ["a", "c", "d", "f", "g"]);
        assert_eq!(records.members(&hosts).len(), 4);
    }
}

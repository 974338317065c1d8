//! All hosts side by side, and where they differ. It does no I/O.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weir_base::text::printable;
use weir_engine::decision::DecisionKind;

use crate::manifest::Release;
use crate::report::{HostReport, State};

/// The body of `GET /v1/fleet`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FleetView {
    /// How the hosts were found.
    pub found_by: Discovery,
    /// Why the list may be incomplete or old.
    pub error: Option<String>,
    /// The counts, for people.
    pub words: String,
    /// Each thing in which hosts differ, with who has what.
    pub differences: Vec<String>,
    /// Those that are missing come first, then those that differ, then the least healthy.
    pub hosts: Vec<Member>,
}

/// How a host finds the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Discovery {
    /// It knows of no other.
    #[default]
    None,
    /// They share an ensemble.
    ZooKeeper,
    /// `weir.fleet.hosts` lists them.
    List,
}

/// One host of the fleet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Member {
    /// Why it is not heard from. Its report is then the last that is known.
    pub missing: Option<String>,
    /// The policies and settings in which it differs from the store or from most hosts.
    #[serde(default)]
    pub differs: Vec<String>,
    /// What it says of itself.
    #[serde(flatten)]
    pub report: HostReport,
}

/// A policy or a setting that hosts should have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Policy(String),
    Setting(String),
}

impl Member {
    /// A host that is heard from.
    pub fn live(report: HostReport) -> Self {
        Self { report, ..Self::default() }
    }

    /// A host that is not, with what is known of it.
    pub fn missing(report: HostReport, why: String) -> Self {
        Self { missing: Some(why), ..Self::live(report) }
    }
}

impl FleetView {
    /// Compares the hosts, and puts them in order.
    pub fn new(found_by: Discovery, mut hosts: Vec<Member>, error: Option<String>) -> Self {
        hosts.sort_by(|a, b| natural(&a.report.name).cmp(&natural(&b.report.name)));
        let differences = compare(&mut hosts);
        hosts.sort_by_key(|host| {
            let Member { missing, differs, report } = host;
            Reverse((missing.is_some(), !differs.is_empty(), report.is_bare(), report.health))
        });
        let mut view = Self { found_by, error, words: String::new(), differences, hosts };
        view.words = view.describe();
        view
    }

    /// The hosts that are heard from.
    pub fn live(&self) -> impl Iterator<Item = &HostReport> {
        self.hosts.iter().filter(|host| host.missing.is_none()).map(|host| &host.report)
    }

    /// The names of the hosts of which something holds.
    pub fn names(&self, holds: impl Fn(&Member) -> bool) -> Vec<&str> {
        self.hosts.iter().filter(|host| holds(host)).map(|host| &*host.report.name).collect()
    }

    /// Such as `20 hosts; 1 missing (host 7); 2 locked (hosts 3, 4)`.
    fn describe(&self) -> String {
        let hosts = |count| if count == 1 { "host" } else { "hosts" };
        let mut text = format!("{} {}", self.hosts.len(), hosts(self.hosts.len()));
        for (what, names) in [
            ("missing", self.names(|host| host.missing.is_some())),
            ("different", self.names(|host| !host.differs.is_empty())),
            ("locked", self.names(|host| host.missing.is_none() && host.report.locked)),
        ] {
            if let count @ 1.. = names.len() {
                text += &format!("; {count} {what} ({} {})", hosts(count), list(&names));
            }
        }
        text
    }
}

/// Notes on each host what it differs in, and gives the differences in words.
fn compare(hosts: &mut [Member]) -> Vec<String> {
    let is_compared = |host: &&mut Member| host.missing.is_none() && !host.report.is_bare();
    let mut hosts: Vec<_> = hosts.iter_mut().filter(is_compared).collect();
    let mut subjects = BTreeSet::new();
    for Member { report, differs, .. } in &mut hosts {
        subjects.extend(report.policies.keys().cloned().map(Subject::Policy));
        subjects.extend(report.settings.keys().cloned().map(Subject::Setting));
        let published = report.store.iter().flat_map(|store| &store.policies);
        let unfollowed =
            published.filter(|(_, it)| matches!(it.state, State::Overridden | State::Failed));
        *differs = unfollowed.map(|(name, _)| Subject::Policy(name.clone()).name()).collect();
    }

    let mut differences = Vec::new();
    for subject in subjects.iter().take(MAX_SUBJECTS) {
        let mut groups = BTreeMap::<String, Vec<&mut Member>>::new();
        for host in &mut hosts {
            if let Some(value) = subject.value_in(&host.report) {
                groups.entry(value).or_default().push(host);
            }
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, hosts)| Reverse(hosts.len()));
        let [(_, most), (_, next), ..] = &*groups else { continue };
        // With no majority, all of them differ.
        let usual = usize::from(most.len() > next.len());
        differences.push(subject.describe(&groups));
        let odd = groups.into_iter().skip(usual).flat_map(|(_, hosts)| hosts);
        let name = subject.name();
        odd.filter(|host| !host.differs.contains(&name))
            .for_each(|it| it.differs.push(name.clone()));
    }
    differences
}

impl Subject {
    /// None if the host is not compared: it lacks the decision, or is meant to differ as a canary.
    fn value_in(&self, report: &HostReport) -> Option<String> {
        let is_canary = |name: &str| report.progress(name).is_some_and(|it| it.is_canary);
        match self {
            Self::Policy(name) => {
                Some(report.policies.get(name)?.label()).filter(|_| !is_canary(name))
            }
            Self::Setting(key) => {
                let mut decisions = DecisionKind::ALL.iter();
                let is_canarys =
                    decisions.any(|&it| is_canary(it.name()) && Release::may_have(it, key));
                let value = report.settings.get(key).map_or("not set", String::as_str);
                (!is_canarys).then(|| value.to_owned())
            }
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Policy(name) => printable(&format!("the `{name}` policy"), 128),
            Self::Setting(key) => printable(&format!("`{key}`"), 256),
        }
    }

    fn describe(&self, groups: &[(String, Vec<&mut Member>)]) -> String {
        let groups = groups.iter().take(MAX_LISTED).map(|(value, hosts)| {
            let names: Vec<_> = hosts.iter().map(|host| &*host.report.name).collect();
            format!("{} on {}", printable(value, 80), list(&names))
        });
        format!("hosts differ in {}: {}", self.name(), groups.collect::<Vec<_>>().join("; "))
    }
}

/// Such as `1, 2, 3, 4, 5 and 35 more`.
pub fn list(names: &[&str]) -> String {
    let shown: Vec<_> = names.iter().take(MAX_LISTED).map(|name| printable(name, 128)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Puts `ts-9` before `ts-10`.
pub(crate) fn natural(name: &str) -> (&str, usize, &str) {
    (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), name)
}

const MAX_LISTED: usize = 5;
/// Bounds the work. Hosts that report more than this differ in many of the first.
const MAX_SUBJECTS: usize = 200;

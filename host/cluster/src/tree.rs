//! This host's copy of Weir's own znodes.

use std::collections::BTreeMap;

use weir_base::audit::AuditEntry;
use weir_base::settings::Overrides;
use weir_base::{clock, text};
use weir_guards::admission::ledger::Ledger;
use weir_zookeeper::client::{Interest, Reading, Stat, Tree};
use weir_zookeeper::path::join;

use crate::history::{History, Observed};
use crate::loss::RecoveryRecord;
use crate::znodes::{
    self, HOSTS, LEDGER, LedgerHead, LedgerPage, RECOVERY, Registration, SETTINGS, SharedSettings,
};

/// What every host follows: all but the ledger's pages.
#[derive(Default)]
pub(super) struct WeirTree {
    /// By the name of their znodes.
    pub(super) hosts: BTreeMap<String, RegisteredHost>,
    pub(super) hosts_changed: bool,
    pub(super) root: Observed,
    pub(super) ledger: Observed,
    pub(super) settings: Observed,
    overrides: Overrides,
    pub(super) changes: Vec<AuditEntry>,
    pub(super) settings_zxid: i64,
    pub(super) recovery: RecoveryRecord,
    pub(super) recovery_stat: Option<Stat>,
    pub(super) unreadable: Unreadable,
}

/// The children of `ledger`, which only a host that counts follows.
pub(super) struct PageTree {
    pub(super) ledger: Ledger,
    /// The znode's version, for each page that has a znode.
    pub(super) versions: BTreeMap<usize, i32>,
    pub(super) unreadable: Unreadable,
}

/// Paths below a tree's root, each with the reason.
type Unreadable = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct RegisteredHost {
    pub(super) registration: Registration,
    pub(super) created_zxid: i64,
}

impl WeirTree {
    /// The shared settings, or `None` while their znode cannot be read.
    pub(super) fn overrides(&self) -> Option<&Overrides> {
        (self.settings != Observed::Unreadable).then_some(&self.overrides)
    }

    /// Why the ledger cannot be trusted, if its head or the record of losses cannot be read.
    pub(super) fn fault(&self, root: &str) -> Option<String> {
        let (path, why) =
            [LEDGER, RECOVERY].iter().find_map(|&it| self.unreadable.get_key_value(it))?;
        Some(ledger_fault(root, path, why))
    }
}

impl Tree for WeirTree {
    fn interest(path: &str) -> Option<Interest> {
        match path {
            "" => Some(Interest::Data(&[HOSTS, LEDGER, SETTINGS, RECOVERY])),
            HOSTS => Some(Interest::Folder),
            LEDGER | SETTINGS | RECOVERY => Some(Interest::Data(&[])),
            _ => host_name(path).map(|_| Interest::Data(&[])),
        }
    }

    fn apply(&mut self, path: &str, reading: Reading) {
        let unreadable = &mut self.unreadable;
        note_refusal(unreadable, path, &reading);
        if path.is_empty() {
            self.root = observed(&reading, Some(History::default()));
        } else if path == LEDGER {
            let head: Option<LedgerHead> = parse(unreadable, path, &reading, znodes::decode);
            self.ledger = observed(&reading, head.map(|head| head.history));
        } else if path == SETTINGS {
            let shared: Option<SharedSettings> = parse(unreadable, path, &reading, znodes::decode);
            self.settings = observed(&reading, shared.as_ref().map(|it| it.history.clone()));
            SharedSettings { overrides: self.overrides, changes: self.changes, .. } =
                shared.unwrap_or_default();
            self.settings_zxid = reading.stat().unwrap_or_default().modified_zxid;
        } else if path == RECOVERY {
            self.recovery = parse(unreadable, path, &reading, znodes::decode).unwrap_or_default();
            self.recovery_stat = reading.stat();
        } else if let Some(name) = host_name(path) {
            // Nobody rewrites another's registration, so one of a later version is read too.
            let decode = |data: &[u8]| {
                serde_json::from_slice(data).map_err(|e| format!("it cannot be read: {e}"))
            };
            let registration = parse(unreadable, path, &reading, decode);
            let created_zxid = reading.stat().unwrap_or_default().created_zxid;
            self.hosts.remove(name);
            self.hosts.extend(registration.map(|registration| {
                (name.to_owned(), RegisteredHost { registration, created_zxid })
            }));
            self.hosts_changed = true;
        }
    }
}

impl Default for PageTree {
    fn default() -> Self {
        let ledger = Ledger::new(znodes::PAGES);
        Self { ledger, versions: BTreeMap::new(), unreadable: Unreadable::new() }
    }
}

impl PageTree {
    /// Why the ledger cannot be used. If one page is unreadable, the total is unknown.
    pub(super) fn fault(&self, ledger_path: &str) -> Option<String> {
        self.unreadable.first_key_value().map(|(path, why)| ledger_fault(ledger_path, path, why))
    }
}

impl Tree for PageTree {
    fn interest(path: &str) -> Option<Interest> {
        match path {
            "" => Some(Interest::Folder),
            _ => znodes::page_number(path).map(|_| Interest::Data(&[])),
        }
    }

    fn apply(&mut self, path: &str, reading: Reading) {
        note_refusal(&mut self.unreadable, path, &reading);
        let Some(number) = znodes::page_number(path) else { return };
        let page = parse::<LedgerPage<_>>(&mut self.unreadable, path, &reading, znodes::decode);
        self.ledger.load(number, page.map(|it| it.reservations).unwrap_or_default(), clock::now());
        self.versions.remove(&number);
        self.versions.extend(reading.stat().map(|stat| (number, stat.version)));
    }
}

fn host_name(path: &str) -> Option<&str> {
    path.strip_prefix(HOSTS)?.strip_prefix('/').filter(|name| !name.contains('/'))
}

fn ledger_fault(root: &str, path: &str, why: &str) -> String {
    let path = join(root, path);
    text::printable(
        &format!("cannot use the ledger at `{}`: {why}", path.trim_end_matches('/')),
        512,
    )
}

fn note_refusal(unreadable: &mut Unreadable, path: &str, reading: &Reading) {
    match reading {
        Reading::Refused(error) => unreadable.insert(path.to_owned(), error.to_string()),
        _ => unreadable.remove(path),
    };
}

fn parse<T>(
    unreadable: &mut Unreadable,
    path: &str,
    reading: &Reading,
    decode: fn(&[u8]) -> Result<T, String>,
) -> Option<T> {
    let Reading::Present(node) = reading else { return None };
    decode(&node.data).map_err(|why| unreadable.insert(path.to_owned(), why)).ok()
}

/// `history` is `None` if the znode's data could not be parsed.
fn observed(reading: &Reading, history: Option<History>) -> Observed {
    match (reading, history) {
        (Reading::Absent, _) => Observed::Absent,
        (Reading::Present(node), Some(history)) => Observed::Present(node.stat, history),
        _ => Observed::Unreadable,
    }
}

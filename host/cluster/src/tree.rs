//! This host's copy of Weir's own znodes.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use weir_base::clock;
use weir_base::settings::Overrides;
use weir_guards::admission::ledger::Ledger;
use weir_zookeeper::client::{Interest, Reading, Tree};
use weir_zookeeper::path::below;

use crate::znodes::{self, HOSTS, LEDGER, LedgerPage, Registration, SETTINGS};

pub(super) struct WeirTree {
    /// By the name of their znodes.
    pub(super) hosts: BTreeMap<String, RegisteredHost>,
    pub(super) hosts_changed: bool,
    pub(super) ledger: Ledger,
    /// The znode's version, for each page that has a znode.
    pub(super) page_versions: BTreeMap<usize, i32>,
    /// `None` while the znode cannot be read.
    pub(super) settings: Option<Overrides>,
    pub(super) settings_zxid: i64,
    /// Paths below the root, each with the reason.
    pub(super) unreadable: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct RegisteredHost {
    pub(super) registration: Registration,
    pub(super) created_zxid: i64,
}

impl Default for WeirTree {
    fn default() -> Self {
        Self {
            hosts: BTreeMap::new(),
            hosts_changed: true,
            ledger: Ledger::new(znodes::PAGES),
            page_versions: BTreeMap::new(),
            settings: Some(Overrides::default()),
            settings_zxid: 0,
            unreadable: BTreeMap::new(),
        }
    }
}

impl WeirTree {
    /// A part of the ledger that cannot be read, without which the count is unknown.
    pub(super) fn ledger_fault(&self) -> Option<(&String, &String)> {
        self.unreadable.iter().find(|(path, _)| below(LEDGER, path).is_some())
    }

    fn parse<T: DeserializeOwned>(
        &mut self,
        path: &str,
        reading: &Reading,
        decode: fn(&[u8]) -> Result<T, String>,
    ) -> Option<T> {
        let Reading::Present(node) = reading else { return None };
        decode(&node.data).map_err(|why| self.unreadable.insert(path.to_owned(), why)).ok()
    }
}

impl Tree for WeirTree {
    fn interest(path: &str) -> Option<Interest> {
        match path.split_once('/') {
            None if path.is_empty() => Some(Interest::Data(&[HOSTS, LEDGER, SETTINGS])),
            None if path == HOSTS || path == LEDGER => Some(Interest::Folder),
            None if path == SETTINGS => Some(Interest::Data(&[])),
            Some((HOSTS, name)) if !name.contains('/') => Some(Interest::Data(&[])),
            _ => znodes::page_number(path).map(|_| Interest::Data(&[])),
        }
    }

    fn apply(&mut self, path: &str, reading: Reading) {
        match &reading {
            Reading::Refused(error) => self.unreadable.insert(path.to_owned(), error.to_string()),
            _ => self.unreadable.remove(path),
        };
        let stat = if let Reading::Present(node) = &reading { Some(node.stat) } else { None };
        if let Some(number) = znodes::page_number(path) {
            let page = self.parse::<LedgerPage<_>>(path, &reading, znodes::decode);
            let reservations = page.map(|page| page.reservations).unwrap_or_default();
            self.ledger.load(number, reservations, clock::now());
            self.page_versions.remove(&number);
            self.page_versions.extend(stat.map(|stat| (number, stat.version)));
        } else if let Some((HOSTS, name)) = path.split_once('/') {
            // Nobody rewrites another's registration, so one of a later version is read too.
            let decode = |data: &[u8]| {
                serde_json::from_slice(data).map_err(|e| format!("it cannot be read: {e}"))
            };
            let registration = self.parse(path, &reading, decode);
            let created_zxid = stat.unwrap_or_default().created_zxid;
            self.hosts.remove(name);
            self.hosts.extend(registration.map(|registration| {
                (name.to_owned(), RegisteredHost { registration, created_zxid })
            }));
            self.hosts_changed = true;
        } else if path == SETTINGS {
            let none_set = (reading == Reading::Absent).then(Overrides::default);
            self.settings = self.parse(path, &reading, znodes::decode).or(none_set);
            self.settings_zxid = stat.unwrap_or_default().modified_zxid;
        }
    }
}

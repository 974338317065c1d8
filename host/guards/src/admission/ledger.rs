//! The reservations, spread over a fixed number of pages so that a change rewrites little.

use std::collections::BTreeMap;
use std::time::Instant;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The reservations whose names hash alike. Each page is one file or one znode.
pub(crate) type Page = BTreeMap<String, Reservation>;

/// The KV buckets that are reserved under one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub(crate) buckets: u32,
    /// When it was made or renewed, by the clock of the host that did so.
    pub(crate) at: Timestamp,
    /// When this host first saw that. Age is counted from here, so no clock can cut it short.
    #[serde(skip)]
    pub(crate) seen: Option<Instant>,
}

/// All reservations, with the changes that are not stored yet.
#[derive(Debug)]
pub struct Ledger {
    pages: Vec<Page>,
    len: usize,
    /// The reserved buckets of each database that has some.
    in_use: BTreeMap<String, u64>,
    /// The pages with changes that are not stored yet, as they were before.
    originals: BTreeMap<usize, Page>,
}

impl Ledger {
    /// The number of pages is part of a stored format.
    pub fn new(pages: usize) -> Self {
        let pages = vec![Page::new(); pages.max(1)];
        Self { pages, len: 0, in_use: BTreeMap::new(), originals: BTreeMap::new() }
    }

    /// The number of reservations.
    #[expect(clippy::len_without_is_empty, reason = "no caller needs `is_empty`")]
    pub fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn in_use(&self) -> &BTreeMap<String, u64> {
        &self.in_use
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Reservation)> {
        self.pages.iter().flatten().map(|(name, reservation)| (&**name, reservation))
    }

    pub(crate) fn page_of(&self, name: &str) -> usize {
        crc32fast::hash(name.as_bytes()) as usize % self.pages.len()
    }

    /// One page, with its uncommitted changes. Empty if `number` is out of range.
    pub fn page(&self, number: usize) -> &Page {
        static NONE: Page = Page::new();
        self.pages.get(number).unwrap_or(&NONE)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Reservation> {
        self.page(self.page_of(name)).get(name)
    }

    /// Takes a page as it is stored. Names that belong on another page could never be released, and
    /// are left out.
    pub fn load(&mut self, number: usize, mut page: Page, now: Instant) {
        page.retain(|name, _| self.page_of(name) == number);
        for (name, reservation) in &mut page {
            let known = self.get(name).filter(|known| known.at == reservation.at);
            reservation.seen = known.map_or(Some(now), |known| known.seen);
        }
        self.replace(number, page);
    }

    /// Makes, renews or with `None` ends a reservation, until [`commit`](Self::commit) or
    /// [`roll_back`](Self::roll_back).
    pub(crate) fn put(&mut self, name: &str, reservation: Option<Reservation>) {
        let number = self.page_of(name);
        let Some(page) = self.pages.get_mut(number) else { return };
        self.originals.entry(number).or_insert_with(|| page.clone());
        let old = page.remove(name);
        page.extend(reservation.clone().map(|reservation| (name.to_owned(), reservation)));
        self.update_counts(name, old.as_ref(), reservation.as_ref());
    }

    /// The numbers of the pages that must be stored.
    pub fn changed(&self) -> impl Iterator<Item = usize> {
        self.originals.keys().copied()
    }

    /// Keeps the changes since the last commit.
    pub fn commit(&mut self) {
        self.originals.clear();
    }

    /// Undoes the changes since the last commit.
    pub fn roll_back(&mut self) {
        for (number, page) in std::mem::take(&mut self.originals) {
            self.replace(number, page);
        }
    }

    fn replace(&mut self, number: usize, page: Page) {
        page.iter().for_each(|(name, new)| self.update_counts(name, None, Some(new)));
        let old = self.pages.get_mut(number).map(|old| std::mem::replace(old, page));
        old.iter().flatten().for_each(|(name, old)| self.update_counts(name, Some(old), None));
    }

    fn update_counts(&mut self, name: &str, old: Option<&Reservation>, new: Option<&Reservation>) {
        self.len = self.len + usize::from(new.is_some()) - usize::from(old.is_some());
        let [old, new] = [old, new].map(|r| r.map_or(0, |r| u64::from(r.buckets)));
        adjust(&mut self.in_use, database_of(name), new, old);
    }
}

/// A name up to its first dot.
pub(crate) fn database_of(name: &str) -> &str {
    name.split_once('.').map_or(name, |(database, _)| database)
}

/// Changes one database's count, and keeps none that is zero.
pub(super) fn adjust(counts: &mut BTreeMap<String, u64>, database: &str, more: u64, less: u64) {
    let (database, count) = counts.remove_entry(database).unwrap_or_else(|| (database.into(), 0));
    let count = count.saturating_add(more).saturating_sub(less);
    if count > 0 {
        counts.insert(database, count);
    }
}

/// An upper bound on the bytes that a reservation adds to its page's JSON.
pub(super) fn stored_bytes(name: &str) -> u64 {
    let escapes = name.bytes().filter(|byte| matches!(byte, b'"' | b'\\')).count();
    (name.len() + escapes + ENTRY_BYTES) as u64
}

const ENTRY_BYTES: usize =
    r#""":{"buckets":4294967295,"at":"2000-01-01T00:00:00.000000000Z"},"#.len();

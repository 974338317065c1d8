//! What the host that reads the lists asks of ZooKeeper next. It takes the time as an argument and
//! does no I/O.
//!
//! A list that has just changed is read at once. All else is paced. A *scan* lists the tables, takes
//! the stat of each one's node, and then reads those that are not as remembered, the largest first.

use std::time::{Duration, Instant};

use super::queue::Queue;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// List the tables, for [`Schedule::on_listed`].
    List,
    /// Take these tables' stats, for [`Schedule::on_compared`].
    Compare(Vec<u64>),
    /// Read a list that has changed.
    Follow(u64),
    /// Read a list again, for [`Schedule::on_reloaded`].
    Reload(u64),
}

pub(super) struct Schedule {
    changed: Queue,
    list_due: bool,
    /// The tables that the scan has not reached. It takes them from the end.
    unchecked: Vec<u64>,
    /// The sizes and ids of the lists that the scan has found so far.
    found: Vec<(u64, u64)>,
    outdated: Queue,
    paused_until: Instant,
    /// The earliest time for another scan.
    rescan_at: Instant,
}

/// The list, and the count of its stall.
const REQUESTS_PER_LIST: usize = 2;
const BATCH: usize = 100;
/// A thousand a second.
const PAUSE_PER_REQUEST: Duration = Duration::from_millis(1);
/// 10 MB a second.
const PAUSE_PER_BYTE: Duration = Duration::from_nanos(100);
/// Keeps polling at a hundred requests a second on average.
const REST_PER_TABLE: Duration = Duration::from_millis(10);

impl Schedule {
    /// It begins with a scan.
    pub(super) fn new(now: Instant) -> Self {
        Self {
            changed: Queue::default(),
            list_due: true,
            unchecked: Vec::new(),
            found: Vec::new(),
            outdated: Queue::default(),
            paused_until: now,
            rescan_at: now,
        }
    }

    /// When [`next`](Self::next) has a step to give, if ever.
    pub(super) fn due_at(&self, now: Instant) -> Option<Instant> {
        if !self.changed.is_empty() {
            return Some(now);
        }
        self.has_paced_work().then_some(self.paused_until)
    }

    /// Paced steps come first, since their pauses leave room for the others.
    pub(super) fn next(&mut self, now: Instant) -> Option<Step> {
        if now < self.paused_until || !self.has_paced_work() {
            let table_id = self.changed.pop()?;
            return Some(Step::Follow(table_id));
        }
        if std::mem::take(&mut self.list_due) {
            return Some(Step::List);
        }
        match self.unchecked.len().min(BATCH) {
            0 => self.outdated.pop().map(Step::Reload),
            size => Some(Step::Compare(self.unchecked.split_off(self.unchecked.len() - size))),
        }
    }

    pub(super) fn on_changed(&mut self, table_id: u64) {
        self.changed.extend([table_id]);
    }

    pub(super) fn on_outdated(&mut self, table_id: u64) {
        self.outdated.extend([table_id]);
    }

    /// `table_ids` has those to check first at its end.
    pub(super) fn on_listed(&mut self, now: Instant, table_ids: Vec<u64>) {
        self.rescan_at = now + times(REST_PER_TABLE, table_ids.len());
        self.unchecked = table_ids;
    }

    /// Of `count` tables, those in `found` must be read. Each comes after its size.
    pub(super) fn on_compared(&mut self, now: Instant, count: usize, found: Vec<(u64, u64)>) {
        self.paused_until = now + times(PAUSE_PER_REQUEST, count);
        self.found.extend(found);
        if self.unchecked.is_empty() {
            self.found.sort_unstable();
            self.outdated.extend(self.found.drain(..).rev().map(|(_, table_id)| table_id));
        }
    }

    pub(super) fn on_reloaded(&mut self, now: Instant, bytes: usize) {
        let pause = times(PAUSE_PER_REQUEST, REQUESTS_PER_LIST) + times(PAUSE_PER_BYTE, bytes);
        self.paused_until = now + pause;
    }

    /// Begins another scan, if the last one is over and was long enough ago.
    pub(super) fn rescan(&mut self, now: Instant) {
        self.list_due |= !self.has_paced_work() && now >= self.rescan_at;
    }

    pub(super) fn has_paced_work(&self) -> bool {
        self.list_due || !self.unchecked.is_empty() || !self.outdated.is_empty()
    }
}

fn times(each: Duration, count: usize) -> Duration {
    each.saturating_mul(count.try_into().unwrap_or(u32::MAX))
}

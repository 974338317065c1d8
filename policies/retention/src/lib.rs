//! The built-in `retention` policy: once a list nears its budget, the oldest entries that may go
//! are dropped until there is room again. What the lake has expired goes first, and what it retains
//! only if a trim is still due then.

mod settings;

use weir_sdk::retention::{self, Entry, Input, Ruling};
use weir_sdk::{Invalid, Policy, Settings, facts};

use crate::settings::{EARLIEST_SNAPSHOT, KEEP_RECENT};

struct OldestFirst {
    /// The share of the budget past which a trim begins.
    trim_ratio: f64,
    /// The share that a trim aims for. The gap keeps trims, and so races with the writer, rare.
    target_ratio: f64,
    max_entries: u64,
    keep_recent: u64,
    /// By list name, the operator's floor: the first id that must stay.
    earliest_snapshots: Vec<(String, i64)>,
}

/// The first id that the list's lake still retains, if the host has found it.
const LAKE_EARLIEST: &str = "weir.lake.earliest-snapshot";

retention::export!(OldestFirst);

impl Policy for OldestFirst {
    type Input = Input;
    type Answer = Ruling;

    fn configure(settings: &mut Settings) -> Result<Self, Invalid> {
        settings::read(settings)
    }

    fn decide(&self, input: &Input) -> Option<Ruling> {
        let share = |ratio: f64| (input.budget_bytes as f64 * ratio) as u64;
        let (bytes, count) = (input.total_bytes, input.entries.len() as u64);
        let trim_mark = share(self.trim_ratio);
        let (max_bytes, mut reason) = if bytes > trim_mark {
            let target = share(self.target_ratio);
            (target, format!("{bytes} bytes is past the mark of {trim_mark}, so aim for {target}"))
        } else if count > self.max_entries {
            (u64::MAX, format!("{count} entries is past the maximum of {}", self.max_entries))
        } else {
            let reason = format!("{bytes} bytes is within the mark of {trim_mark}");
            return Some(Ruling { drop: Vec::new(), reason });
        };
        let floor = self.earliest_snapshot(&input.name);
        let old_enough = count.saturating_sub(self.keep_recent) as u32;
        let droppable = (0..old_enough).zip(&input.entries).filter(|(_, entry)| !entry.protected);
        let is_held = |entry: &Entry| floor.is_some_and(|floor| entry.id >= floor);
        let unheld = droppable.clone().filter(|(_, entry)| !is_held(entry));
        let lake = facts::known(LAKE_EARLIEST).map(|id| id as i64);
        let is_retained = |entry: &Entry| lake.is_some_and(|earliest| entry.id >= earliest);
        let mut retained = unheld.clone().filter(|(_, entry)| is_retained(entry)).peekable();

        let max_entries = self.max_entries;
        let mut trim = Trim { drop: Vec::new(), bytes, count, max_bytes, max_entries };
        trim.take(unheld.filter(|(_, entry)| !is_retained(entry)));
        if let Some(earliest) = lake.filter(|_| !trim.is_enough() && retained.peek().is_some()) {
            if trim.bytes <= trim_mark && trim.count <= max_entries {
                reason += &format!(
                    "; it stops short, as the lake retains the snapshots from {earliest} on"
                );
                return Some(Ruling { drop: trim.drop, reason });
            }
            let count = trim.take(retained);
            reason += &format!(
                "; the lake retains the snapshots from {earliest} on, but {count} of those go too, \
                 as the list is too large with them"
            );
        }
        if !trim.is_enough() {
            reason += &match droppable.filter(|(_, entry)| is_held(entry)).count() {
                0 => format!("; it falls short, as the rest are protected or under {KEEP_RECENT}"),
                held => format!(
                    "; it falls short, as the lake still retains {held} more: raise or unset \
                     {EARLIEST_SNAPSHOT}<table>"
                ),
            };
        }
        Some(Ruling { drop: trim.drop, reason })
    }
}

/// The positions to drop so far, and the list that is left.
struct Trim {
    drop: Vec<u32>,
    bytes: u64,
    count: u64,
    max_bytes: u64,
    max_entries: u64,
}

impl Trim {
    fn is_enough(&self) -> bool {
        self.bytes <= self.max_bytes && self.count <= self.max_entries
    }

    /// Drops entries until that is enough, and gives how many.
    fn take<'a>(&mut self, entries: impl Iterator<Item = (u32, &'a Entry)>) -> u64 {
        let before = self.count;
        for (position, entry) in entries {
            if self.is_enough() {
                break;
            }
            self.drop.push(position);
            self.bytes = self.bytes.saturating_sub(entry.bytes);
            self.count -= 1;
        }
        before - self.count
    }
}

impl OldestFirst {
    fn earliest_snapshot(&self, list: &str) -> Option<i64> {
        self.earliest_snapshots.iter().find(|(name, _)| name == list).map(|&(_, id)| id)
    }
}

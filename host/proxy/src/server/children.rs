//! How large the child lists are, as far as the traffic shows.
//!
//! A listing gives the exact size. Creates and deletes move it from there, or from zero.

use std::collections::HashMap;

/// The bytes that the parents' paths may take, each with [`ENTRY`] added.
const MAX_WEIGHT: usize = 1 << 20;
const ENTRY: usize = 64;

#[derive(Debug, Default)]
pub(super) struct ChildLists {
    names: HashMap<Box<[u8]>, u64>,
    weight: usize,
}

impl ChildLists {
    /// Changes the bytes of the names under `parent`, and gives them before and after.
    pub(super) fn update(&mut self, parent: &[u8], change: impl FnOnce(u64) -> u64) -> (u64, u64) {
        if let Some(bytes) = self.names.get_mut(parent) {
            let before = std::mem::replace(bytes, change(*bytes));
            return (before, *bytes);
        }
        let bytes = change(0);
        if bytes > 0 {
            while self.weight > MAX_WEIGHT {
                self.forget_smaller_half();
            }
            self.weight += parent.len() + ENTRY;
            self.names.insert(parent.into(), bytes);
        }
        (0, bytes)
    }

    fn forget_smaller_half(&mut self) {
        let mut lists: Vec<_> = self.names.drain().collect();
        lists.sort_unstable_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
        lists.truncate(lists.len() / 2);
        self.weight = lists.iter().map(|(parent, _)| parent.len() + ENTRY).sum();
        self.names.extend(lists);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_small_lists_is_bounded_and_spares_the_large_one() {
        let mut lists = ChildLists::default();
        lists.update(b"/large", |_| 900_000);
        for parent in 0..100_000 {
            lists.update(format!("/small/{parent}").as_bytes(), |bytes| bytes + 20);
        }
        assert!(lists.names.len() <= MAX_WEIGHT / ENTRY);
        assert_eq!(lists.update(b"/large", |bytes| bytes + 28), (900_000, 900_028));
    }
}

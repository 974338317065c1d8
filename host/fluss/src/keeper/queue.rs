//! Which table is next.

use std::collections::{HashSet, VecDeque};

/// The tables to check, each once and in turn, so that a busy one starves no other.
#[derive(Default)]
pub(super) struct Queue {
    order: VecDeque<u64>,
    members: HashSet<u64>,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub(super) fn extend(&mut self, table_ids: impl IntoIterator<Item = u64>) {
        self.order.extend(table_ids.into_iter().filter(|&id| self.members.insert(id)));
    }

    pub(super) fn pop(&mut self) -> Option<u64> {
        let table_id = self.order.pop_front()?;
        self.members.remove(&table_id);
        Some(table_id)
    }
}

//! The order in which a table's entries were committed, pieced together from its archives.
//!
//! No single list shows it: a protected entry outlives its neighbours, Fluss drops entries of its
//! own accord, and archives can be restored in any order. So each archive records the whole list
//! that it was cut from, and the lists are merged on the entries that they share.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::Fingerprint;

/// Every entry seen so far, the oldest first. An archived one can carry a `T`.
#[derive(Debug)]
pub struct History<T> {
    slots: Vec<HistoryEntry<T>>,
}

#[derive(Debug)]
struct HistoryEntry<T> {
    fingerprint: Fingerprint,
    /// Its position in the latest list, if it is there.
    position: Option<usize>,
    archived: bool,
    load: Option<T>,
}

impl<T> History<T> {
    pub(crate) fn new() -> Self {
        Self { slots: Vec::new() }
    }

    /// Merges in a later list, whose order is never changed. `archived` tells, for each position
    /// in turn, whether that entry went to an archive, and with what load.
    pub(crate) fn absorb(
        &mut self,
        list: &[Fingerprint],
        mut archived: impl FnMut(usize) -> Option<Option<T>>,
    ) {
        let matches = self.align(list);
        // An entry that the list lacks goes before the first that followed it. If none did, it is
        // still older than the commits at the list's end that no earlier list had.
        let mut before = matches.iter().rev().flatten().next().map_or(0, |last| last + 1);
        let mut gone: Vec<Vec<HistoryEntry<T>>> = (0..=list.len()).map(|_| Vec::new()).collect();
        let mut known = HashMap::new();
        for (slot, position) in self.slots.drain(..).zip(matches).rev() {
            if let Some(position) = position {
                before = before.min(position);
                known.insert(position, slot);
            } else if let Some(gap) = gone.get_mut(before) {
                gap.push(HistoryEntry { position: None, ..slot });
            }
        }

        for (position, gap) in gone.into_iter().enumerate() {
            self.slots.extend(gap.into_iter().rev());
            let Some(&fingerprint) = list.get(position) else { break };
            let new = HistoryEntry { fingerprint, position: None, archived: false, load: None };
            let mut slot = known.remove(&position).unwrap_or(new);
            slot.position = Some(position);
            if let Some(load) = archived(position) {
                slot.archived = true;
                slot.load = slot.load.or(load);
            }
            self.slots.push(slot);
        }
    }

    /// For each slot, the position in `list` of the same entry. A retried commit can store one
    /// entry twice: then the copies that were last seen to stay are taken to be the ones that did.
    fn align(&self, list: &[Fingerprint]) -> Vec<Option<usize>> {
        let mut copies: HashMap<Fingerprint, (Vec<usize>, Vec<_>)> = HashMap::new();
        for (position, &fingerprint) in list.iter().enumerate() {
            copies.entry(fingerprint).or_default().0.push(position);
        }
        for (index, slot) in self.slots.iter().enumerate() {
            if let Some((_, slots)) = copies.get_mut(&slot.fingerprint) {
                let listed = slot.position.is_some();
                slots.push((listed && !slot.archived, listed, index));
            }
        }

        let mut matches = vec![None; self.slots.len()];
        for (positions, mut slots) in copies.into_values() {
            slots.sort_unstable_by(|a, b| b.cmp(a));
            slots.truncate(positions.len());
            slots.sort_unstable_by_key(|&(_, _, index)| index);
            for ((_, _, index), position) in slots.into_iter().zip(positions) {
                if let Some(matched) = matches.get_mut(index) {
                    *matched = Some(position);
                }
            }
        }
        matches
    }

    /// The positions in the latest list whose entries are in an archive, ascending.
    pub(crate) fn archived_positions(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().filter(|slot| slot.archived).filter_map(|slot| slot.position)
    }

    /// How many loads belong to entries that the latest list has.
    pub fn present(&self) -> usize {
        self.slots.iter().filter(|slot| slot.position.is_some() && slot.load.is_some()).count()
    }

    /// The other loads, each with the position in the latest list that it belongs before.
    pub fn absent(&self) -> Vec<(usize, &T)> {
        let (mut absent, mut next) = (Vec::new(), 0);
        for slot in &self.slots {
            match slot.position {
                Some(position) => next = position + 1,
                None => absent.extend(slot.load.as_ref().map(|load| (next, load))),
            }
        }
        absent
    }
}

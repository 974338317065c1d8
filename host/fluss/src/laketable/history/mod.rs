//! The order in which a table's entries were committed, pieced together from its archives.
//!
//! No single list shows it: a protected entry outlives its neighbours, Fluss drops entries by
//! itself, and archives can be restored in any order. So each archive records the whole list as it
//! was before the trim, and the lists are merged on the entries that they share.

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use super::Fingerprint;

/// Every entry seen so far, the oldest first. An archived one can carry a `T`.
#[derive(Debug, Default)]
pub struct History<T> {
    entries: Vec<HistoryEntry<T>>,
}

#[derive(Debug)]
struct HistoryEntry<T> {
    fingerprint: Fingerprint,
    /// Its position in the latest list, if it is there.
    position: Option<usize>,
    archived: bool,
    payload: Option<T>,
}

impl<T> History<T> {
    /// Merges in a later list, whose order is never changed. `archived` returns, for each position
    /// in turn, whether that entry went to an archive, and with what payload.
    pub(crate) fn merge(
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
        for (entry, position) in self.entries.drain(..).zip(matches).rev() {
            if let Some(position) = position {
                before = before.min(position);
                known.insert(position, entry);
            } else if let Some(gap) = gone.get_mut(before) {
                gap.push(HistoryEntry { position: None, ..entry });
            }
        }

        for (position, gap) in gone.into_iter().enumerate() {
            self.entries.extend(gap.into_iter().rev());
            let Some(&fingerprint) = list.get(position) else { break };
            let new = HistoryEntry { fingerprint, position: None, archived: false, payload: None };
            let mut entry = known.remove(&position).unwrap_or(new);
            entry.position = Some(position);
            if let Some(payload) = archived(position) {
                entry.archived = true;
                entry.payload = entry.payload.or(payload);
            }
            self.entries.push(entry);
        }
    }

    /// For each known entry, the position in `list` of the same entry. A retried commit can store
    /// one entry twice: then the copies that were last seen to stay are taken to be the ones that
    /// did.
    fn align(&self, list: &[Fingerprint]) -> Vec<Option<usize>> {
        let mut copies: HashMap<Fingerprint, (Vec<usize>, Vec<_>)> = HashMap::new();
        for (position, &fingerprint) in list.iter().enumerate() {
            copies.entry(fingerprint).or_default().0.push(position);
        }
        for (index, entry) in self.entries.iter().enumerate() {
            if let Some((_, entries)) = copies.get_mut(&entry.fingerprint) {
                let listed = entry.position.is_some();
                entries.push((listed && !entry.archived, listed, index));
            }
        }

        let mut matches = vec![None; self.entries.len()];
        for (positions, mut entries) in copies.into_values() {
            entries.sort_unstable_by(|a, b| b.cmp(a));
            entries.truncate(positions.len());
            entries.sort_unstable_by_key(|&(_, _, index)| index);
            for ((_, _, index), position) in entries.into_iter().zip(positions) {
                if let Some(matched) = matches.get_mut(index) {
                    *matched = Some(position);
                }
            }
        }
        matches
    }

    /// The positions in the latest list whose entries are in an archive, ascending.
    pub(crate) fn archived_positions(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().filter(|entry| entry.archived).filter_map(|entry| entry.position)
    }

    /// How many payloads belong to entries that the latest list has.
    pub fn present(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.position.is_some() && entry.payload.is_some())
            .count()
    }

    /// The other payloads, each with the position in the latest list that it belongs before.
    pub fn absent(&self) -> Vec<(usize, &T)> {
        let (mut absent, mut next) = (Vec::new(), 0);
        for entry in &self.entries {
            match entry.position {
                Some(position) => next = position + 1,
                None => absent.extend(entry.payload.as_ref().map(|payload| (next, payload))),
            }
        }
        absent
    }
}

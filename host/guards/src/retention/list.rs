//! A list of snapshots as its owner describes it, and which of them are protected.

use weir_engine::decision::retention::{Entry, Input};

/// One entry of a [`SnapshotList`].
///
/// ```
/// let snapshot = weir::retention::Snapshot::new(41, 206).readable(true).pinned(false);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Snapshot(Entry);

impl Snapshot {
    /// A snapshot whose removal frees `bytes`. Ids may repeat and go backwards.
    pub fn new(id: i64, bytes: u64) -> Self {
        Self(Entry { id, bytes, ..Entry::default() })
    }

    /// Whether readers can use it. By default they cannot.
    pub fn readable(self, readable: bool) -> Self {
        Self(Entry { readable, ..self.0 })
    }

    /// Whether it must stay whatever the policy answers.
    pub fn pinned(self, pinned: bool) -> Self {
        Self(Entry { protected: pinned, ..self.0 })
    }

    /// When it was made, in milliseconds since 1970, for policies that go by age.
    pub fn unix_ms(self, unix_ms: impl Into<Option<u64>>) -> Self {
        Self(Entry { unix_ms: unix_ms.into(), ..self.0 })
    }
}

/// Snapshots in their order, the oldest first, with the size that they must fit.
///
/// ```
/// use weir::retention::{Snapshot, SnapshotList};
///
/// let mut list = SnapshotList::new("backups", "orders", 1 << 20).overhead_bytes(32);
/// list.extend([Snapshot::new(1, 200).readable(true), Snapshot::new(2, 200)]);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct SnapshotList {
    source: String,
    name: String,
    budget_bytes: u64,
    overhead_bytes: u64,
    snapshots: Vec<Snapshot>,
}

/// A list that cannot be given to the policy.
///
/// ```
/// use weir::retention::{ListError, SnapshotList};
///
/// # let state = tempfile::tempdir()?;
/// # let host = weir::Host::builder().state_dir(state.path()).build()?;
/// let unbudgeted = SnapshotList::new("backups", "orders", 0);
/// assert_eq!(host.retention().plan(&unbudgeted), Err(ListError::NoBudget));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ListError {
    /// It has more than [`SnapshotList::MAX_ENTRIES`].
    #[error("the list has {0} entries, and the limit is {max}", max = SnapshotList::MAX_ENTRIES)]
    TooManyEntries(usize),
    /// Its source or name is empty, or longer than [`SnapshotList::MAX_NAME_BYTES`].
    #[error("give a source and a name of 1 to {max} bytes", max = SnapshotList::MAX_NAME_BYTES)]
    BadName,
    /// Its budget is 0, which would empty any list.
    #[error("the budget is 0 bytes: give the largest size that the list may have")]
    NoBudget,
    /// Its sizes add up to more than 64 bits hold.
    #[error("the sizes of the entries add up to 2^64 bytes or more")]
    Overflow,
}

impl SnapshotList {
    /// The most entries that a list may have.
    pub const MAX_ENTRIES: usize = 200_000;
    /// The longest source or name.
    pub const MAX_NAME_BYTES: usize = 256;

    /// An empty list. `source` is the kind of list, and `name` distinguishes it from others of that
    /// kind.
    pub fn new(source: impl Into<String>, name: impl Into<String>, budget_bytes: u64) -> Self {
        let (source, name) = (source.into(), name.into());
        Self { source, name, budget_bytes, overhead_bytes: 0, snapshots: Vec::new() }
    }

    /// The bytes that the stored list takes besides its entries. By default none.
    pub fn overhead_bytes(self, overhead_bytes: u64) -> Self {
        Self { overhead_bytes, ..self }
    }

    pub(super) fn to_input(&self, unix_ms: u64) -> Result<Input, ListError> {
        let is_name = |text: &str| (1..=Self::MAX_NAME_BYTES).contains(&text.len());
        if self.snapshots.len() > Self::MAX_ENTRIES {
            return Err(ListError::TooManyEntries(self.snapshots.len()));
        } else if !is_name(&self.source) || !is_name(&self.name) {
            return Err(ListError::BadName);
        } else if self.budget_bytes == 0 {
            return Err(ListError::NoBudget);
        }
        let mut entries: Vec<Entry> = self.snapshots.iter().map(|s| s.0.clone()).collect();
        let total = entries.iter().try_fold(self.overhead_bytes, |sum, e| sum.checked_add(e.bytes));

        // Readers use the last readable entry, and the writer resumes from the last of the other
        // kind. One of the two is the last of all.
        for readable in [true, false] {
            if let Some(entry) = entries.iter_mut().rfind(|entry| entry.readable == readable) {
                entry.protected = true;
            }
        }
        Ok(Input {
            source: self.source.clone(),
            name: self.name.clone(),
            entries,
            total_bytes: total.ok_or(ListError::Overflow)?,
            budget_bytes: self.budget_bytes,
            unix_ms,
        })
    }
}

impl Extend<Snapshot> for SnapshotList {
    fn extend<I: IntoIterator<Item = Snapshot>>(&mut self, newer: I) {
        self.snapshots.extend(newer);
    }
}

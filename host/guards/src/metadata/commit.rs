//! A commit as its writer describes it.

use weir_engine::decision::metadata::{self as decision, Input, MAX_RUNS, Occasion};

const MAX_NAME_BYTES: usize = 1024;

/// What a server is about to commit, in order.
///
/// ```
/// use weir::metadata::{Commit, Item};
///
/// // Removing the source takes two records, and so does each object that replaces it.
/// let items = [Item::new(2, 60), Item::new(2, 90).times(19_266)];
/// let compaction = Commit::atomic("kraft", items).named("broker-3/compaction");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    target: String,
    name: String,
    atomic: bool,
    items: Vec<Item>,
    is_framed: bool,
    pub(super) max_records: Option<u64>,
    pub(super) max_bytes: Option<u64>,
}

/// A part of a commit that is never cut, or a run of such parts of one size.
///
/// ```
/// use weir::metadata::Item;
///
/// assert_eq!(Item::new(2, 90), Item::new(2, 90).times(1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item {
    records: u64,
    bytes: u64,
    count: u64,
}

/// The bytes that a server's format adds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Framing {
    pub(super) batch_bytes: u64,
    record_bytes: u64,
}

/// A record has its length, its offset and its value's length, of varying width, and four more
/// bytes.
const KRAFT_FRAMING: Framing = Framing { batch_bytes: 61, record_bytes: 14 };

/// A commit that gets no verdict.
///
/// ```
/// use weir::metadata::{Commit, CommitError};
///
/// # let dir = tempfile::tempdir()?;
/// # let host = weir::Host::builder().data_dir(dir.path()).build()?;
/// let misspelt = host.metadata().check(&Commit::atomic("karft", []));
/// assert!(matches!(misspelt, Err(CommitError::UnknownTarget { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommitError {
    /// The target has no limits. To let the commit pass would hide a misspelling.
    #[error(
        "target `{target}` has no limits: check its spelling, or set \
         weir.metadata.{target}.max-records or weir.metadata.{target}.max-bytes"
    )]
    #[non_exhaustive]
    UnknownTarget {
        /// The target, with control characters escaped.
        target: String,
    },
    /// The commit has more than 100,000 runs of items.
    #[error(
        "the commit has more than {MAX_RUNS} runs of items: merge equal items into one with a count"
    )]
    TooManyRuns,
    /// The target or the name has more than 1,024 bytes.
    #[error("the target or the name has more than {MAX_NAME_BYTES} bytes: shorten it")]
    NameTooLong,
    /// The items, records or bytes sum to 2^64 or more.
    #[error("the commit's items, records or bytes overflow 64 bits: check each item's count")]
    Overflow,
}

impl Commit {
    /// The most runs of items that a commit may have.
    pub const MAX_RUNS: usize = MAX_RUNS;

    /// A commit that must be applied whole, such as a compaction. It is never split.
    pub fn atomic(target: impl Into<String>, items: impl IntoIterator<Item = Item>) -> Self {
        Self { atomic: true, ..Self::splittable(target, items) }
    }

    /// A commit that is still right when it is applied as several batches, one after another.
    pub fn splittable(target: impl Into<String>, items: impl IntoIterator<Item = Item>) -> Self {
        let items = items.into_iter().collect();
        let (target, name) = (target.into(), String::new());
        Self {
            target,
            name,
            atomic: false,
            items,
            is_framed: false,
            max_records: None,
            max_bytes: None,
        }
    }

    /// Names it for messages. Commits with the same name count as successive sizes of one thing, so
    /// only a named commit can get a warning about growth.
    #[must_use]
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Gives the most that the server takes in one batch. That replaces the target's default limit,
    /// and a setting can still lower it.
    #[must_use]
    pub fn within(self, max_records: Option<u64>, max_bytes: Option<u64>) -> Self {
        Self { max_records, max_bytes, ..self }
    }

    /// Says that the items' bytes include what the server puts around its records and batches.
    /// Otherwise, for the target `kraft`, Weir adds the most that this can take.
    #[must_use]
    pub fn framed(self) -> Self {
        Self { is_framed: true, ..self }
    }

    /// What the server adds to the sizes that the items give.
    pub(super) fn framing(&self) -> Framing {
        if self.target == "kraft" && !self.is_framed { KRAFT_FRAMING } else { Framing::default() }
    }

    /// The policy's input, still without limits or history.
    pub(super) fn to_input(&self) -> Result<Input, CommitError> {
        if self.items.len() > MAX_RUNS {
            return Err(CommitError::TooManyRuns);
        }
        check_name(&self.target)?;
        check_name(&self.name)?;
        let Framing { record_bytes, .. } = self.framing();
        let frame = |&Item { records, bytes, count }: &Item| {
            let bytes = records.checked_mul(record_bytes)?.checked_add(bytes)?;
            Some(decision::Item { records, bytes, count })
        };
        let items: Option<Vec<_>> = self.items.iter().map(frame).collect();
        let items = items.ok_or(CommitError::Overflow)?;
        sum(&items, |_| 1)?;
        Ok(Input {
            occasion: Occasion::Commit,
            target: self.target.clone(),
            name: self.name.clone(),
            records: sum(&items, |item| item.records)?,
            bytes: sum(&items, |item| item.bytes)?,
            atomic: self.atomic,
            items,
            ..Input::default()
        })
    }
}

fn sum(items: &[decision::Item], size: fn(&decision::Item) -> u64) -> Result<u64, CommitError> {
    let add = |sum: u64, item| sum.checked_add(size(item).checked_mul(item.count)?);
    items.iter().try_fold(0, add).ok_or(CommitError::Overflow)
}

pub(super) fn check_name(name: &str) -> Result<(), CommitError> {
    if name.len() > MAX_NAME_BYTES { Err(CommitError::NameTooLong) } else { Ok(()) }
}

impl Item {
    /// One item, of this many records and bytes.
    pub fn new(records: u64, bytes: u64) -> Self {
        Self { records, bytes, count: 1 }
    }

    /// A run of `count` such items. A batch may end between any two of them.
    #[must_use]
    pub fn times(self, count: u64) -> Self {
        Self { count, ..self }
    }
}

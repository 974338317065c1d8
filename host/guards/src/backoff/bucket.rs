//! What a writer sends to, and so what waits.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

/// A table or topic: the unit in which a client refreshes its metadata.
///
/// ```
/// use weir::backoff::Table;
///
/// assert_eq!(Table::from(7), Table::Id(7));
/// assert_eq!(Table::from("orders").to_string(), "orders");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Table {
    /// By number, as Fluss has it. Policies are given the number.
    Id(i64),
    /// By name, as Kafka has it.
    Name(Arc<str>),
}

/// One ordered stream of writes, such as a bucket of Fluss or a partition of Kafka.
///
/// As text it is `TABLE/BUCKET` or `TABLE/PARTITION/BUCKET`. Any other text names a table that is
/// its own only bucket.
///
/// ```
/// use weir::backoff::Bucket;
///
/// assert_eq!("7/0".parse(), Ok(Bucket::new(7, 0)));
/// assert_eq!("7/31/0".parse(), Ok(Bucket::new(7, 0).in_partition(31)));
/// assert_eq!("orders/3".parse(), Ok(Bucket::new("orders", 3)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bucket {
    table: Table,
    partition: Option<i64>,
    index: Option<u32>,
}

/// Text that cannot name a [`Bucket`].
///
/// ```
/// let error = "".parse::<weir::backoff::Bucket>().unwrap_err();
/// assert!(error.to_string().contains("such as `7/0`"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a bucket's name takes 1 to {MAX_NAME_BYTES} bytes, not {bytes}: give one such as `7/0`")]
pub struct BucketNameError {
    bytes: usize,
}

/// Room for Kafka's longest topic name and a partition.
const MAX_NAME_BYTES: usize = 272;

impl From<i64> for Table {
    fn from(id: i64) -> Self {
        Self::Id(id)
    }
}

impl From<&str> for Table {
    fn from(name: &str) -> Self {
        Self::Name(name.into())
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl Bucket {
    /// Bucket number `index` of a table.
    pub fn new(table: impl Into<Table>, index: u32) -> Self {
        Self { table: table.into(), partition: None, index: Some(index) }
    }

    /// The same bucket, in one partition of a partitioned table.
    #[must_use]
    pub fn in_partition(self, partition_id: i64) -> Self {
        Self { partition: Some(partition_id), ..self }
    }

    /// Its table.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Its partition, if the table has partitions.
    pub fn partition(&self) -> Option<i64> {
        self.partition
    }

    /// Its number within its table or partition.
    pub fn index(&self) -> Option<u32> {
        self.index
    }

    /// Sorts before every other bucket.
    pub(super) const FIRST: Self =
        Self { table: Table::Id(i64::MIN), partition: None, index: None };
}

/// Written out because the derived one feeds the hasher twice as much, on every lookup.
impl Hash for Bucket {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.table {
            Table::Id(id) => id.hash(state),
            Table::Name(name) => name.hash(state),
        }
        self.index.unwrap_or(u32::MAX).hash(state);
        if let Some(partition) = self.partition {
            partition.hash(state);
        }
    }
}

impl FromStr for Bucket {
    type Err = BucketNameError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if !(1..=MAX_NAME_BYTES).contains(&text.len()) {
            return Err(BucketNameError { bytes: text.len() });
        }
        let (rest, index) = split_number(text);
        let (table, partition) = if index.is_some() { split_number(rest) } else { (rest, None) };
        let table = number(table).map_or_else(|| Table::from(table), Table::Id);
        Ok(Self { table, partition, index })
    }
}

/// Takes a last `/NUMBER` off the text, if it has one.
fn split_number<N: FromStr>(text: &str) -> (&str, Option<N>) {
    let split = text.rsplit_once('/').and_then(|(rest, last)| Some((rest, number(last)?)));
    split.map_or((text, None), |(rest, number)| (rest, Some(number)))
}

/// Accepts only the canonical spelling, so that `007` and `7` stay two names.
fn number<N: FromStr>(text: &str) -> Option<N> {
    let is_padded = text != "0" && text.trim_start_matches('-').starts_with(['0', '+']);
    text.parse().ok().filter(|_| !is_padded)
}

impl fmt::Display for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.table)?;
        let mut numbers = self.partition.into_iter().chain(self.index.map(i64::from));
        numbers.try_for_each(|number| write!(f, "/{number}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinct_names_are_distinct_buckets_and_print_as_they_were_typed() {
        let names = [
            "7", "7/0", "7/0/0", "7/-1", "-7/1", "a", "a/", "/0", "a/b/1", "1/2/3/4", "é/1",
            "007/0", "7/+0",
        ];
        let buckets = names.map(|name| name.parse::<Bucket>().unwrap());
        assert_eq!(buckets.each_ref().map(Bucket::to_string), names);
        assert_eq!(std::collections::HashSet::from(buckets).len(), names.len());
    }

    #[test]
    fn a_name_is_bounded() {
        assert!(format!("{}/4294967295", "t".repeat(249)).parse::<Bucket>().is_ok());
        assert_eq!("t".repeat(273).parse::<Bucket>(), Err(BucketNameError { bytes: 273 }));
        assert_eq!(" \t".parse::<Bucket>(), Err(BucketNameError { bytes: 0 }));
    }
}

//! The node of apache/fluss#4335, to the byte.

/// How many entries it had when it could take no more.
pub const ENTRIES: usize = 5_091;
/// Its size then.
pub const BYTES: usize = 1_048_318;
/// The most that default servers and readers allow at its path.
pub const BUDGET: usize = 1_048_487;

/// The entry of the `nth` commit, counted from 1, whose path has 165 bytes.
pub fn entry(nth: usize) -> String {
    let id = 2 * nth;
    format!(r#"{{"snapshot_id":{id},"tiered_offsets":"s3://lake/{nth:0>147}.offsets"}}"#)
}

/// The entries of the first `count` commits.
pub fn entries(count: usize) -> Vec<String> {
    (1..=count).map(entry).collect()
}

/// A node as Fluss writes it.
pub fn node(entries: &[String]) -> String {
    format!(r#"{{"version":2,"lake_snapshots":[{}]}}"#, entries.join(","))
}

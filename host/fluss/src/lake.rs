//! Which snapshots of a table Paimon still retains.
//!
//! ```text
//! <warehouse>/<database>.db/<table>/snapshot/snapshot-<id>
//! ```

use std::io;

use weir_base::settings::Settings;
use weir_base::text::quoted;
use weir_storage::Location;

use crate::keys::{FLUSS_WAREHOUSE, WAREHOUSE};

/// The root of a Paimon catalog's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Warehouse(Location);

const PREFIX: &str = "snapshot-";
/// Holds the earliest id, once Paimon has expired a snapshot. It can be behind.
const HINT_NAME: &str = "EARLIEST";
const MAX_HINT_BYTES: u64 = 32;

impl Warehouse {
    /// Fluss's can be one that Weir cannot read, such as HDFS. That is no fault of the settings.
    pub(crate) fn of(settings: &Settings) -> Option<Result<Self, String>> {
        let fluss = || Some(settings.get(&FLUSS_WAREHOUSE)?.parse());
        let root = settings.get(&WAREHOUSE).map(Ok).or_else(fluss)?;
        Some(root.map(Self).map_err(|why| format!("{why} as `{}`", WAREHOUSE.name())))
    }

    pub(crate) fn root(&self) -> &Location {
        &self.0
    }

    /// For a table named `database.table`. It blocks.
    pub(crate) fn earliest_snapshot(&self, name: &str) -> Result<i64, String> {
        // The name comes from a znode, and must not lead out of the warehouse.
        let is_plain = |part: &str| !part.is_empty() && !part.contains(['/', '.']);
        let parts = name.split_once('.').filter(|(it, table)| is_plain(it) && is_plain(table));
        let (database, table) =
            parts.ok_or_else(|| format!("{} is no table name", quoted(name)))?;
        let folder = self.0.join(format!("{database}.db/{table}/snapshot"));
        let why = match earliest_in(&folder) {
            Ok(Some(id)) => return Ok(id),
            Ok(None) => "it holds no snapshot".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(format!("cannot read `{folder}` ({why}): check `{}`", WAREHOUSE.name()))
    }
}

/// The hint saves listing thousands of snapshots.
fn earliest_in(folder: &Location) -> io::Result<Option<i64>> {
    let hint = folder.join(HINT_NAME).read_all(MAX_HINT_BYTES).ok();
    let hint = hint.and_then(|bytes| String::from_utf8(bytes).ok()?.trim().parse::<i64>().ok());
    if let Some(id) = hint
        && folder.join(format!("{PREFIX}{id}")).stat()?.is_some()
    {
        return Ok(Some(id));
    }
    Ok(folder.names()?.iter().filter_map(|name| name.strip_prefix(PREFIX)?.parse().ok()).min())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hint_counts_only_while_its_snapshot_exists() {
        let root = tempfile::tempdir().unwrap();
        let warehouse = Warehouse(root.path().into());
        let write = |name: &str, text: &str| {
            warehouse.0.join("shop.db/orders/snapshot").join(name).write(text.as_bytes()).unwrap();
            warehouse.earliest_snapshot("shop.orders")
        };
        assert!(write("LATEST", "10").unwrap_err().contains("holds no snapshot"));
        assert_eq!(write("snapshot-10", "{}"), Ok(10));
        assert_eq!(write("snapshot-9", "{}"), Ok(9));
        assert_eq!(write("EARLIEST", "10\n"), Ok(10));
        assert_eq!(write("EARLIEST", "3"), Ok(9));
        assert_eq!(write("EARLIEST", "soon"), Ok(9));
        assert!(warehouse.earliest_snapshot("a.../b").unwrap_err().contains("no table name"));
    }
}

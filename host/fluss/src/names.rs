//! Tables by name, as `database.table`. Fluss's znodes about a table's data go by its id.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use weir_base::text::printable;
use weir_zookeeper::client::{Session, ZkError};
use weir_zookeeper::path::join;

use crate::catalog::{DATABASES, table_id_in, table_path};

/// The id of the table with this name, if there is one.
pub async fn id_of(session: &Session, name: &str) -> Result<Option<u64>, ZkError> {
    let is_valid = |part: &str| !part.is_empty() && !part.contains(['/', '.']);
    match name.split_once('.') {
        Some((database, table)) if is_valid(database) && is_valid(table) => {
            let path = join(&session.options().fluss_root, &table_path((database, table)));
            read_id(session, &path).await
        }
        _ => Ok(None),
    }
}

/// The names of these tables, as far as they can be read. It costs up to one read for each table
/// of the cluster, since Fluss keeps no index by id.
pub async fn names_of(
    session: &Session,
    fluss_root: &str,
    ids: &BTreeSet<u64>,
) -> BTreeMap<u64, String> {
    let children =
        async |path: &str| session.children(path).await.ok().flatten().unwrap_or_default();
    let mut names = BTreeMap::new();
    let databases = join(fluss_root, DATABASES);
    for database in children(&databases).await {
        let folder = format!("{databases}/{database}/tables");
        for tables in children(&folder).await.chunks(128) {
            if names.len() == ids.len() {
                return names;
            }
            let paths: Vec<_> = tables.iter().map(|table| join(&folder, table)).collect();
            let found = join_all(paths.iter().map(|path| read_id(session, path))).await;
            for (table, id) in tables.iter().zip(found) {
                let id = id.ok().flatten().filter(|id| ids.contains(id));
                names.extend(id.map(|id| (id, printable(&format!("{database}.{table}"), 512))));
            }
        }
    }
    names
}

/// What follows a table's id or path in a message: its name, if that is known.
pub fn suffix(name: Option<&String>) -> String {
    name.map(|name| format!(" ({name})")).unwrap_or_default()
}

async fn read_id(session: &Session, path: &str) -> Result<Option<u64>, ZkError> {
    Ok(session.get(path).await?.and_then(|node| table_id_in(&node.data)))
}

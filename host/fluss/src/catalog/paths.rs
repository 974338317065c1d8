//! Which of Fluss's znodes matter to the count.

pub(crate) const DATABASES: &str = "metadata/databases";

/// A znode, by its path below Fluss's root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Znode<'a> {
    Root,
    /// The parent of databases, tables, schemas, partitions or assignments.
    Folder,
    Database,
    Table(TablePath<'a>),
    Schema(TablePath<'a>, u32),
    Partition(TablePath<'a>, &'a str),
    Assignment(AssignmentId),
}

/// A database and one of its tables.
pub(super) type TablePath<'a> = (&'a str, &'a str);

/// What a list of buckets belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum AssignmentId {
    Table(i64),
    Partition(i64),
}

impl<'a> Znode<'a> {
    /// `None` for the rest, such as the `leader_isr` nodes that change all the time.
    pub(super) fn at(path: &'a str) -> Option<Self> {
        Some(match *path.splitn(8, '/').collect::<Vec<_>>() {
            [""] => Self::Root,
            ["tabletservers", "tables" | "partitions"] => Self::Folder,
            ["tabletservers", "tables", id] => {
                Self::Assignment(AssignmentId::Table(id.parse().ok()?))
            }
            ["tabletservers", "partitions", id] => {
                Self::Assignment(AssignmentId::Partition(id.parse().ok()?))
            }
            ["metadata", "databases"] => Self::Folder,
            ["metadata", "databases", _] => Self::Database,
            ["metadata", "databases", database, "tables", ref rest @ ..] => match *rest {
                [] | [_, "schemas" | "partitions"] => Self::Folder,
                [table] => Self::Table((database, table)),
                [table, "schemas", id] => Self::Schema((database, table), id.parse().ok()?),
                [table, "partitions", name] => Self::Partition((database, table), name),
                _ => return None,
            },
            _ => return None,
        })
    }
}

impl AssignmentId {
    pub(super) fn path(self) -> String {
        match self {
            Self::Table(id) => format!("tabletservers/tables/{id}"),
            Self::Partition(id) => format!("tabletservers/partitions/{id}"),
        }
    }
}

pub(crate) fn table_path((database, table): TablePath<'_>) -> String {
    format!("{DATABASES}/{database}/tables/{table}")
}

/// Reads `database.table` or `database.table.partition`. Fluss's own `database.table(p=partition)`
/// is taken too, and so are `$`, `/` and `:` before the partition, which no table's name can hold.
pub(super) fn split_name(name: &str) -> Option<(TablePath<'_>, Option<&str>)> {
    let (database, rest) = name.split_once('.')?;
    let printed = rest.strip_suffix(')').and_then(|rest| rest.split_once("(p="));
    Some(match printed.or_else(|| rest.split_once(['.', '$', '/', ':'])) {
        Some((table, partition)) => ((database, table), Some(partition)),
        None => ((database, rest), None),
    })
}

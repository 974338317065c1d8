//! Counts KV buckets as Fluss's coordinator does: one for each assigned bucket of a table that has
//! a primary key.
//!
//! Four kinds of znode affect the count, and they come in any order. A change marks its table, and
//! [`Tables::recount`] visits only the marked ones, so its cost does not grow with the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::nodes::Registration;
use super::paths::{self, AssignmentId, TablePath};

#[derive(Debug, Default)]
pub(super) struct Tables {
    tables: BTreeMap<String, HashMap<String, Table>>,
    assignments: HashMap<AssignmentId, u64>,
    owners: HashMap<AssignmentId, Name>,
    marked: BTreeSet<Name>,
    /// The KV buckets of each database that has some.
    pub(super) in_use: BTreeMap<String, u64>,
    incomplete: BTreeMap<Name, &'static str>,
    unowned: BTreeSet<AssignmentId>,
}

type Name = (String, String);

#[derive(Debug, Default)]
pub(super) struct Table {
    pub(super) exists: bool,
    pub(super) registration: Option<Registration>,
    /// Whether each schema has a primary key.
    pub(super) schemas: BTreeMap<u32, bool>,
    pub(super) partitions: HashMap<String, i64>,
    /// What the last count put into `owners` and `in_use`.
    claimed: Vec<AssignmentId>,
    counted: u64,
}

impl Tables {
    pub(super) fn edit(&mut self, (database, table): TablePath<'_>) -> &mut Table {
        self.marked.insert((database.to_owned(), table.to_owned()));
        self.tables.entry(database.to_owned()).or_default().entry(table.to_owned()).or_default()
    }

    pub(super) fn assign(&mut self, id: AssignmentId, buckets: Option<u64>) {
        match buckets {
            Some(buckets) => self.assignments.insert(id, buckets),
            None => self.assignments.remove(&id),
        };
        self.marked.extend(self.owners.get(&id).cloned());
        self.review_owner(id);
    }

    pub(super) fn recount(&mut self) {
        while let Some(name) = self.marked.pop_first() {
            let (database, table) = &name;
            let Some(tables) = self.tables.get_mut(database) else { continue };
            let Some(mut counted) = tables.remove(table) else { continue };
            if tables.is_empty() {
                self.tables.remove(database);
            }
            self.withdraw(&name, &mut counted);
            if counted.exists || !counted.schemas.is_empty() || !counted.partitions.is_empty() {
                self.count(&name, &mut counted);
                self.tables.entry(name.0).or_default().insert(name.1, counted);
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.tables.values().map(HashMap::len).sum()
    }

    /// The KV buckets that a table or partition was made with, once all its znodes exist and it is
    /// counted.
    pub(super) fn kv_buckets(&self, name: &str) -> Option<u64> {
        let ((database, table), partition) = paths::split_name(name)?;
        let table = self.tables.get(database)?.get(table)?;
        let (registration, is_kv) = table.definition().ok()?;
        let buckets = match (registration.is_partitioned(), partition) {
            (false, None) => *self.assignments.get(&AssignmentId::Table(registration.table_id))?,
            (true, Some(name)) => {
                *self.assignments.get(&AssignmentId::Partition(*table.partitions.get(name)?))?
            }
            (true, None) => registration.bucket_count.unwrap_or(0),
            (false, Some(_)) => return None,
        };
        Some(if is_kv { buckets } else { 0 })
    }

    /// The paths of what is half made or half deleted, with what each lacks.
    pub(super) fn incomplete(&self) -> impl Iterator<Item = (String, &str)> {
        let tables = self.incomplete.iter().map(|((d, t), why)| (paths::table_path((d, t)), *why));
        tables.chain(self.unowned.iter().map(|id| (id.path(), "no table or partition has this id")))
    }

    pub(super) fn incomplete_count(&self) -> usize {
        self.incomplete.len() + self.unowned.len()
    }

    fn withdraw(&mut self, name: &Name, table: &mut Table) {
        for id in std::mem::take(&mut table.claimed) {
            if self.owners.get(&id) == Some(name) {
                self.owners.remove(&id);
                self.review_owner(id);
            }
        }
        if let Some(in_use) = self.in_use.get_mut(&name.0) {
            *in_use = in_use.saturating_sub(table.counted);
            if *in_use == 0 {
                self.in_use.remove(&name.0);
            }
        }
        table.counted = 0;
        self.incomplete.remove(name);
    }

    fn count(&mut self, name: &Name, table: &mut Table) {
        table.claimed = match &table.registration {
            Some(registration) if registration.is_partitioned() => {
                table.partitions.values().map(|&id| AssignmentId::Partition(id)).collect()
            }
            Some(registration) => vec![AssignmentId::Table(registration.table_id)],
            None => Vec::new(),
        };
        for &id in &table.claimed {
            self.owners.insert(id, name.clone());
            self.review_owner(id);
        }
        match table.definition() {
            Ok((_, is_kv)) => {
                let assigned = table.claimed.iter().map(|id| self.assignments.get(id));
                table.counted = if is_kv { assigned.clone().flatten().sum() } else { 0 };
                if assigned.clone().any(|buckets| buckets.is_none()) {
                    self.incomplete.insert(name.clone(), "an assignment is missing");
                }
            }
            Err(missing) => _ = self.incomplete.insert(name.clone(), missing),
        }
        if table.counted > 0 {
            *self.in_use.entry(name.0.clone()).or_default() += table.counted;
        }
    }

    fn review_owner(&mut self, id: AssignmentId) {
        if self.assignments.contains_key(&id) && !self.owners.contains_key(&id) {
            self.unowned.insert(id);
        } else {
            self.unowned.remove(&id);
        }
    }
}

impl Table {
    /// The registration and whether the table has a primary key, or which of the two is lacking.
    fn definition(&self) -> Result<(&Registration, bool), &'static str> {
        let registration = self.registration.as_ref().ok_or("the table has no registration")?;
        let (_, &is_kv) = self.schemas.last_key_value().ok_or("the table has no schema")?;
        Ok((registration, is_kv))
    }
}

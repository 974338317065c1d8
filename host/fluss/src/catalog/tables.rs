//! Counts KV buckets as Fluss's coordinator does: one for each assigned bucket of a table that has
//! a primary key.
//!
//! Four kinds of znode affect the count, and they come in any order. Each table keeps a running sum
//! of the assignments that it claims, so a change costs the same whatever the size of the table or
//! of the cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::nodes::Registration;
use super::paths::{self, AssignmentId, TablePath};

#[derive(Debug, Default)]
pub(super) struct Tables {
    tables: HashMap<Name, Table>,
    assignments: HashMap<AssignmentId, u64>,
    /// The table of each znode that names an assignment. Only damaged data has more than one.
    claims: HashMap<AssignmentId, Vec<Name>>,
    /// The KV buckets of each database that has some.
    pub(super) in_use: BTreeMap<String, u64>,
    incomplete: BTreeMap<Name, &'static str>,
    unowned: BTreeSet<AssignmentId>,
}

/// A database and one of its tables.
type Name = Arc<(String, String)>;

#[derive(Debug, Default)]
struct Table {
    exists: bool,
    registration: Option<Registration>,
    /// Whether each schema has a primary key.
    schemas: BTreeMap<u32, bool>,
    partitions: HashMap<String, i64>,
    /// The table's own assignment, which it has unless it is partitioned.
    own: Sum,
    of_partitions: Sum,
}

/// Over some claims: the buckets of their assignments, and how many have no assignment.
#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    buckets: u64,
    missing: usize,
}

impl Tables {
    pub(super) fn register(
        &mut self,
        path: TablePath<'_>,
        exists: bool,
        new: Option<Registration>,
    ) {
        let name = self.name(path);
        let claim = new.as_ref().and_then(own_assignment);
        let old = self.edit(&name, |table| {
            table.exists = exists;
            std::mem::replace(&mut table.registration, new)
        });
        self.replace_claim(&name, old.as_ref().and_then(own_assignment), claim);
    }

    pub(super) fn set_schema(&mut self, path: TablePath<'_>, id: u32, is_kv: Option<bool>) {
        self.edit(&self.name(path), |table| match is_kv {
            Some(is_kv) => table.schemas.insert(id, is_kv),
            None => table.schemas.remove(&id),
        });
    }

    pub(super) fn set_partition(&mut self, path: TablePath<'_>, partition: &str, id: Option<i64>) {
        let name = self.name(path);
        let old = self.edit(&name, |table| match id {
            Some(id) => table.partitions.insert(partition.to_owned(), id),
            None => table.partitions.remove(partition),
        });
        self.replace_claim(
            &name,
            old.map(AssignmentId::Partition),
            id.map(AssignmentId::Partition),
        );
    }

    pub(super) fn assign(&mut self, id: AssignmentId, buckets: Option<u64>) {
        let old = match buckets {
            Some(buckets) => self.assignments.insert(id, buckets),
            None => self.assignments.remove(&id),
        };
        for name in self.claims.get(&id).cloned().unwrap_or_default() {
            self.edit(&name, |table| {
                table.sum(id).remove(old);
                table.sum(id).add(buckets);
            });
        }
        self.review_owner(id);
    }

    pub(super) fn len(&self) -> usize {
        self.tables.len()
    }

    /// The KV buckets that a table or partition was made with, once all its znodes exist and it is
    /// counted.
    pub(super) fn kv_buckets(&self, name: &str) -> Option<u64> {
        let ((database, table), partition) = paths::split_name(name)?;
        let table = self.tables.get(&(database.to_owned(), table.to_owned()))?;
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
        let tables = self.incomplete.iter();
        let tables = tables.map(|(name, why)| (paths::table_path((&name.0, &name.1)), *why));
        tables.chain(self.unowned.iter().map(|id| (id.path(), "no table or partition has this id")))
    }

    pub(super) fn incomplete_count(&self) -> usize {
        self.incomplete.len() + self.unowned.len()
    }

    /// All claims of a table share one copy of its name.
    fn name(&self, (database, table): TablePath<'_>) -> Name {
        let name = (database.to_owned(), table.to_owned());
        self.tables.get_key_value(&name).map_or_else(|| Arc::new(name), |(it, _)| Arc::clone(it))
    }

    /// Changes a table, and passes on what that does to its count.
    fn edit<T>(&mut self, name: &Name, change: impl FnOnce(&mut Table) -> T) -> T {
        let table = self.tables.entry(Arc::clone(name)).or_default();
        let before = table.counted();
        let result = change(table);

        let others = self.in_use.remove(&name.0).unwrap_or(0) - before;
        let in_use = others + table.counted();
        if in_use > 0 {
            self.in_use.insert(name.0.clone(), in_use);
        }
        self.incomplete.remove(name);
        if table.is_gone() {
            self.tables.remove(name);
        } else if let Some(lack) = table.lack() {
            self.incomplete.insert(Arc::clone(name), lack);
        }
        result
    }

    fn replace_claim(&mut self, name: &Name, old: Option<AssignmentId>, new: Option<AssignmentId>) {
        if let Some(id) = old {
            let mut names = self.claims.remove(&id).unwrap_or_default();
            if let Some(index) = names.iter().position(|other| other == name) {
                names.swap_remove(index);
            }
            if !names.is_empty() {
                self.claims.insert(id, names);
            }
            let buckets = self.assignments.get(&id).copied();
            self.edit(name, |table| table.sum(id).remove(buckets));
            self.review_owner(id);
        }
        if let Some(id) = new {
            self.claims.entry(id).or_insert_with(|| Vec::with_capacity(1)).push(Arc::clone(name));
            let buckets = self.assignments.get(&id).copied();
            self.edit(name, |table| table.sum(id).add(buckets));
            self.review_owner(id);
        }
    }

    fn review_owner(&mut self, id: AssignmentId) {
        if self.assignments.contains_key(&id) && !self.claims.contains_key(&id) {
            self.unowned.insert(id);
        } else {
            self.unowned.remove(&id);
        }
    }
}

fn own_assignment(registration: &Registration) -> Option<AssignmentId> {
    (!registration.is_partitioned()).then_some(AssignmentId::Table(registration.table_id))
}

impl Table {
    /// The registration and whether the table has a primary key, or which of the two is lacking.
    fn definition(&self) -> Result<(&Registration, bool), &'static str> {
        let registration = self.registration.as_ref().ok_or("the table has no registration")?;
        let (_, &is_kv) = self.schemas.last_key_value().ok_or("the table has no schema")?;
        Ok((registration, is_kv))
    }

    fn sum(&mut self, id: AssignmentId) -> &mut Sum {
        match id {
            AssignmentId::Table(_) => &mut self.own,
            AssignmentId::Partition(_) => &mut self.of_partitions,
        }
    }

    fn assigned(&self, registration: &Registration) -> Sum {
        if registration.is_partitioned() { self.of_partitions } else { self.own }
    }

    fn counted(&self) -> u64 {
        match self.definition() {
            Ok((registration, true)) => self.assigned(registration).buckets,
            _ => 0,
        }
    }

    fn lack(&self) -> Option<&'static str> {
        match self.definition() {
            Ok((registration, _)) => {
                (self.assigned(registration).missing > 0).then_some("an assignment is missing")
            }
            Err(lack) => Some(lack),
        }
    }

    fn is_gone(&self) -> bool {
        !self.exists && self.schemas.is_empty() && self.partitions.is_empty()
    }
}

impl Sum {
    fn add(&mut self, assignment: Option<u64>) {
        match assignment {
            Some(buckets) => self.buckets += buckets,
            None => self.missing += 1,
        }
    }

    /// It saturates, since a table that is gone has dropped its sums before its last claim ends.
    fn remove(&mut self, assignment: Option<u64>) {
        match assignment {
            Some(buckets) => self.buckets = self.buckets.saturating_sub(buckets),
            None => self.missing = self.missing.saturating_sub(1),
        }
    }
}

//! Whether the offsets files that archived entries name still exist.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use weir_storage::Location;

/// A table's files share a folder, so one listing answers for thousands.
#[derive(Default)]
pub(super) struct OffsetsFiles {
    /// The sorted names in each folder that could be listed.
    folders: BTreeMap<Location, Option<Vec<String>>>,
    /// Each failure takes seconds, so a store is not asked again after one.
    failed_stores: BTreeSet<String>,
    first_error: Option<String>,
}

impl OffsetsFiles {
    /// That is known only if its folder is there: without it, this may be the wrong machine or store.
    pub(super) fn exists(&mut self, url: &str) -> Option<bool> {
        let file = url.parse::<Location>().ok().filter(|file| file.path().is_absolute())?;
        let folder = file.parent();
        if !self.folders.contains_key(&folder) {
            let names = self.list(&folder);
            self.folders.insert(folder.clone(), names);
        }
        let names = self.folders.get(&folder)?.as_ref()?;
        Some(names.binary_search_by(|name| name.as_str().cmp(file.name())).is_ok())
    }

    pub(super) fn first_error(&self) -> Option<&str> {
        self.first_error.as_deref()
    }

    fn list(&mut self, folder: &Location) -> Option<Vec<String>> {
        if folder.store().is_some_and(|store| self.failed_stores.contains(store)) {
            return None;
        }
        let error = match folder.names() {
            // In a store, a folder exists only while it holds something.
            Ok(names) if names.is_empty() && folder.store().is_some() => {
                io::ErrorKind::NotFound.into()
            }
            Ok(names) => return Some(names),
            Err(error) => {
                self.failed_stores.extend(folder.store().map(str::to_owned));
                error
            }
        };
        self.first_error.get_or_insert_with(|| format!("`{folder}`: {error}"));
        None
    }
}

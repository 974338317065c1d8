//! The search of an object store.
//!
//! One request lists 1,000 keys of any depth, with their sizes and times, so a few small jobs take
//! one in all. When a page ends among state files, the next starts after them. So a job with any
//! number of those takes one or two.

use std::io;
use std::path::{Path, PathBuf};

use weir_storage::{Cursor, Location};

use super::{
    FILE_NAME, Found, MAX_DEPTH, STATE_FOLDERS, Search, checkpoint_number, is_hidden, is_job_id,
    is_snapshot, name_of,
};

struct Walk<'a> {
    root: &'a Location,
    /// The latest folder that had a checkpoint. Its `shared` sorts after that.
    job_folder: Option<PathBuf>,
}

const MAX_PAGES: u64 = 1_000;
/// A listing starts after a key, never at it.
const BEFORE_FILE_NAME: &str = "_metadat";

pub(super) fn search(root: &Location, search: &mut Search) {
    if let Err(error) = (Walk { root, job_folder: None }).run(search) {
        search.fail(root, &error);
    }
}

impl Walk<'_> {
    fn run(&mut self, search: &mut Search) -> io::Result<()> {
        let mut cursor = Cursor::Start;
        while search.listings < MAX_PAGES {
            search.listings += 1;
            let page = self.root.page(cursor)?;
            let mut resume_after = None;
            for file in page.entries {
                resume_after = self.visit(file.location.path());
                let is_searched = self.skipped_folder(file.location.path()).is_none();
                if is_searched && file.location.name() == FILE_NAME {
                    search.count_entry()?;
                    search.found.push(Found {
                        real: file.location.clone(),
                        file,
                        is_linked: false,
                    });
                }
            }
            let Some(next) = page.next else { return Ok(()) };
            cursor = resume_after.map_or(next, |key| Cursor::After(self.root.with_path(key)));
        }
        Err(io::Error::other(format!(
            "the search exceeded {MAX_PAGES} pages, so choose a subfolder"
        )))
    }

    /// Gives the key up to which nothing after this one matters, if there is such a run.
    fn visit(&mut self, key: &Path) -> Option<PathBuf> {
        if let Some(skipped) = self.skipped_folder(key) {
            return Some(end_of(skipped));
        }
        let folder = key.parent().filter(|folder| is_snapshot(name_of(folder)))?;
        if checkpoint_number(name_of(folder)).is_some() {
            self.job_folder = folder.parent().map(Path::to_owned);
        }
        Some(match name_of(key) {
            name if name < BEFORE_FILE_NAME => folder.join(BEFORE_FILE_NAME),
            name if name >= FILE_NAME => end_of(folder),
            _ => return None,
        })
    }

    /// The highest folder above a key that a search does not enter.
    fn skipped_folder<'k>(&self, key: &'k Path) -> Option<&'k Path> {
        let root = self.root.path();
        let folders: Vec<_> = key.ancestors().skip(1).take_while(|&it| it != root).collect();
        let is_skipped = |&(depth, &folder): &(usize, &&Path)| {
            let (name, parent) = (name_of(folder), folder.parent().unwrap_or(folder));
            let is_in_job =
                is_job_id(name_of(parent)) || self.job_folder.as_deref() == Some(parent);
            depth > MAX_DEPTH
                || is_hidden(name)
                || (depth > 1 && is_snapshot(name_of(parent)))
                || (is_in_job && STATE_FOLDERS.contains(&name))
        };
        (1..).zip(folders.iter().rev()).find(is_skipped).map(|(_, &folder)| folder)
    }
}

/// Sorts after every key in the folder, since `0` is the character after the slash.
fn end_of(folder: &Path) -> PathBuf {
    format!("{}0", folder.display()).into()
}

//! The search of a disk, folder by folder.

use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use weir_storage::Location;

use super::{
    FILE_NAME, Found, MAX_DEPTH, STATE_FOLDERS, Search, is_hidden, is_job_id, is_snapshot, name_of,
};

struct Folder {
    path: PathBuf,
    depth: usize,
    /// Whether it, or a folder between it and the root, is a symbolic link.
    is_linked: bool,
}

pub(super) fn search(root: &Path, search: &mut Search) {
    search.device = fs::metadata(root).map_or(0, |root| root.dev());
    let mut folders =
        VecDeque::from([Folder { path: root.to_owned(), depth: 0, is_linked: false }]);
    while let Some(folder) = folders.pop_front() {
        match folder.visit(search) {
            Ok(subfolders) => folders.extend(subfolders),
            Err(error) if error.kind() == io::ErrorKind::NotFound && folder.depth > 0 => {}
            Err(error) => search.fail(&Location::from(&*folder.path), &error),
        }
    }
}

impl Folder {
    /// Takes its `_metadata`, and gives the folders to search next.
    fn visit(&self, search: &mut Search) -> io::Result<Vec<Self>> {
        let path = self.path.join(FILE_NAME);
        let file = Location::from(&*path).stat()?;
        // A stray copy in any other folder must not hide the jobs below it.
        let is_leaf = is_snapshot(name_of(&self.path)) && (self.depth > 0 || file.is_some());
        if let Some(file) = file {
            let real = Location::from(&*path.canonicalize()?);
            let is_linked = self.is_linked || path.is_symlink();
            search.found.push(Found { file, real, is_linked });
        }
        if is_leaf || self.depth == MAX_DEPTH {
            return Ok(Vec::new());
        }
        let has_state = STATE_FOLDERS.iter().all(|name| self.path.join(name).is_dir());
        search.has_job_folder |= has_state;
        // Distinguishes Flink's own `shared` from a team's folder of that name.
        self.subfolders(has_state || is_job_id(name_of(&self.path)), search)
    }

    fn subfolders(&self, is_job: bool, search: &mut Search) -> io::Result<Vec<Self>> {
        let mut subfolders = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            search.count_entry()?;
            let entry = entry?;
            let path = entry.path();
            let name = name_of(&path);
            let Ok(kind) = entry.file_type() else { continue };
            if is_hidden(name) || (is_job && STATE_FOLDERS.contains(&name)) {
                continue;
            }
            if kind.is_dir() || (kind.is_symlink() && path.is_dir()) {
                let is_linked = self.is_linked || kind.is_symlink();
                subfolders.push(Self { path, depth: self.depth + 1, is_linked });
            }
        }
        Ok(subfolders)
    }
}

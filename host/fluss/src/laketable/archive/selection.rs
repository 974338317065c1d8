//! Choosing archives to restore.

use weir_storage::Location;

use super::folder::files_in;
use super::{Archive, ArchiveError, Creation};
use crate::laketable::history::History;
use crate::laketable::{LakeTable, split_path};

/// The archives to restore, among the others of their table, which help to place them.
#[derive(Debug)]
pub struct Selection {
    znode: String,
    /// The oldest first, each with whether it was chosen.
    archives: Vec<(Archive, bool)>,
}

impl Selection {
    /// Chooses one file, or every archive in a table's folder.
    pub fn open(path: &Location) -> Result<Self, ArchiveError> {
        let mut archives = Vec::new();
        let unreadable = |cause| ArchiveError::Read { path: path.clone(), cause };
        if path.stat().map_err(unreadable)?.is_none() {
            for file in files_in(path).map_err(unreadable)? {
                archives.push((Archive::load(&file)?, true));
            }
        } else {
            let chosen = Archive::load(path)?;
            let mut others = files_in(&path.parent()).unwrap_or_default();
            others.retain(|other| other.name() != path.name());
            let others = others.iter().filter_map(|file| Archive::load(file).ok());
            archives.extend(others.filter(|other| other.znode == chosen.znode).map(|a| (a, false)));
            archives.push((chosen, true));
        }
        archives.sort_by_key(|(archive, _)| (archive.modified_at, archive.modified_zxid));

        let mut znodes = archives.iter().map(|(archive, _)| &archive.znode);
        match znodes.next().filter(|first| znodes.all(|znode| znode == *first)).cloned() {
            Some(znode) => Ok(Self { znode, archives }),
            None => Err(ArchiveError::NotOneTable(path.clone())),
        }
    }

    /// The znode that they came from.
    pub fn znode(&self) -> &str {
        &self.znode
    }

    /// The root of the Fluss cluster that they came from.
    pub fn fluss_root(&self) -> &str {
        split_path(&self.znode).map_or("/", |(root, _)| root)
    }

    /// How many of the chosen files are of another znode than this one.
    pub fn count_foreign(&self, created: Creation) -> usize {
        self.archives.iter().filter(|(file, chosen)| *chosen && file.created != created).count()
    }

    /// The table's history up to its present list, from the archives of the znode with this
    /// creation, or from all if none is given. The chosen entries carry their text.
    pub fn history(&self, table: &LakeTable<'_>, created: Option<Creation>) -> History<&str> {
        let mut history = History::default();
        let is_own = |archive: &Archive| created.is_none_or(|own| archive.created == own);
        for (archive, chosen) in self.archives.iter().filter(|(archive, _)| is_own(archive)) {
            history.merge(&archive.order, |position| {
                archive.entry_at(position).map(|text| chosen.then_some(text))
            });
        }
        history.merge(&table.fingerprints(), |_| None);
        history
    }
}

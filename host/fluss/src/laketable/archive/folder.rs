//! Adding to a table's folder of archives.

use std::collections::HashSet;
use std::fs::File;
use std::io;

use serde_json::value::RawValue;
use weir_base::clock;
use weir_storage::Location;
use weir_zookeeper::client::Stat;

use super::{Archive, ArchiveError, ArchivedEntry, Creation, VERSION, timestamp};
use crate::laketable::history::History;
use crate::laketable::{Fingerprint, LakeTable, path};

/// A trim that is about to be written.
pub(crate) struct TrimRecord<'a> {
    pub(crate) fluss_root: &'a str,
    pub(crate) table_id: u64,
    pub(crate) table: &'a LakeTable<'a>,
    /// Of the node, as it was read.
    pub(crate) stat: Stat,
    /// Ascending positions.
    pub(crate) dropped: &'a [usize],
    pub(crate) reason: &'a str,
}

/// Creates the folder if needed, and checks that it is writable.
pub(crate) fn prepare(archive_dir: &Location) -> Result<(), ArchiveError> {
    let unwritable = |cause| ArchiveError::Write { path: archive_dir.clone(), cause };
    archive_dir.check_writable().map_err(unwritable)
}

/// Makes every entry that the trim drops durable under `archive_dir`. It gives the new file, or
/// none if earlier attempts at this trim have archived all of them.
pub(crate) fn store(
    archive_dir: &Location,
    record: &TrimRecord<'_>,
) -> Result<Option<Location>, ArchiveError> {
    prepare(archive_dir)?;
    let folder = table_folder(archive_dir, record.fluss_root, record.table_id);
    let unwritable = |cause| ArchiveError::Write { path: folder.clone(), cause };

    let order = record.table.fingerprints();
    let files = match files_in(&folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        listed => listed.map_err(unwritable)?,
    };
    let archived = already_archived(&files, Creation::of(&record.stat), &order);
    let new: Vec<usize> =
        record.dropped.iter().copied().filter(|at| !archived.contains(at)).collect();
    if new.is_empty() {
        // The earlier attempt may have been killed between its rename and this.
        let synced = folder.local().map_or(Ok(()), |local| File::open(local)?.sync_all());
        return synced.map(|()| None).map_err(unwritable);
    }

    // The random part keeps two hosts that plan the same list from sharing a name.
    let time = timestamp(record.stat.modified_unix_ms).strftime("%Y%m%dT%H%M%S%.3fZ");
    let (zxid, random) = (record.stat.modified_zxid, fastrand::u32(..));
    let file = folder.join(format!("{PREFIX}{time}-{zxid:016x}-{random:08x}{SUFFIX}"));
    let json =
        describe(record, &new, order).and_then(|archive| serde_json::to_vec_pretty(&archive));
    let mut json = json.map_err(|error| unwritable(error.into()))?;
    json.push(b'\n');
    file.write(&json).map_err(unwritable)?;
    Ok(Some(file))
}

/// Where a table's archives are. Clusters that share an archive have tables of the same id.
pub fn table_folder(archive_dir: &Location, fluss_root: &str, table_id: u64) -> Location {
    let names = fluss_root.split('/').filter(|name| !matches!(*name, "" | "." | ".."));
    names.fold(archive_dir.clone(), |folder, name| folder.join(name)).join(table_id.to_string())
}

const PREFIX: &str = "trim-";
const SUFFIX: &str = ".json";
/// The most archives that one attempt at a trim loads.
const MAX_ARCHIVES_LOADED: usize = 32;

fn describe(
    record: &TrimRecord<'_>,
    new: &[usize],
    order: Vec<Fingerprint>,
) -> serde_json::Result<Archive> {
    let listed = record.table.entries().iter().enumerate();
    let kept = listed.clone().filter(|(at, _)| record.dropped.binary_search(at).is_err());
    let mut named: HashSet<&str> = kept.flat_map(|(_, entry)| entry.offsets_files()).collect();

    let (mut entries, mut offsets_files) = (Vec::new(), Vec::new());
    for (position, entry) in listed.filter(|(at, _)| new.binary_search(at).is_ok()) {
        entries
            .push(ArchivedEntry { position, entry: RawValue::from_string(entry.text.to_owned())? });
        let left_behind = entry.offsets_files().filter(|file| named.insert(file));
        offsets_files.extend(left_behind.map(str::to_owned));
    }
    Ok(Archive {
        version: VERSION,
        znode: path(record.fluss_root, record.table_id),
        created: Creation::of(&record.stat),
        modified_at: timestamp(record.stat.modified_unix_ms),
        modified_zxid: record.stat.modified_zxid,
        archived_at: clock::wall(),
        reason: record.reason.to_owned(),
        entries,
        offsets_files,
        order,
    })
}

/// The positions in `list` that unfinished or undone trims have archived. The search ends at the
/// latest trim that was not undone or after [`MAX_ARCHIVES_LOADED`] files, so its cost does not
/// grow with the folder. A file that cannot be read ends it too: archiving an entry twice does no
/// harm.
fn already_archived(files: &[Location], created: Creation, list: &[Fingerprint]) -> HashSet<usize> {
    let listed: HashSet<_> = list.iter().collect();
    let was_lost = |archive: &Archive| {
        let mut dropped = archive.entries.iter().filter_map(|e| archive.order.get(e.position));
        dropped.any(|fingerprint| listed.contains(fingerprint))
    };
    let newest_first =
        files.iter().rev().take(MAX_ARCHIVES_LOADED).map_while(|file| Archive::load(file).ok());
    let lost: Vec<Archive> =
        newest_first.filter(|archive| archive.created == created).take_while(was_lost).collect();

    let mut history = History::<()>::default();
    for archive in lost.iter().rev() {
        history.merge(&archive.order, |position| archive.entry_at(position).map(|_| None));
    }
    history.merge(list, |_| None);
    history.archived_positions().collect()
}

/// The archives in a folder, the oldest first.
pub(super) fn files_in(folder: &Location) -> io::Result<Vec<Location>> {
    let names = folder.names()?.into_iter();
    let archives = names.filter(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
    Ok(archives.map(|name| folder.join(name)).collect())
}

//! The archived entries that a node lacks, and which of them go back. The newest matter most, so
//! a part of an archive is always its end.

use weir_fluss::laketable::Entry;

use super::offsets::OffsetsFiles;

pub(super) struct Candidate<'a> {
    /// Where in the node it belongs.
    pub(super) position: usize,
    pub(super) text: &'a str,
    pub(super) snapshot_id: i64,
    /// An offsets file of its own that is known to be gone.
    pub(super) missing_file: Option<String>,
    /// Whether all of its offsets files could be checked.
    pub(super) is_verified: bool,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(position: usize, text: &'a str, files: &mut OffsetsFiles) -> Option<Self> {
        let entry = Entry::parse(text).ok()?;
        let checked: Vec<_> =
            entry.offsets_files().map(|file| (file, files.exists(file))).collect();
        let missing = checked.iter().find(|(_, found)| *found == Some(false));
        Some(Self {
            position,
            text,
            snapshot_id: entry.snapshot_id,
            missing_file: missing.map(|(file, _)| (*file).to_owned()),
            is_verified: checked.iter().all(|(_, found)| found.is_some()),
        })
    }
}

/// The index of the first that is the snapshot with this id, or came after it. Iceberg's ids are in
/// no order, so a higher id counts only if that very one is nowhere. None if no snapshot is as high.
pub(super) fn first_from(
    candidates: &[Candidate<'_>],
    listed: &[Entry<'_>],
    id: i64,
) -> Option<usize> {
    let after = |position| candidates.partition_point(|it| it.position <= position);
    let find = |matches: &dyn Fn(i64) -> bool| {
        let archived = candidates.iter().position(|it| matches(it.snapshot_id));
        archived
            .into_iter()
            .chain(listed.iter().position(|it| matches(it.snapshot_id)).map(after))
            .min()
    };
    find(&|other| other == id).or_else(|| find(&|other| other > id))
}

/// The index from which on the bytes of all, each with its comma, are few enough for `fits`.
pub(super) fn first_that_fits(candidates: &[Candidate<'_>], fits: impl Fn(u64) -> bool) -> usize {
    let mut added = 0;
    let too_many = candidates.iter().rposition(|it| {
        added += it.text.len() as u64 + 1;
        !fits(added)
    });
    too_many.map_or(0, |index| index + 1)
}

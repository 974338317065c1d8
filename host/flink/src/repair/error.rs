//! Why a repair is refused, or has failed.

use std::io;

use weir_base::text::{quoted, size};
use weir_storage::Location;

use super::Request;
use crate::format::ReadError;

/// A repair that was not made. The source is as it was.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct RepairError(Box<Cause>);

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("`{0}`: {1}")]
    Source(Location, ReadError),
    #[error("cannot read `{0}`: {1}")]
    Read(Location, io::Error),
    #[error("cannot write `{0}`: {1}")]
    Write(Location, io::Error),
    #[error("cannot copy `{0}` to `{1}`: {2}")]
    Copy(Location, Location, io::Error),
    #[error("cannot start a thread or open a pipe: {0}")]
    Resources(io::Error),
    #[error("the copy cannot be shown to be right, so there is none: {0}")]
    Unproven(String),

    #[error("there is no operator {}: give an id, a uid or a name, such as {known}", quoted(typed))]
    NoOperator { typed: String, known: String },
    #[error("several operators are named {}: give one of their ids, {ids}", quoted(typed))]
    SeveralOperators { typed: String, ids: String },
    #[error(
        "there is no state {typed} in {operator}, which has {known}; keyed state has no names in \
         `_metadata`, and goes only with its whole operator"
    )]
    NoState { typed: String, operator: String, known: String },
    #[error(
        "{0} is raw state, whose layout only its operator knows: drop the whole operator instead"
    )]
    RawState(String),
    #[error(
        "the operator {0} had finished, and without that mark it would run again: drop a state of \
         it, or of another operator"
    )]
    Finished(String),
    #[error(
        "this is an unaligned checkpoint, whose in-flight records need every operator: drop a named \
         state with `--state`, or use a savepoint or an aligned checkpoint"
    )]
    Unaligned,
    #[error(
        "this checkpoint uses file merging, so Flink owns the folders of its files and they cannot \
         be copied: add `--share-files` to go on using the source's, or use a savepoint"
    )]
    FileMerging,
    #[error(
        "this checkpoint is of the changelog state backend, which is not supported: use a savepoint"
    )]
    Changelog,
    #[error("the states of one subtask overlap at offset {0}, so the file may be damaged")]
    Overlap(u64),

    #[error("`{0}` does not name one folder: give a path without `..`")]
    Ambiguous(Location),
    #[error("`{0}` is not empty: give a new folder")]
    NotEmpty(Location),
    #[error("`{0}` is inside the source, which is never changed: give a folder outside it")]
    InsideSource(Location),
    #[error("`{0}` has {free} free, and the copy needs {needed}", free = size(*.1), needed = size(*.2))]
    NoRoom(Location, u64, u64),
    #[error("the source has a state file that cannot be copied: {why}{fix}", fix = fix(*is_shareable))]
    StateFile { why: String, is_shareable: bool },
}

fn fix(is_shareable: bool) -> &'static str {
    match is_shareable {
        true => "; if Flink can read it where it is, add `--share-files`",
        false => "",
    }
}

impl Cause {
    pub(super) fn source(request: &Request, error: ReadError) -> Self {
        Self::Source(request.source.clone(), error)
    }
}

impl From<Cause> for RepairError {
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

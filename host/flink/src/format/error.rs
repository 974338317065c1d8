//! Why a file cannot be read, and where.

use std::io;

/// A file that is not `_metadata` of a version that Weir reads.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ReadError(Box<Cause>);

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("cannot read it: {0}")]
    Io(io::Error),
    #[error(
        "it is not Flink checkpoint metadata: the magic number 4960672d is missing at offset 0; \
         give the file named `_metadata`, or its folder"
    )]
    NotMetadata,
    #[error(
        "format version 1 at offset 4 is from Flink 1.2 or older, and Flink no longer reads it; \
         take a new savepoint with a later Flink"
    )]
    Version1,
    #[error(
        "format version 7 at offset 4 has two incompatible drafts, so reading it would be a guess; \
         Weir reads versions 2 to 6 (Flink 1.3 to 2.3)"
    )]
    Version7,
    #[error(
        "format version {0} at offset 4 is unknown; Weir reads versions 2 to 6 (Flink 1.3 to 2.3)"
    )]
    UnknownVersion(i32),
    #[error(
        "legacy state at offset {offset} is from Flink 1.1 or older (the `Checkpointed` \
         interface), and Flink no longer reads it; move the job to `CheckpointedFunction` and \
         take a new savepoint"
    )]
    LegacyState { offset: u64 },
    #[error(
        "it is cut short: it ends at offset {length}, but the field at offset {offset} needs more; \
         wait if it is still being written, or else copy it again"
    )]
    Truncated { offset: u64, length: u64 },
    #[error(
        "{what} {value} at offset {offset} is not valid: the file is damaged, or from a newer Flink"
    )]
    Invalid { what: &'static str, value: i64, offset: u64 },
    #[error("it exceeds Weir's limit of {limit} {what} at offset {offset}, so it may be damaged")]
    PastLimit { what: &'static str, limit: usize, offset: u64 },
}

impl ReadError {
    /// Whether the file may only be unfinished.
    pub(crate) fn is_truncated(&self) -> bool {
        matches!(*self.0, Cause::Truncated { .. })
    }

    /// The kind of the failure, if it lies with the filesystem and not with the bytes.
    pub(crate) fn io_kind(&self) -> Option<io::ErrorKind> {
        match &*self.0 {
            Cause::Io(error) => Some(error.kind()),
            _ => None,
        }
    }

    pub(super) fn invalid(what: &'static str, value: impl Into<i64>, offset: u64) -> Self {
        Cause::Invalid { what, value: value.into(), offset }.into()
    }

    pub(super) fn past_limit(what: &'static str, limit: usize, offset: u64) -> Self {
        Cause::PastLimit { what, limit, offset }.into()
    }
}

impl From<Cause> for ReadError {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        Cause::Io(error).into()
    }
}

pub(super) type Result<T, E = ReadError> = std::result::Result<T, E>;

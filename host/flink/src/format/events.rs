//! Where the fields lie that a repair changes. The reader tells of them in the order of the file.

use std::io;
use std::ops::Range;

/// An error ends the read.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(Event) -> io::Result<()>;

pub(crate) enum Event {
    /// The tables of an operator handle follow their count, and its stream comes next.
    Table(Table),
    /// Any stream handle but a coordinator's. Inline data is the last `bytes` of `handle`.
    Stream { handle: Range<u64>, stream: Stream, bytes: u64 },
    /// A handle of the changelog state backend.
    Changelog,
}

/// One named state of one subtask.
pub(crate) struct Table {
    /// Its name, mode and count, then 8 bytes for each element.
    pub(crate) entry: Range<u64>,
    pub(crate) name: String,
    pub(crate) raw: bool,
    pub(crate) elements: u64,
    /// Where in the stream its data starts, unless it has none.
    pub(crate) first_offset: Option<u64>,
}

pub(crate) enum Stream {
    Empty,
    Inline,
    /// A URL. It ends the handle, after a code, a size and its own length.
    Absolute(String),
    /// A path from the folder of `_metadata`.
    Relative(String),
    /// A part of a merged file.
    Slice,
}

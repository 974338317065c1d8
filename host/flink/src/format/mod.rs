//! Reads Flink's checkpoint `_metadata` in one pass, and finds such files in folders.
//!
//! The format has no index and no length prefixes, so every handle must be understood to find the
//! next. Offset tables and inline data, which are what makes a file large, are skipped. Nothing is
//! allocated from a count in the file, and no path in it is opened.

mod error;
pub(crate) mod events;
mod handles;
mod layout;
pub mod locate;
mod parts;
mod properties;
mod report;
mod source;
mod states;
mod tasks;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

use std::io::{Read, Seek};

use weir_storage::Location;

pub use self::error::ReadError;
use self::events::Observer;
pub use self::parts::StatePart;
pub use self::report::{Kind, Mode, Operator, Report, Share, State};
use self::source::{Forward, Source, UNKNOWN_LENGTH};
pub use self::tasks::{Bounds, TaskState};

/// Reads one `_metadata` file.
pub fn read(file: &Location) -> Result<Report, ReadError> {
    let reader = file.open()?;
    let length = reader.size();
    parse(reader, length, None)
}

/// Reads `_metadata` from a pipe, to its end.
pub fn read_stream(input: impl Read) -> Result<Report, ReadError> {
    parse(Forward { input, position: 0 }, UNKNOWN_LENGTH, None)
}

/// Reads `length` bytes of `_metadata` from the start of `input`.
pub(crate) fn parse<'a>(
    input: impl Read + Seek + 'a,
    length: u64,
    observer: Option<Observer<'a>>,
) -> Result<Report, ReadError> {
    layout::file(&mut Source::new(input, length, observer))
}

/// Reads any bytes as `_metadata`.
///
/// # Panics
///
/// If the reader accepts them but does not account for each.
#[cfg(any(test, feature = "testing"))]
pub fn fuzz(data: &[u8]) {
    let Ok(report) = parse(std::io::Cursor::new(data), data.len() as u64, None) else {
        return;
    };
    let parts: u64 = report.parts().iter().map(|part| part.share.bytes).sum();
    assert_eq!(parts + report.bytes_outside_operators(), data.len() as u64);
    assert!(report.total().inline_bytes <= parts);
    assert!(report.operators.iter().all(|operator| operator.restore_bytes <= operator.bytes));
    assert_eq!(read_stream(data).ok().as_ref(), Some(&report));
    for parallelism in [None, Some(1), Some(3), Some(u32::MAX)] {
        let TaskState { received, acknowledged, .. } = report.task_state(parallelism);
        assert!([received, acknowledged].iter().all(|it| it.lower_bytes <= it.upper_bytes));
    }
}

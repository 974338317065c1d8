//! Reads Flink's checkpoint `_metadata` in one pass, and finds such files in folders.
//!
//! The format has no index and no length prefixes, so every handle must be understood to find the
//! next. Offset tables and inline data, which are what makes a file large, are skipped. Nothing is
//! allocated from a count in the file, and no path in it is opened.

mod error;
mod handles;
mod layout;
pub mod locate;
mod parts;
mod properties;
mod report;
mod source;
mod states;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

pub use error::ReadError;
pub use parts::StatePart;
pub use report::{Kind, Mode, Operator, Report, Share, State};

/// Reads one `_metadata` file.
pub fn read(path: &Path) -> Result<Report, ReadError> {
    // Opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file").into());
    }
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    parse(file, length)
}

/// Reads `length` bytes of `_metadata` from the start of `input`.
pub(crate) fn parse(input: impl Read + Seek, length: u64) -> Result<Report, ReadError> {
    layout::file(&mut source::Source::new(input, length))
}

/// Reads any bytes as `_metadata`.
///
/// # Panics
///
/// If the reader accepts them but does not account for each.
#[cfg(any(test, feature = "testing"))]
pub fn fuzz(data: &[u8]) {
    let Ok(report) = parse(io::Cursor::new(data), data.len() as u64) else {
        return;
    };
    let parts: u64 = report.parts().iter().map(|part| part.share.bytes).sum();
    assert_eq!(parts + report.bytes_outside_operators(), data.len() as u64);
    assert!(report.total().inline_bytes <= parts);
    assert!(report.operators.iter().all(|operator| operator.restore_bytes <= operator.bytes));
}

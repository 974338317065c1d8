//! Reading back what was written.

use std::io::{self, BufReader, Write};

use weir_storage::Location;

use super::RepairError;
use super::error::Cause;

/// Tells whether a file holds what was written to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint {
    pub(super) bytes: u64,
    checksum: u32,
}

pub(super) struct Hashing<W> {
    output: W,
    bytes: u64,
    hasher: crc32fast::Hasher,
}

impl Fingerprint {
    /// Reads the file back.
    pub(super) fn check(self, file: &Location) -> Result<(), RepairError> {
        let read = file.open().and_then(|reader| Hashing::new(io::sink()).consume(reader));
        if read.map_err(|error| Cause::Read(file.clone(), error))?.0 != self {
            return Err(Cause::Unproven(format!("`{file}` differs from what was written")).into());
        }
        Ok(())
    }
}

impl<W: Write> Hashing<W> {
    pub(super) fn new(output: W) -> Self {
        Self { output, bytes: 0, hasher: crc32fast::Hasher::new() }
    }

    pub(super) fn finish(self) -> (Fingerprint, W) {
        (Fingerprint { bytes: self.bytes, checksum: self.hasher.finalize() }, self.output)
    }

    pub(super) fn consume(mut self, input: impl io::Read) -> io::Result<(Fingerprint, W)> {
        io::copy(&mut BufReader::with_capacity(256 << 10, input), &mut self)?;
        Ok(self.finish())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.output.write(bytes)?;
        self.hasher.update(bytes.get(..count).unwrap_or_default());
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

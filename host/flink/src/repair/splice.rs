//! Copies a file from front to back, with parts left out or replaced.

use std::io::{self, BufRead, BufReader, Read, Write};

use weir_storage::{Location, Reader};

use super::Request;
use super::error::Cause;
use crate::format::locate::FILE_NAME;

pub(super) struct Splicer<'a> {
    request: &'a Request,
    input: BufReader<Box<dyn Reader>>,
    position: u64,
    output: &'a mut dyn Write,
}

impl<'a> Splicer<'a> {
    pub(super) fn new(request: &'a Request, output: &'a mut dyn Write) -> Result<Self, Cause> {
        let input = request.source.open().map_err(unreadable(&request.source))?;
        Ok(Self { request, input: BufReader::with_capacity(256 << 10, input), position: 0, output })
    }

    /// Copies all up to this offset of the source, unless that has been passed.
    pub(super) fn copy_to(&mut self, offset: u64) -> Result<(), Cause> {
        while self.position < offset {
            let buffered = self.input.fill_buf().map_err(unreadable(&self.request.source))?;
            let bytes = buffered.get(..(offset - self.position) as usize).unwrap_or(buffered);
            let count = bytes.len();
            if count == 0 {
                return Err(unreadable(&self.request.source)(io::ErrorKind::UnexpectedEof.into()));
            }
            self.output.write_all(bytes).map_err(unwritable(self.request))?;
            self.input.consume(count);
            self.position += count as u64;
        }
        Ok(())
    }

    /// Puts `bytes` in place of the source's `start..end`, which is not read.
    pub(super) fn replace(&mut self, start: u64, end: u64, bytes: &[u8]) -> Result<(), Cause> {
        self.copy_to(start)?;
        let skipped = end.saturating_sub(self.position);
        self.input.seek_relative(skipped as i64).map_err(unreadable(&self.request.source))?;
        self.position += skipped;
        self.output.write_all(bytes).map_err(unwritable(self.request))
    }

    /// Changes each of the 8-byte numbers in `start..end`.
    pub(super) fn map_longs(
        &mut self,
        start: u64,
        end: u64,
        change: impl Fn(u64) -> Result<u64, Cause>,
    ) -> Result<(), Cause> {
        self.copy_to(start)?;
        while self.position < end {
            let mut long = [0; 8];
            self.input.read_exact(&mut long).map_err(unreadable(&self.request.source))?;
            self.position += 8;
            let changed = change(u64::from_be_bytes(long))?.to_be_bytes();
            self.output.write_all(&changed).map_err(unwritable(self.request))?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self, length: u64) -> Result<(), Cause> {
        self.copy_to(length)?;
        self.output.flush().map_err(unwritable(self.request))
    }
}

fn unreadable(source: &Location) -> impl Fn(io::Error) -> Cause {
    |error| Cause::Read(source.clone(), error)
}

fn unwritable(request: &Request) -> impl Fn(io::Error) -> Cause {
    |error| Cause::Write(request.destination.join(FILE_NAME), error)
}

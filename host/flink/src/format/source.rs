//! Java's `DataInput` over a file of known length, with one fixed buffer.

use std::io::{ErrorKind, Read, Seek, SeekFrom};

use super::error::{Cause, ReadError, Result};

/// What a [`Source`] reads from.
pub(super) trait Input: Read + Seek {}

impl<T: Read + Seek> Input for T {}

pub(super) struct Source<'a> {
    input: Box<dyn Input + 'a>,
    length: u64,
    /// `buffer[next..filled]` is unread, and `buffer[0]` lies at offset `base`.
    buffer: Box<[u8]>,
    base: u64,
    next: usize,
    filled: usize,
}

impl<'a> Source<'a> {
    /// Holds the longest string, and stays in the processor's cache.
    const BUFFER_BYTES: u64 = 128 << 10;

    pub(super) fn new(input: impl Input + 'a, length: u64) -> Self {
        let buffer = vec![0; length.min(Self::BUFFER_BYTES) as usize].into();
        Self { input: Box::new(input), length, buffer, base: 0, next: 0, filled: 0 }
    }

    #[inline]
    pub(super) fn offset(&self) -> u64 {
        self.base + self.next as u64
    }

    #[inline]
    pub(super) fn left(&self) -> u64 {
        self.length - self.offset()
    }

    /// The next `count` bytes, which must be no more than the buffer holds.
    #[inline]
    pub(super) fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        if self.filled - self.next < count {
            self.refill(count)?;
        }
        self.next += count;
        Ok(self.buffer.get(self.next - count..self.next).unwrap_or_default())
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().unwrap_or([0; N]))
    }

    #[inline]
    pub(super) fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub(super) fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub(super) fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    #[inline]
    pub(super) fn i64(&mut self) -> Result<i64> {
        self.array().map(i64::from_be_bytes)
    }

    /// An `i32` that must not be negative.
    #[inline]
    pub(super) fn natural(&mut self, what: &'static str) -> Result<u32> {
        let value = self.i32()?;
        u32::try_from(value).map_err(|_| ReadError::invalid(what, value, self.offset() - 4))
    }

    /// The size of something outside the file. Flink writes -1 where it does not know.
    #[inline]
    pub(super) fn size(&mut self) -> Result<u64> {
        Ok(self.i64()?.try_into().unwrap_or(0))
    }

    /// The count of a list whose entries take at least `entry_bytes` each.
    #[inline]
    pub(super) fn count(&mut self, entry_bytes: u64) -> Result<u64> {
        let count = u64::from(self.natural("count")?);
        if count * entry_bytes > self.left() {
            return Err(self.truncated(self.offset() - 4));
        }
        Ok(count)
    }

    /// A string's bytes, undecoded.
    #[inline]
    pub(super) fn string(&mut self) -> Result<&[u8]> {
        let length = self.u16()?;
        self.bytes(length.into())
    }

    #[inline]
    pub(super) fn skip_string(&mut self) -> Result<()> {
        let length = self.u16()?;
        self.skip(length.into())
    }

    /// Skips a list of fixed-size entries, and gives their count.
    #[inline(always)]
    pub(super) fn skip_list(&mut self, entry_bytes: u64) -> Result<u64> {
        let count = self.count(entry_bytes)?;
        self.skip(count * entry_bytes)?;
        Ok(count)
    }

    #[inline]
    pub(super) fn skip(&mut self, count: u64) -> Result<()> {
        if count > (self.filled - self.next) as u64 {
            return self.seek(count);
        }
        self.next += count as usize;
        Ok(())
    }

    /// An error for the code byte that was just read.
    pub(super) fn bad_code(&self, what: &'static str, code: u8) -> ReadError {
        ReadError::invalid(what, code, self.offset() - 1)
    }

    #[cold]
    fn seek(&mut self, count: u64) -> Result<()> {
        if count > self.left() {
            return Err(self.truncated(self.offset()));
        }
        (self.base, self.next, self.filled) = (self.offset() + count, 0, 0);
        self.input.seek(SeekFrom::Start(self.base))?;
        Ok(())
    }

    #[cold]
    fn refill(&mut self, count: usize) -> Result<()> {
        self.buffer.copy_within(self.next..self.filled, 0);
        (self.base, self.filled, self.next) = (self.offset(), self.filled - self.next, 0);
        // A file that grows meanwhile is read as it was.
        let end = self.left().min(self.buffer.len() as u64) as usize;
        while self.filled < count {
            match self.input.read(self.buffer.get_mut(self.filled..end).unwrap_or_default()) {
                Ok(0) => {
                    let length = self.base + self.filled as u64;
                    return Err(Cause::Truncated { offset: self.base, length }.into());
                }
                Ok(read) => self.filled += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn truncated(&self, offset: u64) -> ReadError {
        Cause::Truncated { offset, length: self.length }.into()
    }
}

/// Decodes Java's modified UTF-8, which writes each UTF-16 unit by itself and NUL as two bytes.
pub(super) fn decode(mut bytes: &[u8]) -> String {
    let low = |byte: u8| u16::from(byte & 0x3f);
    let units = std::iter::from_fn(|| {
        let (unit, rest) = match *bytes {
            [] => return None,
            [a @ ..0x80, ref rest @ ..] => (a.into(), rest),
            [a @ 0xc0..0xe0, b @ 0x80..0xc0, ref rest @ ..] => (low(a) << 6 | low(b), rest),
            [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ref rest @ ..] => {
                (low(a & 0x0f) << 12 | low(b) << 6 | low(c), rest)
            }
            [_, ref rest @ ..] => (0xfffd, rest),
        };
        bytes = rest;
        Some(unit)
    });
    char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

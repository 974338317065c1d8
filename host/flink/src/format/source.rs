//! Java's `DataInput` over a file, with one fixed buffer.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};

use super::Bounds;
use super::error::{Cause, ReadError, Result};
use super::events::{Event, Observer};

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
    /// What Java serialization would add to the bytes read so far, at most.
    overhead: u64,
    observer: Option<Observer<'a>>,
}

/// The length of a stream, until its end is read.
pub(super) const UNKNOWN_LENGTH: u64 = u64::MAX / 4;

impl<'a> Source<'a> {
    /// Holds the longest string, and stays in the processor's cache.
    const BUFFER_BYTES: u64 = 128 << 10;

    pub(super) fn new(input: impl Input + 'a, length: u64, observer: Option<Observer<'a>>) -> Self {
        let buffer = vec![0; length.min(Self::BUFFER_BYTES) as usize].into();
        Self {
            input: Box::new(input),
            length,
            buffer,
            base: 0,
            next: 0,
            filled: 0,
            overhead: 0,
            observer,
        }
    }

    #[inline]
    pub(super) fn offset(&self) -> u64 {
        self.base + self.next as u64
    }

    #[inline]
    fn left(&self) -> u64 {
        self.length - self.offset()
    }

    /// Notes that Java serialization takes up to this much more for what was just read.
    #[inline]
    pub(super) fn add_overhead(&mut self, bytes: u64) {
        self.overhead += bytes;
    }

    /// The size in an RPC message of all that has been read.
    #[inline]
    pub(super) fn mark(&self) -> Bounds {
        Bounds { lower_bytes: self.offset(), upper_bytes: self.offset() + self.overhead }
    }

    /// Whether anybody wants the names and paths that are otherwise skipped.
    #[inline]
    pub(super) fn is_observed(&self) -> bool {
        self.observer.is_some()
    }

    #[inline]
    pub(super) fn emit(&mut self, event: impl FnOnce() -> Event) -> Result<()> {
        self.observer.as_mut().map_or(Ok(()), |observer| Ok(observer(event())?))
    }

    /// A string that only an observer needs, and that is empty without one.
    #[inline]
    pub(super) fn path(&mut self) -> Result<String> {
        if self.is_observed() {
            return self.string().map(decode);
        }
        self.skip_string().map(|()| String::new())
    }

    /// Skips all that is left, and gives its size.
    pub(super) fn skip_rest(&mut self) -> Result<u64> {
        if self.length == UNKNOWN_LENGTH {
            self.length = self.input.seek(SeekFrom::End(0))?;
        }
        let rest = self.left();
        (self.base, self.next, self.filled) = (self.length, 0, 0);
        Ok(rest)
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
        let offset = self.offset();
        (self.base, self.next, self.filled) = (offset + count, 0, 0);
        match self.input.seek(SeekFrom::Start(self.base))? {
            length if length < self.base => Err(Cause::Truncated { offset, length }.into()),
            _ => Ok(()),
        }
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

/// A pipe, which seeks ahead by reading. A seek stops at the end.
pub(super) struct Forward<R> {
    pub(super) input: R,
    pub(super) position: u64,
}

impl<R: Read> Read for Forward<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl<R: Read> Seek for Forward<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let count = match to {
            SeekFrom::Start(to) if to >= self.position => to - self.position,
            SeekFrom::End(0) => u64::MAX,
            _ => return Err(ErrorKind::NotSeekable.into()),
        };
        io::copy(&mut self.by_ref().take(count), &mut io::sink())?;
        Ok(self.position)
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

//! Reads an object by ranges.

use std::io::{self, Read, Seek, SeekFrom};

use bytes::Bytes;
use object_store::{GetOptions, ObjectMeta};

use super::Bucket;
use crate::Reader;

/// Ranges double while reading goes on where it was, and start small again after a long seek. So a
/// dense file takes few requests, and a sparse one few bytes.
pub(super) struct RangeReader {
    bucket: Bucket,
    object: ObjectMeta,
    position: u64,
    /// The last range, and its offset.
    range: Bytes,
    range_start: u64,
}

/// A read this small costs the same as any smaller one.
const MIN_RANGE: u64 = 128 << 10;
const MAX_RANGE: u64 = 4 << 20;

impl RangeReader {
    pub(super) fn new(bucket: Bucket, object: ObjectMeta) -> Self {
        Self { bucket, object, position: 0, range: Bytes::new(), range_start: 0 }
    }

    fn unread(&self) -> &[u8] {
        let offset = self.position.checked_sub(self.range_start);
        offset.and_then(|offset| self.range.get(offset as usize..)).unwrap_or_default()
    }

    fn fetch(&mut self) -> io::Result<()> {
        let last_length = std::mem::take(&mut self.range).len() as u64;
        let is_near = self.position.abs_diff(self.range_start + last_length) < MIN_RANGE;
        let length =
            if is_near { (2 * last_length).clamp(MIN_RANGE, MAX_RANGE) } else { MIN_RANGE };
        let range = self.position..self.object.size.min(self.position + length);
        // Ranges of two versions of an object must not be mixed.
        let options =
            GetOptions::new().with_range(Some(range)).with_if_match(self.object.e_tag.clone());
        let key = self.object.location.clone();
        self.range =
            self.bucket.call(async move |it| it.get_opts(&key, options).await?.bytes().await)?;
        self.range_start = self.position;
        Ok(())
    }
}

impl Reader for RangeReader {
    fn size(&self) -> u64 {
        self.object.size
    }
}

impl Read for RangeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread().is_empty() && self.position < self.object.size {
            self.fetch()?;
        }
        let count = self.unread().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for RangeReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.object.size.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

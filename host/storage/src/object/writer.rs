//! Writes an object: a small one in one request, and a large one in parts.

use std::io::{self, Write};

use object_store::path::Path as Key;
use object_store::{MultipartUpload, ObjectStoreExt};

use super::Bucket;
use crate::Writer;

pub(super) struct Upload {
    bucket: Bucket,
    key: Key,
    /// The only part that is in memory.
    part: Vec<u8>,
    part_bytes: usize,
    /// From the first full part until the object is complete.
    multipart: Option<Box<dyn MultipartUpload>>,
}

/// The least that S3 takes.
const MIN_PART_BYTES: u64 = 5 << 20;
/// S3 takes 10,000, and the size is only an estimate.
const MAX_PARTS: u64 = 9_000;

impl Upload {
    pub(super) fn new(bucket: Bucket, key: Key, bytes: u64) -> Self {
        let part_bytes = (bytes / MAX_PARTS).max(MIN_PART_BYTES) as usize;
        Self { bucket, key, part: Vec::new(), part_bytes, multipart: None }
    }

    fn send_part(&mut self) -> io::Result<()> {
        let key = self.key.clone();
        let multipart = match &mut self.multipart {
            Some(multipart) => multipart,
            none => none.insert(self.bucket.call(async move |it| it.put_multipart(&key).await)?),
        };
        let sending = multipart.put_part(std::mem::take(&mut self.part).into());
        self.bucket.call(|_| sending)
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.part.len() == self.part_bytes {
            self.send_part()?;
        }
        let room = self.part_bytes - self.part.len();
        self.part.reserve_exact(room);
        self.part.write(bytes.get(..room).unwrap_or(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Writer for Upload {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.multipart.is_some() {
            self.send_part()?;
        }
        let (key, part) = (self.key.clone(), std::mem::take(&mut self.part));
        let multipart = self.multipart.take();
        self.bucket.call(async move |client| {
            let Some(mut multipart) = multipart else {
                return client.put(&key, part.into()).await.map(drop);
            };
            let completed = multipart.complete().await;
            if completed.is_err() {
                let _ = multipart.abort().await;
            }
            completed.map(drop)
        })
    }
}

impl Drop for Upload {
    /// A store bills for the parts of an upload until it is aborted.
    fn drop(&mut self) {
        if let Some(mut multipart) = self.multipart.take() {
            let _ = self.bucket.call(async move |_| multipart.abort().await);
        }
    }
}

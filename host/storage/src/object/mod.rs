//! Objects in a bucket.

mod client;
mod error;
mod reader;
mod web;
mod writer;

use std::io;
use std::path::Path;

use object_store::list::PaginatedListOptions;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStoreExt, PutMode, PutPayload};

pub(crate) use self::client::Bucket;
use self::reader::RangeReader;
pub use self::web::download;
use self::writer::Upload;
use crate::backend::{Backend, too_large};
use crate::{Cursor, Entry, Location, Page, Reader, Writer};

/// The empty object whose upload shows that a folder can be written to.
const PROBE_NAME: &str = ".weir-probe";

impl Backend for Bucket {
    fn stat(&self, file: &Location) -> io::Result<Option<Entry>> {
        let key = key(file.path())?;
        if key.is_root() {
            return Ok(None);
        }
        match self.call(async move |client| client.head(&key).await) {
            Ok(object) => Ok(Some(entry(file, &object))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        let folder = key(folder)?;
        let prefix = folder.clone();
        let listed = self.call(async move |it| it.list_with_delimiter(Some(&prefix)).await)?;
        let keys = listed.objects.into_iter().map(|it| it.location).chain(listed.common_prefixes);
        // Hadoop marks a folder with an empty object of the folder's own name.
        let keys = keys.filter(|key| *key != folder);
        Ok(keys.filter_map(|key| key.filename().map(str::to_owned)).collect())
    }

    fn page(&self, folder: &Location, from: Cursor) -> io::Result<Page> {
        let prefix =
            Some(key(folder.path())?).filter(|it| !it.is_root()).map(|it| format!("{it}/"));
        let mut options = PaginatedListOptions::default();
        match from {
            Cursor::Start => {}
            Cursor::Token(token) => options.page_token = Some(token),
            Cursor::After(file) => options.offset = Some(key(file.path())?.into()),
        }
        let page =
            self.call(async move |it| it.list_paginated(prefix.as_deref(), options).await)?;
        let entries = page.result.objects.iter().map(|object| entry(folder, object)).collect();
        Ok(Page { entries, next: page.page_token.map(Cursor::Token) })
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Reader>> {
        let key = key(file)?;
        let object = self.call(async move |client| client.head(&key).await)?;
        Ok(Box::new(RangeReader::new(self.clone(), object)))
    }

    /// It takes one request, since hosts poll small files this way.
    fn read_all(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let key = key(file)?;
        let object = self.call(async move |client| client.get(&key).await)?;
        if object.meta.size > limit {
            return Err(too_large(limit));
        }
        Ok(self.call(|_| object.bytes())?.into())
    }

    fn write_new(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let (key, payload) = (key(file)?, PutPayload::from(bytes.to_vec()));
        let is_new = self.call(async move |client| {
            match client.put_opts(&key, payload, PutMode::Create.into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                written => written.map(|_| true),
            }
        })?;
        if is_new { Ok(()) } else { Err(io::ErrorKind::AlreadyExists.into()) }
    }

    fn create(&self, file: &Path, bytes: u64) -> io::Result<Box<dyn Writer>> {
        Ok(Box::new(Upload::new(self.clone(), key(file)?, bytes)))
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        let key = key(file)?;
        self.call(async move |client| client.delete(&key).await)
    }

    /// A store checks the right to write before the condition, so only the first call writes.
    fn check_writable(&self, folder: &Path) -> io::Result<()> {
        match self.write_new(&folder.join(PROBE_NAME), &[]) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            written => written,
        }
    }
}

fn key(path: &Path) -> io::Result<Key> {
    Key::parse(path.to_string_lossy()).map_err(|it| io::Error::new(io::ErrorKind::InvalidInput, it))
}

fn entry(in_bucket: &Location, object: &ObjectMeta) -> Entry {
    Entry {
        location: in_bucket.with_path(format!("/{}", object.location)),
        bytes: object.size,
        modified_ms: object.last_modified.timestamp_millis().try_into().unwrap_or(0),
    }
}

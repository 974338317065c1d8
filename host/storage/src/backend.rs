//! What a disk and an object store both offer.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use weir_base::text;

use crate::Location;
use crate::local::Disk;

/// A file, as a listing or a lookup found it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where it is.
    pub location: Location,
    /// Its size.
    pub bytes: u64,
    /// When it was written, by the storage's clock.
    pub modified_ms: u64,
}

/// One reply to a listing, in the order of the keys.
#[derive(Debug)]
pub struct Page {
    /// Its files.
    pub entries: Vec<Entry>,
    /// Where the next page starts, unless this is the last.
    pub next: Option<Cursor>,
}

/// Where a page of a listing starts.
#[derive(Debug)]
pub enum Cursor {
    /// At the first key.
    Start,
    /// Where the store said that its last page ended.
    Token(String),
    /// At the first key that sorts after this one.
    After(Location),
}

/// An open file. An object is fetched by ranges, so what a seek passes over is not transferred.
pub trait Reader: Read + Seek + Send {
    /// Its size when it was opened.
    fn size(&self) -> u64;
}

/// A new file. It appears whole at [`finish`](Self::finish), and never if it is dropped before.
pub trait Writer: Write + Send {
    /// Makes the file durable and visible.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

pub(crate) trait Backend {
    fn stat(&self, file: &Location) -> io::Result<Option<Entry>>;
    fn names(&self, folder: &Path) -> io::Result<Vec<String>>;
    fn open(&self, file: &Path) -> io::Result<Box<dyn Reader>>;
    fn read_all(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>>;
    fn write_new(&self, file: &Path, bytes: &[u8]) -> io::Result<()>;
    fn create(&self, file: &Path, bytes: u64) -> io::Result<Box<dyn Writer>>;
    fn remove(&self, file: &Path) -> io::Result<()>;
    fn check_writable(&self, folder: &Path) -> io::Result<()>;

    fn page(&self, _folder: &Location, _from: Cursor) -> io::Result<Page> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only an object store lists in pages"))
    }
}

impl Location {
    /// `None` if there is no file of this name. A folder is no file.
    pub fn stat(&self) -> io::Result<Option<Entry>> {
        self.backend()?.stat(self)
    }

    /// The names in this folder, sorted. In an object store a missing folder is an empty one.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let mut names = self.backend()?.names(self.path())?;
        names.sort_unstable();
        Ok(names)
    }

    /// Lists the objects at any depth below this folder, in one request. A disk cannot.
    pub fn page(&self, from: Cursor) -> io::Result<Page> {
        self.backend()?.page(self, from)
    }

    /// Opens a regular file. A pipe or a device is an error, never a wait.
    pub fn open(&self) -> io::Result<Box<dyn Reader>> {
        self.backend()?.open(self.path())
    }

    /// Reads a whole file. One past `limit` is refused unread.
    pub fn read_all(&self, limit: u64) -> io::Result<Vec<u8>> {
        self.backend()?.read_all(self.path(), limit)
    }

    /// Writes a whole file, or fails with [`io::ErrorKind::AlreadyExists`]. Of several writers one wins.
    pub fn write_new(&self, bytes: &[u8]) -> io::Result<()> {
        self.backend()?.write_new(self.path(), bytes)
    }

    /// Starts a file of about this size, and any folders above it.
    pub fn create(&self, bytes: u64) -> io::Result<Box<dyn Writer>> {
        self.backend()?.create(self.path(), bytes)
    }

    /// Writes a whole file, as [`create`](Self::create) does.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut writer = self.create(bytes.len() as u64)?;
        writer.write_all(bytes)?;
        writer.finish()
    }

    /// Deletes a file.
    pub fn remove(&self) -> io::Result<()> {
        self.backend()?.remove(self.path())
    }

    /// Creates this folder if needed, and checks that files can be added to it. Its parents are
    /// never created: a missing one is most likely a missing mount.
    pub fn check_writable(&self) -> io::Result<()> {
        self.backend()?.check_writable(self.path())
    }

    fn backend(&self) -> io::Result<Box<dyn Backend>> {
        match self.store() {
            #[cfg(feature = "object-store")]
            Some(url) => Ok(Box::new(crate::object::Bucket::at(url)?)),
            _ => Ok(Box::new(Disk)),
        }
    }
}

pub(crate) fn too_large(limit: u64) -> io::Error {
    let why = format!("it is over the limit of {}", text::size(limit));
    io::Error::new(io::ErrorKind::FileTooLarge, why)
}

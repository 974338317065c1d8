//! Files on a disk.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use rustix::fs::Access;
use tempfile::NamedTempFile;
use weir_base::clock;
use weir_base::state::{open_regular, parent_of};

use crate::backend::{Backend, too_large};
use crate::{Entry, Location, Reader, Writer};

pub(crate) struct Disk;

struct OpenFile {
    file: File,
    size: u64,
}

struct NewFile {
    temporary: BufWriter<NamedTempFile>,
    path: PathBuf,
}

impl Backend for Disk {
    fn stat(&self, file: &Location) -> io::Result<Option<Entry>> {
        match fs::metadata(file.path()) {
            Ok(found) if found.is_file() => {
                let modified = found.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
                let modified_ms = clock::millis(modified);
                Ok(Some(Entry { location: file.clone(), bytes: found.len(), modified_ms }))
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }

    fn names(&self, folder: &Path) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(folder)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Reader>> {
        let file = open_regular(file)?;
        Ok(Box::new(OpenFile { size: file.metadata()?.len(), file }))
    }

    fn read_all(&self, file: &Path, limit: u64) -> io::Result<Vec<u8>> {
        let reader = self.open(file)?;
        if reader.size() > limit {
            return Err(too_large(limit));
        }
        let mut bytes = Vec::new();
        reader.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn write_new(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut temporary = temporary_for(file)?;
        temporary.write_all(bytes)?;
        temporary.as_file().sync_all()?;
        temporary.persist_noclobber(file)?;
        sync(parent_of(file))
    }

    fn create(&self, file: &Path, _bytes: u64) -> io::Result<Box<dyn Writer>> {
        let temporary = BufWriter::with_capacity(256 << 10, temporary_for(file)?);
        Ok(Box::new(NewFile { temporary, path: file.to_owned() }))
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        fs::remove_file(file)
    }

    fn check_writable(&self, folder: &Path) -> io::Result<()> {
        if !parent_of(folder).is_dir() {
            return Err(io::Error::other("its parent folder is missing, or not mounted"));
        }
        create_durably(folder)?;
        Ok(rustix::fs::access(folder, Access::WRITE_OK | Access::EXEC_OK)?)
    }
}

impl Reader for OpenFile {
    fn size(&self) -> u64 {
        self.size
    }
}

impl Read for OpenFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer)
    }
}

impl Seek for OpenFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}

impl Writer for NewFile {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let temporary = self.temporary.into_inner()?;
        temporary.as_file().sync_all()?;
        temporary.persist(&self.path)?;
        sync(parent_of(&self.path))
    }
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temporary.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.temporary.flush()
    }
}

fn temporary_for(file: &Path) -> io::Result<NamedTempFile> {
    let folder = parent_of(file);
    create_durably(folder)?;
    // The umask then decides, as for any other file: Flink may run as another user.
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// A file is only as durable as the folders above it.
fn create_durably(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    let parent = parent_of(folder);
    if parent != folder {
        create_durably(parent)?;
    }
    fs::create_dir_all(folder)?;
    sync(parent)
}

fn sync(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

//! Reading and replacing whole files safely.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::{fs, io};

use rustix::fs::OFlags;

/// Reads a regular file, stopping one byte past `limit` so that the caller can detect a larger one.
/// A pipe or a device under the name is an error, never a wait.
pub fn read_bounded(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits().cast_signed())
        .open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces a file so that a crash or a full disk leaves the old content or the new, and makes the
/// change durable. The temporary name is fixed, so that crashes do not pile up temporary files.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut name = OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), ".tmp".as_ref()]);
    let temporary = path.with_file_name(name);
    let replace = || {
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o644).open(&temporary)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&temporary, path)
    };
    replace().inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    File::open(parent_of(path))?.sync_all()
}

/// The folder that holds `path`. For a bare name `Path::parent` is empty, which cannot be opened.
pub fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

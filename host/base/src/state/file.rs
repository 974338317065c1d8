//! Reading and replacing whole files safely.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::OFlags;

use crate::text;

/// Reads a regular file, stopping one byte past `limit` so that the caller can detect a larger one.
/// A pipe or a device under the name is an error, never a wait.
pub fn read_bounded(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    read_up_to(open_regular(path)?, limit)
}

/// Like [`read_bounded`], for a file that nobody but this user can have written.
pub fn read_private(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let file = open_with(path, OFlags::NOFOLLOW)?;
    let found = file.metadata()?;
    if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
        return Err(io::Error::other("it does not belong to this user alone"));
    }
    read_up_to(file, limit)
}

/// Whether a regular file holds exactly these bytes. It needs no memory for a second copy.
pub fn has_content(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    let (mut file, mut buffer) = (open_regular(path)?, vec![0; 64 << 10]);
    let mut rest = bytes;
    loop {
        let count = file.read(&mut buffer)?;
        match rest.strip_prefix(buffer.split_at(count).0) {
            Some(after) if count > 0 => rest = after,
            after => return Ok(after.is_some_and(<[u8]>::is_empty)),
        }
    }
}

/// Reads all of a file that a user has named, which may be a pipe. One past `limit` is an error.
pub fn read_whole(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let bytes = read_up_to(File::open(path)?, limit)?;
    if bytes.len() > limit {
        let limit = text::size(limit as u64);
        let why = format!("it is over the limit of {limit}: is it the right file?");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, why));
    }
    Ok(bytes)
}

/// Opens a regular file for reading. A pipe or a device is an error, never a wait.
pub fn open_regular(path: &Path) -> io::Result<File> {
    open_with(path, OFlags::empty())
}

fn open_with(path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = (flags | OFlags::NONBLOCK).bits().cast_signed();
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    Ok(file)
}

fn read_up_to(file: File, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces a file so that a crash or a full disk leaves the old content or the new, and makes the
/// change durable. The temporary name is fixed, so that crashes do not pile up temporary files.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, &[bytes], File::options().create(true).truncate(true).mode(0o644))
}

/// Like [`write_atomically`], for [`read_private`]. It never writes into a file that someone else
/// may have made or opened. The content comes in parts, so that a large one need not be copied.
pub fn write_private(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let _ = fs::remove_file(temporary_for(path));
    replace(path, parts, File::options().create_new(true).mode(0o600))
}

fn replace(path: &Path, parts: &[&[u8]], options: &mut OpenOptions) -> io::Result<()> {
    let temporary = temporary_for(path);
    let written = options.write(true).open(&temporary).and_then(|mut file| {
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.sync_all()?;
        fs::rename(&temporary, path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    File::open(parent_of(path))?.sync_all()
}

fn temporary_for(path: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), ".tmp".as_ref()]);
    path.with_file_name(name)
}

/// The folder that holds `path`. For a bare name `Path::parent` is empty, which cannot be opened.
pub fn parent_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

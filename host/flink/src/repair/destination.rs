//! Whether a copy may go to a folder.

use std::io;
use std::path::{self, Component};

use weir_storage::{Location, Writer};

use super::Request;
use super::error::Cause;
use crate::format::locate::FILE_NAME;

pub(super) fn check(request: &Request) -> Result<(), Cause> {
    let Request { source, destination, .. } = request;
    // Such a path names nothing yet, but an existing folder once its parts have been created.
    let real = resolved(destination);
    if !real.path().is_absolute() || real.path().components().any(|it| it == Component::ParentDir) {
        return Err(Cause::Ambiguous(destination.clone()));
    }
    // A stray copy of `_metadata` lies in a folder that is not its own.
    if source.name() == FILE_NAME && real.starts_with(&resolved(&source.parent())) {
        return Err(Cause::InsideSource(destination.clone()));
    }
    match destination.names() {
        Ok(names) if names.is_empty() => Ok(()),
        Ok(_) => Err(Cause::NotEmpty(destination.clone())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(Cause::Write(destination.clone(), error)),
    }
}

/// Starts a file that must be new, whatever has happened since the folder was checked.
pub(super) fn create(file: &Location, bytes: u64) -> io::Result<Box<dyn Writer>> {
    match file.stat()? {
        Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
        None => file.create(bytes),
    }
}

/// A copy must not be what fills the disk.
pub(super) fn check_room(destination: &Location, bytes: u64) -> Result<(), Cause> {
    let resolved = resolved(destination);
    let disk =
        resolved.local().and_then(|it| it.ancestors().find_map(|it| rustix::fs::statvfs(it).ok()));
    // Some network filesystems report no size at all.
    match disk.filter(|it| it.f_blocks > 0).map(|it| it.f_bavail.saturating_mul(it.f_frsize)) {
        Some(free) if free < bytes => Err(Cause::NoRoom(destination.clone(), free, bytes)),
        _ => Ok(()),
    }
}

/// Without links, as far as it exists.
fn resolved(location: &Location) -> Location {
    let absolute = location.local().and_then(|local| path::absolute(local).ok());
    let real = absolute.and_then(|path| {
        path.ancestors()
            .find_map(|it| Some(it.canonicalize().ok()?.join(path.strip_prefix(it).ok()?)))
    });
    real.map_or_else(|| location.clone(), |real| location.with_path(real))
}

//! The state files that a copy needs.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{self, Component, Path};
use std::sync::Arc;

use weir_base::text::quoted;
use weir_storage::Location;

use super::checksum::Hashing;
use super::error::Cause;
use super::{RepairError, destination};
use crate::format::locate::FILE_NAME;

/// These bound memory.
const MAX_FILES: usize = 100_000;
const MAX_NAME_BYTES: usize = 6 << 20;

#[derive(Debug, Default)]
pub(super) struct Files {
    /// By their path in the copy. Many handles can name one file.
    copied: BTreeMap<Box<Path>, StateFile>,
    /// A few folders hold all the files.
    folders: BTreeSet<Arc<Location>>,
    name_bytes: usize,
    pub(super) shared_handles: u64,
    pub(super) has_urls: bool,
}

#[derive(Debug)]
struct StateFile {
    /// Its path in the copy also leads to it from here.
    folder: Arc<Location>,
    bytes: u64,
    is_shareable: bool,
}

impl Files {
    pub(super) fn count(&self) -> usize {
        self.copied.len()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.copied.values().fold(0, |sum, file| sum.saturating_add(file.bytes))
    }

    pub(super) fn add_relative(
        &mut self,
        metadata: &Location,
        path: &str,
        bytes: u64,
    ) -> Result<(), Cause> {
        self.add(metadata.parent(), Path::new(path), bytes, false)
    }

    /// Gives the URL of the copy as a Java string. The handle stays absolute, since Flink treats the
    /// shared files of a checkpoint differently once they are relative.
    pub(super) fn add_absolute(
        &mut self,
        url: &str,
        bytes: u64,
        destination: &Location,
    ) -> Result<Vec<u8>, Cause> {
        let refused = |why| Cause::StateFile { why, is_shareable: true };
        let source: Location = url.parse().map_err(refused)?;
        let name = source.name().to_owned();
        let copy = destination.join(&name);
        let copy_url = match (copy.local(), url.split_once("://")) {
            (Some(local), _) => {
                let absolute =
                    path::absolute(local).map_err(|it| Cause::Write(copy.clone(), it))?;
                format!("file:{}", absolute.display())
            }
            // The source's scheme names the plugin that Flink has for that store.
            (None, Some((scheme, _))) if is_same_kind(&source, &copy) => {
                let text = copy.to_text();
                format!("{scheme}://{}", text.split_once("://").map_or("", |(_, rest)| rest))
            }
            (None, _) => copy.to_text(),
        };
        self.add(source.parent(), Path::new(&name), bytes, true)?;
        self.has_urls = true;
        // Java writes other characters in a way of its own.
        let is_plain = copy_url.chars().all(|c| ('\u{1}'..'\u{fffd}').contains(&c));
        let length = u16::try_from(copy_url.len()).ok().filter(|_| is_plain);
        let length = length.ok_or_else(|| refused(format!("Flink could not name `{copy}`")))?;
        Ok([&length.to_be_bytes(), copy_url.as_bytes()].concat())
    }

    /// The path comes from the file, and must not lead out of either folder.
    fn add(
        &mut self,
        folder: Location,
        path: &Path,
        bytes: u64,
        is_shareable: bool,
    ) -> Result<(), Cause> {
        let is_below = path.components().all(|part| matches!(part, Component::Normal(_)));
        let name = || quoted(&path.to_string_lossy());
        let why = match self.copied.get(path) {
            Some(known) if *known.folder == folder => return Ok(()),
            Some(known) => format!("both `{}` and `{folder}` have a {}", known.folder, name()),
            None if !is_below || path.file_name().is_none() || path == Path::new(FILE_NAME) => {
                format!("{} is no name for a state file", name())
            }
            None if self.count() == MAX_FILES || self.name_bytes > MAX_NAME_BYTES => {
                format!("there are over {MAX_FILES} of them, or {MAX_NAME_BYTES} bytes of names")
            }
            None => {
                self.name_bytes += path.as_os_str().len();
                let folder = self.shared_folder(folder);
                self.copied.insert(path.into(), StateFile { folder, bytes, is_shareable });
                return Ok(());
            }
        };
        Err(Cause::StateFile { why, is_shareable })
    }

    fn shared_folder(&mut self, folder: Location) -> Arc<Location> {
        if let Some(known) = self.folders.get(&folder) {
            return Arc::clone(known);
        }
        self.name_bytes += size_of::<Location>() + folder.to_text().len();
        let folder = Arc::new(folder);
        self.folders.insert(Arc::clone(&folder));
        folder
    }

    /// The copies in `folder`, in the order in which they are written.
    pub(super) fn targets(&self, folder: &Location) -> impl Iterator<Item = Location> {
        self.copied.keys().map(|path| folder.join(path))
    }

    pub(super) fn check_sources(&self) -> Result<(), Cause> {
        for (path, StateFile { folder, bytes, is_shareable }) in &self.copied {
            let source = folder.join(path);
            let why = match source.stat() {
                Ok(Some(found)) if found.bytes >= *bytes => continue,
                Ok(Some(found)) => format!("`{source}` has {} of {bytes} bytes", found.bytes),
                Ok(None) => format!("`{source}` is missing"),
                Err(error) => format!("`{source}`: {error}"),
            };
            return Err(Cause::StateFile { why, is_shareable: *is_shareable });
        }
        Ok(())
    }

    /// Counts each file in `written` as soon as it exists.
    pub(super) fn copy_to(
        &self,
        folder: &Location,
        written: &mut usize,
    ) -> Result<(), RepairError> {
        for (path, file) in &self.copied {
            let (source, target) = (file.folder.join(path), folder.join(path));
            let reader = source.open().map_err(|error| Cause::Read(source.clone(), error))?;
            let size = reader.size();
            let copied = destination::create(&target, size).and_then(|writer| {
                let (fingerprint, writer) = Hashing::new(writer).consume(reader)?;
                if fingerprint.bytes != size {
                    return Err(io::Error::other("it changed meanwhile"));
                }
                writer.finish().map(|()| fingerprint)
            });
            let fingerprint =
                copied.map_err(|it| Cause::Copy(source.clone(), target.clone(), it))?;
            *written += 1;
            fingerprint.check(&target)?;
        }
        Ok(())
    }
}

fn is_same_kind(one: &Location, other: &Location) -> bool {
    let [one, other] = [one, other].map(|it| it.store()?.split(':').next());
    one == other
}

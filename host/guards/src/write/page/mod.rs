//! The verdict page: a small file that other processes map, to check a write without a system
//! call. docs/formats.md has the layout, which readers depend on.
//!
//! The host never maps it. A store to a mapping raises SIGBUS when the file was cut short, or when
//! a copy-on-write filesystem is full, where a `pwrite` merely fails. The kernel may copy in any
//! order, so only one byte is ever trusted to change at once: a slot's state. It points at one of
//! two checksummed records, and the host writes the other.

pub mod keys;
mod layout;
mod publisher;
#[cfg(test)]
mod tests;

use std::fs::{File, Permissions, TryLockError};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::OFlags;
use rustix::process::{FlockType, fcntl_getlk, geteuid};
use weir_base::format::{self, NewerFormatError};

pub use self::layout::PageVerdict;
pub(crate) use self::layout::{
    ADMISSION_SLOT, FOLDERS_SLOT, FOLLOWERS_SLOT, MESSAGE_BYTES, WRITERS_SLOT,
};
use self::layout::{BYTES, FORMAT, SLOTS};
pub(crate) use self::publisher::Publisher;

/// Each class, with its verdict.
pub type SlotVerdicts = Vec<(String, PageVerdict)>;

/// Why verdicts cannot be published.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PageError {
    /// The file cannot be made or written.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// Another host publishes there.
    #[error("another Weir is using it; give each host a file of its own")]
    Taken,
    /// Something else is at the path.
    #[error("it is not a verdict page; remove it, or name another file")]
    Foreign,
    /// Somebody else could forge its verdicts.
    #[error("another user owns it or can write it; remove it, or name another file")]
    Exposed,
    /// A later release made the file.
    #[error("{0}, or remove the file")]
    Newer(#[from] NewerFormatError),
}

/// The page, held for writing.
#[derive(Debug)]
pub struct Page {
    file: File,
    path: PathBuf,
    slots: Vec<PageSlot>,
    /// What the file should hold.
    image: Vec<u8>,
}

#[derive(Debug)]
struct PageSlot {
    class: String,
    offset: usize,
    /// Which record readers were last pointed at.
    second_record: bool,
    written: Option<PageVerdict>,
}

impl Page {
    /// Takes over the page at `path`, or makes it. An earlier host's page is written in place,
    /// which needs no space, and leaves its readers attached.
    pub fn open(path: &Path, verdicts: &SlotVerdicts, unix_ms: u64) -> Result<Self, PageError> {
        let file = open_locked(path)?;
        let mut image = vec![0; BYTES];
        let length = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
        file.read_exact_at(image.get_mut(..length.min(BYTES)).unwrap_or_default(), 0)?;
        let version = layout::format(&image);
        format::check(version.unwrap_or(0), FORMAT)?;
        let is_whole = match version {
            Some(FORMAT) => length >= BYTES,
            // New, or never written back before a power cut.
            _ if matches!(length, 0 | BYTES) && image.iter().all(|&byte| byte == 0) => false,
            _ => return Err(PageError::Foreign),
        };

        let slots = assign(&image, verdicts);
        let mut page = Self { file, path: path.to_owned(), slots, image };
        if is_whole {
            page.post(verdicts)?;
            name_slots(&page.slots, &mut writer(&page.file, &mut page.image))?;
            page.write_heartbeat(unix_ms)?;
        } else {
            page.create(verdicts, unix_ms)?;
        }
        if page.id() == 0 {
            writer(&page.file, &mut page.image)(layout::ID, &fastrand::u64(1..).to_le_bytes())?;
        }
        Ok(page)
    }

    /// Distinguishes this file from other hosts' pages. It lasts across restarts.
    fn id(&self) -> u64 {
        layout::id(&self.image)
    }

    /// Publishes the verdicts that have changed.
    pub fn post(&mut self, verdicts: &SlotVerdicts) -> io::Result<()> {
        post(&mut self.slots, verdicts, &mut writer(&self.file, &mut self.image))
    }

    /// Shows readers that the verdicts are current.
    fn write_heartbeat(&mut self, unix_ms: u64) -> io::Result<()> {
        writer(&self.file, &mut self.image)(layout::HEARTBEAT, &unix_ms.to_le_bytes())
    }

    /// Writes the page again if somebody has overwritten or truncated it, and says whether they
    /// had.
    fn repair(&self) -> io::Result<bool> {
        let mut found = vec![0; BYTES];
        let is_damaged = self.file.read_exact_at(&mut found, 0).is_err() || found != self.image;
        if is_damaged {
            self.file.write_all_at(&self.image, 0)?;
        }
        Ok(is_damaged)
    }

    /// Whether a reader holds the shared lock that says it is checking writes.
    fn has_reader(&self) -> bool {
        fcntl_getlk(&self.file, &FlockType::WriteLock.into()).is_ok_and(|lock| lock.is_some())
    }

    /// False once somebody has removed or replaced the file.
    fn is_in_place(&self) -> bool {
        let (Ok(ours), Ok(there)) = (self.file.metadata(), fs::metadata(&self.path)) else {
            return false;
        };
        (ours.dev(), ours.ino()) == (there.dev(), there.ino())
    }

    /// One write reserves every block. Readers wait for the full length, so they never see less.
    fn create(&mut self, verdicts: &SlotVerdicts, unix_ms: u64) -> io::Result<()> {
        self.image = layout::empty(unix_ms);
        let mut draft = |at: usize, bytes: &[u8]| {
            overwrite(&mut self.image, at, bytes);
            Ok(())
        };
        post(&mut self.slots, verdicts, &mut draft)?;
        name_slots(&self.slots, &mut draft)?;
        self.file.write_all_at(&self.image, 0)
    }
}

type Write<'a> = dyn FnMut(usize, &[u8]) -> io::Result<()> + 'a;

/// Writes to the file, and to the image of it.
fn writer(file: &File, image: &mut [u8]) -> impl FnMut(usize, &[u8]) -> io::Result<()> {
    move |at, bytes| {
        file.write_all_at(bytes, at as u64)?;
        overwrite(image, at, bytes);
        Ok(())
    }
}

fn overwrite(image: &mut [u8], at: usize, bytes: &[u8]) {
    image.iter_mut().skip(at).zip(bytes).for_each(|(old, new)| *old = *new);
}

fn name_slots(slots: &[PageSlot], write: &mut Write<'_>) -> io::Result<()> {
    (0..SLOTS).map(layout::slot).try_for_each(|offset| {
        let slot = slots.iter().find(|slot| slot.offset == offset);
        write(offset + layout::NAME, &layout::name(slot.map_or("", |slot| &slot.class)))
    })
}

fn post(slots: &mut [PageSlot], verdicts: &SlotVerdicts, write: &mut Write<'_>) -> io::Result<()> {
    for (class, verdict) in verdicts {
        let Some(slot) = slots.iter_mut().find(|slot| slot.class == *class) else { continue };
        if slot.written.as_ref() == Some(verdict) {
            continue;
        }
        let mut second_record = slot.second_record;
        if let Some(record) = verdict.record() {
            second_record = !second_record;
            write(slot.offset + layout::record(second_record), &record)?;
        }
        write(slot.offset, &[verdict.state(second_record)])?;
        if *verdict == PageVerdict::Allow {
            // Otherwise one damaged byte could bring back an old refusal, checksum and all.
            for second in [false, true] {
                write(slot.offset + layout::record(second), &[0; 8])?;
            }
        }
        (slot.second_record, slot.written) = (second_record, Some(verdict.clone()));
    }
    Ok(())
}

/// A class keeps its slot across restarts. A new class gets one that the last host did not use,
/// since a reader may still be reading those.
fn assign(image: &[u8], verdicts: &SlotVerdicts) -> Vec<PageSlot> {
    let holds = |offset: usize, class: &str| layout::is_named(image, offset, class);
    let offsets = || (0..SLOTS).map(layout::slot);
    let mut spare: Vec<_> = offsets()
        .filter(|&offset| !verdicts.iter().any(|(class, _)| holds(offset, class)))
        .collect();
    spare.sort_by_key(|&offset| !holds(offset, ""));
    let mut spare = spare.into_iter();
    let slots = verdicts.iter().filter_map(|(class, _)| {
        let offset = offsets().find(|&offset| holds(offset, class)).or_else(|| spare.next())?;
        let second_record = layout::points_at_second(image, offset);
        Some(PageSlot { class: class.clone(), offset, second_record, written: None })
    });
    slots.collect()
}

fn open_locked(path: &Path) -> Result<File, PageError> {
    if let Some(folder) = path.parent() {
        create_readable(folder)?;
    }
    // The page may be in a folder that others can write to, such as /dev/shm.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return Err(PageError::Foreign);
    }
    let mut options = File::options();
    options.read(true).write(true).custom_flags(OFlags::NOFOLLOW.bits().cast_signed());
    let file = match options.clone().create_new(true).open(path) {
        // The server may run as another user, whatever our umask is.
        Ok(new) => new.set_permissions(Permissions::from_mode(0o644)).map(|()| new)?,
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => options.open(path)?,
        Err(error) => return Err(error.into()),
    };
    let found = file.metadata()?;
    if found.uid() != geteuid().as_raw() || found.mode() & 0o022 != 0 {
        return Err(PageError::Exposed);
    }
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(PageError::Taken),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

/// Creates the folders that are missing, so that a server of any user can pass through them.
fn create_readable(folder: &Path) -> io::Result<()> {
    let missing = folder.ancestors().take_while(|it| !it.as_os_str().is_empty() && !it.exists());
    let missing: Vec<_> = missing.collect();
    fs::create_dir_all(folder)?;
    missing.iter().try_for_each(|new| fs::set_permissions(new, Permissions::from_mode(0o755)))
}

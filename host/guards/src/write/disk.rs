//! Samples the filesystem under a folder.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{AtFlags, StatVfsMountFlags, StatxFlags};

use crate::mounts::{self, Mount};

/// One sample of a filesystem.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct DiskSample {
    /// The superblock's major and minor number.
    pub(crate) device_number: (u32, u32),
    pub(crate) device: String,
    pub(crate) fs_type: String,
    /// Empty if the mount table does not show it.
    pub(crate) mount_point: PathBuf,
    pub(crate) total_bytes: u64,
    pub(crate) available_bytes: u64,
    pub(crate) free_bytes: u64,
    pub(crate) total_inodes: u64,
    pub(crate) available_inodes: u64,
    /// The superblock's flag, not the mount's: this process may see a healthy volume through a
    /// read-only mount.
    pub(crate) read_only: bool,
}

impl DiskSample {
    /// Whether its inode figures are a limit. A FUSE program or a server that has none may give the
    /// number of its files as the total and 0 as free, so it must have shown a free one.
    pub(crate) fn counts_inodes(&self, had_free_inodes: bool) -> bool {
        match self.fs_type.as_str() {
            "ceph" | "fuse.ceph-fuse" => false,
            "9p" | "cifs" | "nfs" | "nfs4" | "smb3" | "virtiofs" => had_free_inodes,
            other => had_free_inodes || !other.starts_with("fuse"),
        }
    }
}

/// Samples one folder again and again. A call can hang forever, as on a dead NFS server.
pub(crate) struct DiskProbe {
    folder: PathBuf,
    /// Reading the mount table costs far more than a sample, so the folder's line is cached.
    known: Option<(Instant, MountKey, Option<Mount>)>,
}

/// When any of this changes, the mount table is read again at once.
#[derive(Clone, Copy, PartialEq, Eq)]
struct MountKey {
    id: Option<u64>,
    device: (u32, u32),
    flagged_read_only: bool,
}

/// Newer kernels leave the read-only flag alone when ext4 stops writing after an error, and say so
/// only in the mount table.
const MOUNT_TABLE_LIFETIME: Duration = Duration::from_secs(5);

impl DiskProbe {
    pub(crate) fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), known: None }
    }

    /// Uses only the path and opens nothing, so it works when the process has no descriptor left.
    pub(crate) fn sample(&mut self, now: Instant) -> io::Result<DiskSample> {
        // A trailing slash makes the call fail unless the path is a folder. Unlike `/.`, it needs
        // no permission to enter the folder.
        let inside = self.folder.join("");
        let stats = rustix::fs::statvfs(&inside)?;
        let (id, device) = identify(&inside)?;
        let flagged_read_only = stats.f_flag.contains(StatVfsMountFlags::RDONLY);
        let key = MountKey { id, device, flagged_read_only };
        let fresh = |(at, known, _): &(Instant, MountKey, _)| {
            *known == key && now.saturating_duration_since(*at) < MOUNT_TABLE_LIFETIME
        };
        if !self.known.as_ref().is_some_and(fresh) {
            match std::fs::read("/proc/self/mountinfo") {
                Ok(table) => self.known = Some((now, key, find_mount(&table, key))),
                // Without the table, a read-only mount looks like a read-only filesystem.
                Err(error) if key.flagged_read_only && error.kind() != io::ErrorKind::NotFound => {
                    return Err(error);
                }
                Err(_) => self.known = self.known.take().filter(|(_, known, _)| *known == key),
            }
        }
        let mount = self.known.as_ref().and_then(|(_, _, mount)| mount.as_ref());
        let bytes = |blocks: u64| blocks.saturating_mul(stats.f_frsize);
        Ok(DiskSample {
            device_number: mount.map_or(device, |mount| mount.device),
            device: mount
                .map_or_else(|| format!("{}:{}", device.0, device.1), |mount| mount.source.clone()),
            fs_type: mount.map(|mount| mount.fs_type.clone()).unwrap_or_default(),
            mount_point: mount.map(|mount| mount.point.clone()).unwrap_or_default(),
            total_bytes: bytes(stats.f_blocks),
            available_bytes: bytes(stats.f_bavail),
            free_bytes: bytes(stats.f_bfree),
            total_inodes: stats.f_files,
            available_inodes: stats.f_favail,
            read_only: mount
                .is_some_and(|m| m.has_super_option("ro") || m.has_super_option("emergency_ro")),
        })
    }
}

/// The mount's id, where the kernel gives it (5.8 and later), and the device.
fn identify(path: &Path) -> io::Result<(Option<u64>, (u32, u32))> {
    if let Ok(stat) = rustix::fs::statx(rustix::fs::CWD, path, AtFlags::empty(), StatxFlags::MNT_ID)
    {
        let has_id = StatxFlags::from_bits_retain(stat.stx_mask).contains(StatxFlags::MNT_ID);
        return Ok((has_id.then_some(stat.stx_mnt_id), (stat.stx_dev_major, stat.stx_dev_minor)));
    }
    let device = rustix::fs::stat(path)?.st_dev;
    Ok((None, (rustix::fs::major(device), rustix::fs::minor(device))))
}

/// The id comes first, because a btrfs subvolume's device number is not its superblock's.
fn find_mount(table: &[u8], key: MountKey) -> Option<Mount> {
    mounts::parse(table)
        .find(|mount| Some(mount.id) == key.id)
        .or_else(|| mounts::parse(table).find(|mount| mount.device == key.device))
}

#[cfg(test)]
mod tests {
    use weir_base::clock;

    use super::*;

    #[test]
    fn a_real_folder_has_a_size_and_a_named_device() {
        let dir = tempfile::tempdir().unwrap();
        let sample = DiskProbe::new(dir.path()).sample(clock::now()).unwrap();
        assert!(sample.available_bytes <= sample.free_bytes);
        assert!(sample.free_bytes < sample.total_bytes);
        assert!(!sample.fs_type.is_empty() && !sample.read_only, "{sample:?}");
    }

    #[test]
    fn a_missing_folder_or_a_file_is_an_error_and_its_parent_does_not_stand_in() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("data");
        let kind = || DiskProbe::new(&path).sample(clock::now()).unwrap_err().kind();
        assert_eq!(kind(), io::ErrorKind::NotFound);
        std::fs::write(&path, "").unwrap();
        assert_eq!(kind(), io::ErrorKind::NotADirectory);
    }
}

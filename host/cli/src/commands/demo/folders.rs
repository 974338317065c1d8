//! The demo's temporary folders and disk. They are removed when it ends.

use std::ffi::CString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use tempfile::TempDir;
use weir_base::text::size;

pub(super) struct DemoFolders {
    /// First, so that it is dropped before the folder that it is mounted in.
    mounted: Option<Mounted>,
    folder: TempDir,
    /// How many bytes the demo treats as the whole disk.
    pub(super) capacity: u64,
    /// The limit and the recover ratio, where the defaults would be out of reach.
    ratios: Option<[f64; 2]>,
}

struct Mounted(PathBuf);

impl Drop for Mounted {
    fn drop(&mut self) {
        let _ = unmount(&self.0, UnmountFlags::DETACH);
    }
}

impl DemoFolders {
    const CAPACITY: u64 = 64 << 20;
    const MIN_CAPACITY: u64 = 32 << 20;

    /// A small disk of its own, on which Weir's defaults apply.
    pub(super) fn private() -> anyhow::Result<Self> {
        let mut folders = Self::in_folder(&std::env::temp_dir())?;
        let options = CString::new(format!("size={}", Self::CAPACITY))?;
        mount("tmpfs", folders.data(), "tmpfs", MountFlags::empty(), options.as_c_str())
            .context("cannot mount a disk for the demo: give `--dir`")?;
        folders.mounted = Some(Mounted(folders.data()));
        Ok(folders)
    }

    /// Uses part of an existing disk. Shared memory is tried first: few others write there.
    pub(super) fn borrowed(parent: Option<PathBuf>) -> anyhow::Result<Self> {
        match parent {
            Some(parent) => Self::on_disk_of(&parent),
            None => Self::on_disk_of(Path::new("/dev/shm"))
                .or_else(|_| Self::on_disk_of(&std::env::temp_dir())),
        }
    }

    fn on_disk_of(parent: &Path) -> anyhow::Result<Self> {
        let mut folders = Self::in_folder(parent)?;
        let disk = rustix::fs::statvfs(folders.data())?;
        let (total, available) = (disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize);
        ensure!(
            available >= Self::MIN_CAPACITY,
            "`{}` has {} free, and the demo needs {}: give another `--dir`",
            parent.display(),
            size(available),
            size(Self::MIN_CAPACITY)
        );
        folders.capacity = available.min(Self::CAPACITY);
        let ratio =
            |share| ((total - available) as f64 + share * folders.capacity as f64) / total as f64;
        folders.ratios = Some([0.85, 0.80].map(ratio));
        Ok(folders)
    }

    fn in_folder(parent: &Path) -> anyhow::Result<Self> {
        let folder = TempDir::with_prefix_in("weir-demo-", parent)
            .with_context(|| format!("cannot make a folder in `{}`", parent.display()))?;
        let folders = Self { mounted: None, folder, capacity: Self::CAPACITY, ratios: None };
        fs::create_dir(folders.data())?;
        fs::create_dir(folders.policies())?;
        Ok(folders)
    }

    pub(super) fn settings(&self) -> Vec<(&'static str, String)> {
        let keys = ["server.data-disk.write-limit-ratio", "server.data-disk.write-recover-ratio"];
        let ratios = self.ratios.iter().flatten().map(|ratio| format!("{ratio:.12}"));
        keys.into_iter().zip(ratios).collect()
    }

    pub(super) fn describe_disk(&self) -> String {
        let data = self.data().display().to_string();
        let capacity = size(self.capacity);
        let Some([limit, _]) = self.ratios else {
            return format!("{data}, a private {capacity} tmpfs; Weir's defaults apply");
        };
        let limit = limit * 100.0;
        format!("{data}; only {capacity} of that disk is used, so the limit is set to {limit:.2}%")
    }

    pub(super) fn data(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub(super) fn policies(&self) -> PathBuf {
        self.folder.path().join("policies")
    }

    pub(super) fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// Returns the path of the removed folder.
    pub(super) fn remove(self) -> anyhow::Result<PathBuf> {
        let Self { mounted, folder, .. } = self;
        drop(mounted);
        let path = folder.path().to_owned();
        folder.close().with_context(|| format!("cannot remove `{}`", path.display()))?;
        Ok(path)
    }
}

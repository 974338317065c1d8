//! Filesystems that stop answering.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Disk, Process, run, skip};

/// An ext4 image on a loop device, for `fsfreeze`. Mounting it needs root.
pub struct FreezableDisk {
    /// Thaws and unmounts once its input closes, however this process ends.
    holder: Child,
    home: TempDir,
}

/// Thaws when it is dropped. A process that waits on a frozen disk cannot even be killed.
pub struct Frozen<'a>(&'a FreezableDisk);

impl FreezableDisk {
    /// Where it cannot be mounted, it [skips](skip) the test.
    pub fn new() -> Option<Self> {
        let home = TempDir::new().unwrap();
        let script = "truncate -s 64M image && mkfs.ext4 -q image && mkdir disk \
                      && mount -o loop image disk && touch mounted || exit
                      read -r _; fsfreeze --unfreeze disk 2>/dev/null; umount --lazy disk";
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(home.path()).stdin(Stdio::piped());
        let mut disk = Self { holder: shell.spawn().unwrap(), home };
        let mounted = disk.home.path().join("mounted");
        super::wait_until("the mount", || {
            mounted.exists() || disk.holder.try_wait().unwrap().is_some()
        });
        if !mounted.exists() {
            skip("no loop device can be mounted here, which needs root");
            return None;
        }
        Some(disk)
    }

    pub fn path(&self) -> PathBuf {
        self.home.path().join("disk")
    }

    /// Every write waits from now on. Reads go on.
    #[must_use]
    pub fn freeze(&self) -> Frozen<'_> {
        run(Command::new("fsfreeze").arg("--freeze").arg(self.path())).success();
        Frozen(self)
    }
}

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        let _ = Command::new("fsfreeze").arg("--unfreeze").arg(self.0.path()).status();
    }
}

impl Drop for FreezableDisk {
    fn drop(&mut self) {
        let _ = self.holder.stdin.take().map(|mut input| writeln!(input));
        let _ = self.holder.wait();
    }
}

/// A FUSE mount whose server never reads a request, so that every call to it waits.
pub struct HungMount {
    _server: Process,
}

impl HungMount {
    /// Covers `folder` for those who see `disk`. Without FUSE, it [skips](skip) the test.
    pub fn over(folder: &Path, disk: &Disk) -> Option<Self> {
        let script = r#"exec 3<>/dev/fuse \
            && mount -i -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 hung "$0" \
            && echo mounted && exec cat"#;
        let mut server = disk.command("sh");
        server.args(["-c", script]).arg(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = Process::spawn(&mut server);
        if server.lines().next().is_none() {
            skip("FUSE cannot be mounted here");
            return None;
        }
        Some(Self { _server: server })
    }
}

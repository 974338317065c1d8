//! A small real filesystem: a tmpfs in a user and mount namespace of its own, which needs no root.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use tempfile::TempDir;

use super::{Process, run, skip};

pub struct Disk {
    namespace: Arc<Namespace>,
    mount_point: TempDir,
}

/// Lives as long as a process that waits for its input to close.
pub(super) struct Namespace(Process);

impl Namespace {
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--user", "--mount", "--preserve-credentials", "--target"]);
        command.arg(self.0.0.id().to_string()).arg(program);
        command
    }
}

impl Disk {
    /// An empty disk. Where user namespaces are denied, it [skips](skip) the test.
    pub fn new(bytes: u64) -> Option<Self> {
        let mut holder = Command::new("unshare");
        holder.args(["-Urm", "sh", "-c", "echo ready && exec cat"]);
        let holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let disk = holder.ok().map(Process).and_then(|mut holder| {
            holder.lines().next()?;
            Self::mount(Arc::new(Namespace(holder)), bytes)
        });
        if disk.is_none() {
            skip("`unshare -Urm` cannot mount a tmpfs here");
        }
        disk
    }

    /// A second disk, which a host that runs [on](super::Weir::on) this one sees too.
    pub fn another(&self, bytes: u64) -> Self {
        Self::mount(self.namespace(), bytes).unwrap()
    }

    fn mount(namespace: Arc<Namespace>, bytes: u64) -> Option<Self> {
        let mount_point = TempDir::new().unwrap();
        let options = format!("size={bytes},nr_inodes=1000");
        let mut mount = namespace.command("mount");
        mount.args(["-t", "tmpfs", "-o", &options, "tmpfs"]).arg(mount_point.path());
        mount.status().ok()?.success().then_some(Self { namespace, mount_point })
    }

    pub(super) fn namespace(&self) -> Arc<Namespace> {
        self.namespace.clone()
    }

    /// Where a host, or a [command](Self::command), finds the disk.
    pub fn path(&self) -> &Path {
        self.mount_point.path()
    }

    /// Where the test itself finds the disk.
    pub fn outside(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.namespace.0.0.id(), self.path().display()).into()
    }

    /// A program that runs where the disk is mounted, and may mount more.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.namespace.command(program)
    }

    /// Grows or shrinks one file until `ratio` of the disk is used, rounded up to a block.
    pub fn fill_to(&self, ratio: f64) {
        let ballast = self.outside().join("ballast");
        let mut ballast = File::options().create(true).append(true).open(ballast).unwrap();
        let disk = rustix::fs::fstatvfs(&ballast).unwrap();
        let wanted = (disk.f_blocks as f64 * ratio).ceil() as u64 * disk.f_frsize;
        let used = (disk.f_blocks - disk.f_bavail) * disk.f_frsize;
        if wanted < used {
            let length = ballast.metadata().unwrap().len();
            return ballast.set_len(length.saturating_sub(used - wanted)).unwrap();
        }
        match io::copy(&mut io::repeat(0).take(wanted - used), &mut ballast) {
            Err(error) if error.kind() != io::ErrorKind::StorageFull => panic!("{error}"),
            _ => {}
        }
    }

    /// The share that is in use.
    pub fn usage(&self) -> f64 {
        let disk = rustix::fs::statvfs(self.outside()).unwrap();
        1.0 - disk.f_bavail as f64 / disk.f_blocks as f64
    }

    /// Makes empty files until no inode is left.
    pub fn use_up_inodes(&self) {
        let folder = self.outside().join("inodes");
        fs::create_dir(&folder).unwrap();
        let refusal = (0..1000).find_map(|n| File::create(folder.join(n.to_string())).err());
        assert_eq!(refusal.map(|error| error.kind()), Some(io::ErrorKind::StorageFull));
    }

    /// Gives back what [`Self::fill_to`] and [`Self::use_up_inodes`] took.
    pub fn free(&self) {
        let _ = fs::remove_file(self.outside().join("ballast"));
        let _ = fs::remove_dir_all(self.outside().join("inodes"));
    }

    /// Remounts with `ro` or `rw` (the superblock), `bind,ro` (this mount alone), `size=…` and so on.
    #[track_caller]
    pub fn remount(&self, options: &str) {
        let mut mount = self.command("mount");
        // The options in the mount table name a user that this namespace may not know.
        mount.args(["--options-mode", "ignore", "-o", &format!("remount,{options}")]);
        run(mount.arg(self.path())).success();
    }
}

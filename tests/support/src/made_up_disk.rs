//! A real mount whose figures a test chooses, for what a tmpfs cannot be: folders with quotas, and
//! filesystems that count inodes in a way of their own.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Disk, Process, repository, skip};

pub struct MadeUpDisk {
    _server: Process,
    home: TempDir,
    figures: Value,
}

impl MadeUpDisk {
    /// Of the type `fuse.SUBTYPE`, for those who see `disk`. Without FUSE, it [skips](skip) the test.
    pub fn beside(disk: &Disk, subtype: &str) -> Option<Self> {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join("mount")).unwrap();
        let mut server = disk.command(repository().join(".tools/venv/bin/python"));
        server.arg(repository().join("tests/support/src/made_up_disk.py"));
        server.arg(home.path().join("mount")).arg(subtype).arg(home.path().join("figures"));
        let mut server = Process::spawn(server.stdout(Stdio::piped()));
        if server.lines().next().is_none() {
            skip("FUSE cannot be mounted here");
            return None;
        }
        Some(Self { _server: server, home, figures: json!({}) })
    }

    /// Gives a folder 1,000 blocks, of which `percent` are used, and so many inodes, all and free.
    pub fn set(&mut self, folder: &str, percent: u64, [inodes, free_inodes]: [u64; 2]) -> PathBuf {
        let free = 1000 - 10 * percent;
        self.figures[folder] = json!({
            "f_blocks": 1000, "f_bfree": free, "f_bavail": free,
            "f_files": inodes, "f_ffree": free_inodes, "f_favail": free_inodes,
        });
        let staged = self.home.path().join("staged");
        fs::write(&staged, self.figures.to_string()).unwrap();
        fs::rename(staged, self.home.path().join("figures")).unwrap();
        self.home.path().join("mount").join(folder)
    }
}

//! Reads the kernel's small files, and remembers those that could not be read or parsed.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use weir_base::text::printable;

/// Room for the mount table of a host with tens of thousands of mounts.
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_WARNINGS: usize = 16;

#[derive(Default)]
pub(super) struct Files {
    pub(super) warnings: Vec<String>,
}

impl Files {
    /// A missing file is not an error: each level has only the files of its enabled controllers.
    pub(super) fn bytes(&mut self, path: &Path) -> Option<Vec<u8>> {
        match read(path) {
            Ok(bytes) => Some(bytes),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => {
                self.warn(format!("cannot read `{}`: {error}", shown(path)));
                None
            }
        }
    }

    pub(super) fn text(&mut self, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(path)?.trim_ascii()).into_owned())
    }

    /// The file's value, with a warning if `parse` fails.
    pub(super) fn parsed<T>(&mut self, path: &Path, parse: fn(&str) -> Option<T>) -> Option<T> {
        let text = self.text(path)?;
        let value = parse(&text);
        if value.is_none() {
            let text = printable(&text, 40);
            self.warn(format!("skipped `{}`: cannot parse `{text}`", shown(path)));
        }
        value
    }

    pub(super) fn warn(&mut self, warning: String) {
        if self.warnings.len() < MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }
}

pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Without `NONBLOCK`, a pipe in a made-up root would never open.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

/// What follows `name` on the line that starts with it.
pub(super) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim)
}

/// Whoever makes a cgroup chooses its name, so a path is untrusted text.
pub(super) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy(), 1024)
}

//! The kernel's mount table, `/proc/<pid>/mountinfo`, as proc(5) describes it.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// One line of the table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Mount {
    pub(crate) id: u64,
    /// The superblock's major and minor number.
    pub(crate) device: (u32, u32),
    /// The folder of the filesystem that is mounted.
    pub(crate) root: PathBuf,
    pub(crate) point: PathBuf,
    pub(crate) fs_type: String,
    pub(crate) source: String,
    /// The options of the filesystem itself, not those of this mount of it.
    pub(crate) super_options: String,
}

impl Mount {
    pub(crate) fn has_super_option(&self, option: &str) -> bool {
        self.super_options.split(',').any(|candidate| candidate == option)
    }
}

/// The mounts in the kernel's order. Paths need not be UTF-8, and a malformed line is skipped.
pub(crate) fn parse(table: &[u8]) -> impl Iterator<Item = Mount> {
    table.split(|&byte| byte == b'\n').filter_map(parse_line)
}

fn parse_line(line: &[u8]) -> Option<Mount> {
    let text = |field: &[u8]| String::from_utf8_lossy(&unescape(field)).into_owned();
    let path = |field: &[u8]| PathBuf::from(OsString::from_vec(unescape(field)));

    // Split at single spaces, since the source can be empty.
    let mut fields = line.trim_ascii_end().split(|&byte| byte == b' ');
    let id = text(fields.next()?).parse().ok()?;
    let numbers = text(fields.nth(1)?);
    let (major, minor) = numbers.split_once(':')?;
    let device = (major.parse().ok()?, minor.parse().ok()?);
    let (root, point) = (path(fields.next()?), path(fields.next()?));
    fields.find(|field| field == b"-")?;
    let (fs_type, source) = (text(fields.next()?), text(fields.next()?));
    Some(Mount { id, device, root, point, fs_type, source, super_options: text(fields.next()?) })
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(field.len());
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                plain.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                plain.push(*byte);
                rest
            }
            [] => return plain,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_escapes_optional_fields_and_an_empty_source() {
        let table = b"36 35 98:0 /sub /mnt/my\\040disk ro,noatime master:1 shared:2 \
                      - ext4 /dev/sda rw,errors=remount-ro\n\
                      nonsense\n\
                      37 35 0:41 / /t rw - tmpfs  ro,size=4k\n";
        let mounts: Vec<_> = parse(table).collect();
        assert_eq!(mounts.len(), 2);
        assert_eq!((mounts[0].id, mounts[0].device), (36, (98, 0)));
        assert_eq!(mounts[0].point, PathBuf::from("/mnt/my disk"));
        assert!(!mounts[0].has_super_option("ro"));
        assert_eq!(mounts[1].source, "");
        assert!(mounts[1].has_super_option("ro"));
    }
}

//! Where everything is in the page. Numbers are little-endian.

const MAGIC: &[u8; 8] = b"WEIRPAGE";
pub(super) const FORMAT: u32 = 1;
pub(super) const HEARTBEAT: usize = 16;
pub(super) const ID: usize = 24;
const HEADER_BYTES: usize = 64;

/// Slots that are not classes. A class's name cannot have a dot, so no reader takes them for one.
pub(crate) const FOLLOWERS_SLOT: &str = ".followers";
pub(crate) const ADMISSION_SLOT: &str = ".admission";
pub(crate) const FOLDERS_SLOT: &str = ".folders";
pub(crate) const WRITERS_SLOT: &str = ".writers";

/// About twice as many as a host can have, so that a restart need not reuse a slot of the host
/// before it. It may reuse one or two if nearly all of 14 classes are renamed.
pub(super) const SLOTS: usize = 32;
const SLOT_BYTES: usize = 2176;
pub(super) const BYTES: usize = slot(SLOTS);

pub(super) const NAME: usize = 8;
const NAME_BYTES: usize = 32;
const RECORD_BYTES: usize = 16 + MESSAGE_BYTES;
pub(crate) const MESSAGE_BYTES: usize = 1024;
const SECOND_RECORD: u8 = 4;

/// A verdict as the page holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PageVerdict {
    /// Write freely.
    Allow,
    /// Write at most this many bytes a second.
    Throttle(u64),
    /// Do not write, for this reason.
    Reject(String),
}

impl PageVerdict {
    /// A slot's first byte. It is 0 for allow, which is all that a reader's fast path tests.
    pub(super) fn state(&self, second_record: bool) -> u8 {
        let record = if second_record { SECOND_RECORD } else { 0 };
        match self {
            Self::Allow => 0,
            Self::Throttle(_) => 1 | record,
            Self::Reject(_) => 2 | record,
        }
    }

    /// Checksum, kind, a spare byte, the message's length, the rate and the message.
    pub(super) fn record(&self) -> Option<Vec<u8>> {
        let (rate, message) = match self {
            Self::Allow => return None,
            Self::Throttle(rate) => (*rate, ""),
            Self::Reject(text) => (0, text.get(..text.floor_char_boundary(MESSAGE_BYTES))?),
        };
        let length = (message.len() as u16).to_le_bytes();
        let body = [&[self.state(false), 0], &length[..], &rate.to_le_bytes(), message.as_bytes()]
            .concat();
        Some([&crc32fast::hash(&body).to_le_bytes(), &body[..]].concat())
    }
}

/// A page with no classes.
pub(super) fn empty(unix_ms: u64) -> Vec<u8> {
    let mut image = [&MAGIC[..], &FORMAT.to_le_bytes(), &[0; 4], &unix_ms.to_le_bytes()].concat();
    image.resize(BYTES, 0);
    image
}

/// None unless the file is a page.
pub(super) fn format(image: &[u8]) -> Option<u32> {
    Some(u32::from_le_bytes(*image.strip_prefix(MAGIC)?.first_chunk()?))
}

/// 0 if the page is from a release that wrote no id.
pub(super) fn id(image: &[u8]) -> u64 {
    image.get(ID..).and_then(<[u8]>::first_chunk).map_or(0, |id| u64::from_le_bytes(*id))
}

pub(super) const fn slot(index: usize) -> usize {
    HEADER_BYTES + index * SLOT_BYTES
}

/// The offset of a record within its slot.
pub(super) fn record(second: bool) -> usize {
    NAME + NAME_BYTES + usize::from(second) * RECORD_BYTES
}

pub(super) fn name(class: &str) -> [u8; NAME_BYTES] {
    std::array::from_fn(|at| class.as_bytes().get(at).copied().unwrap_or(0))
}

pub(super) fn is_named(image: &[u8], slot: usize, class: &str) -> bool {
    image.get(slot + NAME..).is_some_and(|rest| rest.starts_with(&name(class)))
}

pub(super) fn points_at_second(image: &[u8], slot: usize) -> bool {
    image.get(slot).is_some_and(|state| state & SECOND_RECORD != 0)
}

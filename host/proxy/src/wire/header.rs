//! The fixed fields that open a frame. Each reader takes bytes that begin at the frame's length,
//! and gives `None` until enough of them have come.

use std::time::Duration;

use weir_zookeeper::size;

use super::{PREFIX, int_at, long_at};

/// Whether an xid is one of those that mark watch events, pings and auth, and so pairs no
/// request with a reply.
pub(crate) fn is_reserved(xid: i32) -> bool {
    matches!(xid, -1 | -2 | -4)
}

/// What opens each request after the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RequestHeader {
    pub(crate) xid: i32,
    pub(crate) opcode: i32,
}

impl RequestHeader {
    /// Where the request's body begins.
    pub(crate) const END: usize = PREFIX + 8;

    pub(crate) fn read(frame: &[u8]) -> Option<Self> {
        Some(Self { xid: int_at(frame, PREFIX)?, opcode: int_at(frame, PREFIX + 4)? })
    }
}

/// The path that opens the body of a read or a delete.
pub(crate) fn leading_path(frame: &[u8]) -> Option<&[u8]> {
    field_at(frame, RequestHeader::END)
}

/// As much of that path as `frame` holds.
pub(crate) fn start_of_path(frame: &[u8]) -> Option<&[u8]> {
    leading_path(frame).or_else(|| frame.get(RequestHeader::END + 4..))
}

/// The path of the first operation of a multi or a multiRead.
pub(crate) fn first_path_of_multi(frame: &[u8]) -> Option<&[u8]> {
    field_at(frame, RequestHeader::END + size::OP_HEADER as usize)
}

fn field_at(frame: &[u8], offset: usize) -> Option<&[u8]> {
    let length = usize::try_from(int_at(frame, offset)?).ok()?;
    frame.get(offset + 4..)?.get(..length)
}

/// What opens each reply after the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ReplyHeader {
    pub(crate) xid: i32,
    pub(crate) zxid: i64,
    pub(crate) code: i32,
}

impl ReplyHeader {
    /// Where the reply's body begins.
    pub(crate) const END: usize = PREFIX + 16;

    pub(crate) fn read(frame: &[u8]) -> Option<Self> {
        Some(Self {
            xid: int_at(frame, PREFIX)?,
            zxid: long_at(frame, PREFIX + 4)?,
            code: int_at(frame, PREFIX + 12)?,
        })
    }
}

/// Whether the reply to a multi reports success. Its header says so even when the multi failed.
pub(crate) fn multi_committed(frame: &[u8]) -> bool {
    int_at(frame, ReplyHeader::END).is_some_and(|first_result| first_result != -1)
}

/// Whether a client's handshake resumes an existing session.
pub(crate) fn resumes_session(frame: &[u8]) -> bool {
    long_at(frame, PREFIX + 16).is_some_and(|session| session != 0)
}

/// The session timeout that a server's handshake grants.
pub(crate) fn granted_timeout(frame: &[u8]) -> Option<Duration> {
    u64::try_from(int_at(frame, PREFIX + 4)?).ok().map(Duration::from_millis)
}

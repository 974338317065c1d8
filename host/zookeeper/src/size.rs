//! The lengths that `jute.maxbuffer` is checked against. Exactly the limit passes.
//!
//! Paths count in UTF-8 bytes, with any chroot.

/// `jute.maxbuffer` where nobody has set it, on servers and in the Java client.
pub const DEFAULT_LIMIT: u64 = 1_048_575;

/// The xid and the opcode.
pub(crate) const REQUEST_HEADER: u64 = 8;
/// The xid, the zxid and the error code.
pub const REPLY_HEADER: u64 = 16;
/// The header before each operation or result of a multi, and once more after the last.
pub const OP_HEADER: u64 = 9;
/// A znode's metadata.
pub const STAT: u64 = 68;
/// The digits that the server appends to the name of a sequential znode.
pub const SEQUENCE_SUFFIX: u64 = 10;
/// A reply that lists nothing.
pub const EMPTY_LIST_REPLY: u64 = REPLY_HEADER + 4;
/// What a session's closing transaction holds besides paths: a header, a count and a digest.
pub const CLOSE_OVERHEAD: u64 = 48;

/// A string or buffer of `bytes`, such as one name in a list.
pub const fn field(bytes: u64) -> u64 {
    bytes.saturating_add(4)
}

/// The request that sets the znode at `path` to `data` bytes.
pub const fn set_data(path: &str, data: u64) -> u64 {
    field(data).saturating_add(REQUEST_HEADER + field(path.len() as u64) + 4)
}

/// The reply that reads back `data` bytes.
pub const fn get_data_reply(data: u64) -> u64 {
    field(data).saturating_add(REPLY_HEADER + STAT)
}

/// The larger of the two replies that list children, whose names take `names` as [`field`]s.
pub const fn children_reply(names: u64) -> u64 {
    names.saturating_add(EMPTY_LIST_REPLY + STAT)
}

/// The reply to a multi of `ops` operations that failed.
pub const fn failed_multi_reply(ops: u64) -> u64 {
    ops.saturating_mul(OP_HEADER + 4).saturating_add(REPLY_HEADER + OP_HEADER)
}

/// The largest transaction that servers with this `jute.maxbuffer` can replicate and replay,
/// unless they have changed `zookeeper.jute.maxbuffer.extrasize`.
pub fn transaction_ceiling(max_request: u64) -> u64 {
    max_request.saturating_add(max_request.max(1024))
}

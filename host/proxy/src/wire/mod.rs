//! ZooKeeper's client protocol as bytes: what frames look like, and how large they are.
//!
//! A frame is a big-endian `i32` length and that many bytes. Every "length" here is that value,
//! which leaves out its own four bytes, because that is what `jute.maxbuffer` is compared with.

pub(crate) mod build;
pub(crate) mod header;
pub(crate) mod ops;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

/// The opcodes that Weir tells apart.
pub(crate) mod opcode {
    pub(crate) const CLOSE_SESSION: i32 = -11;
    pub(crate) const CREATE: i32 = 1;
    pub(crate) const DELETE: i32 = 2;
    pub(crate) const EXISTS: i32 = 3;
    pub(crate) const GET_DATA: i32 = 4;
    pub(crate) const SET_DATA: i32 = 5;
    pub(crate) const GET_ACL: i32 = 6;
    pub(crate) const SET_ACL: i32 = 7;
    pub(crate) const GET_CHILDREN: i32 = 8;
    pub(crate) const SYNC: i32 = 9;
    pub(crate) const PING: i32 = 11;
    pub(crate) const GET_CHILDREN2: i32 = 12;
    pub(crate) const CHECK: i32 = 13;
    pub(crate) const MULTI: i32 = 14;
    pub(crate) const CREATE2: i32 = 15;
    pub(crate) const RECONFIG: i32 = 16;
    pub(crate) const CHECK_WATCHES: i32 = 17;
    pub(crate) const REMOVE_WATCHES: i32 = 18;
    pub(crate) const CREATE_CONTAINER: i32 = 19;
    pub(crate) const CREATE_TTL: i32 = 21;
    pub(crate) const MULTI_READ: i32 = 22;
    pub(crate) const AUTH: i32 = 100;
    pub(crate) const SET_WATCHES: i32 = 101;
    pub(crate) const SASL: i32 = 102;
    pub(crate) const GET_EPHEMERALS: i32 = 103;
    pub(crate) const COUNT_DESCENDANTS: i32 = 104;
    pub(crate) const SET_WATCHES2: i32 = 105;
    pub(crate) const ADD_WATCH: i32 = 106;
}

/// The error codes that Weir tells apart.
pub(crate) mod code {
    pub(crate) const OK: i32 = 0;
    /// What the operations after the culprit of a failed multi carry.
    pub(crate) const RUNTIME_INCONSISTENCY: i32 = -2;
    pub(crate) const CONNECTION_LOSS: i32 = -4;
    pub(crate) const UNIMPLEMENTED: i32 = -6;
    pub(crate) const SESSION_EXPIRED: i32 = -112;
    pub(crate) const AUTH_FAILED: i32 = -115;
    pub(crate) const SESSION_MOVED: i32 = -118;
    pub(crate) const SESSION_REQUIRES_SASL: i32 = -124;

    /// Whether the code is about the session rather than the request that it answers.
    pub(crate) fn concerns_session(code: i32) -> bool {
        matches!(
            code,
            CONNECTION_LOSS | SESSION_EXPIRED | AUTH_FAILED | SESSION_MOVED | SESSION_REQUIRES_SASL
        )
    }
}

/// The bytes of the length that opens a frame.
pub(crate) const PREFIX: usize = 4;

/// The `i32` at `offset`, if `bytes` reach that far.
pub(crate) fn int_at(bytes: &[u8], offset: usize) -> Option<i32> {
    bytes.get(offset..)?.first_chunk().copied().map(i32::from_be_bytes)
}

fn long_at(bytes: &[u8], offset: usize) -> Option<i64> {
    bytes.get(offset..)?.first_chunk().copied().map(i64::from_be_bytes)
}

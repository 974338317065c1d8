//! The few frames that Weir writes itself.

use std::ops::Range;

use bytes::BufMut;
use weir_zookeeper::size;

use super::header::ReplyHeader;
use super::{PREFIX, code, opcode};

/// `exists("/")` with no watch: the cheapest request that a server answers in its turn.
pub(crate) fn stand_in(xid: i32) -> Vec<u8> {
    frame(|body| {
        about_root(body, xid, opcode::EXISTS);
        body.put_u8(0);
    })
}

/// `getEphemerals("/")`: every ephemeral znode of the session. ZooKeeper has it since 3.6.
pub(crate) fn list_ephemerals(xid: i32) -> Vec<u8> {
    frame(|body| about_root(body, xid, opcode::GET_EPHEMERALS))
}

/// The handshake of a new session, which asks for a timeout of ten seconds.
pub(crate) fn new_session() -> Vec<u8> {
    frame(|body| {
        let (version, last_zxid, timeout_ms, session, password) = (0, 0, 10_000, 0, [0; 16]);
        body.put_i32(version);
        body.put_i64(last_zxid);
        body.put_i32(timeout_ms);
        body.put_i64(session);
        body.put_i32(password.len() as i32);
        body.put_slice(&password);
        // It is not read-only.
        body.put_u8(0);
    })
}

pub(crate) fn close_session(xid: i32) -> Vec<u8> {
    frame(|body| {
        body.put_i32(xid);
        body.put_i32(opcode::CLOSE_SESSION);
    })
}

/// A reply that is a header alone, as every error is.
pub(crate) fn bare_reply(header: ReplyHeader) -> Vec<u8> {
    frame(|body| put_header(body, header))
}

/// The part with the results at `positions`, of the reply to a multi of `ops` operations whose
/// `culprit` failed with `header.code`. The first part has the header, and the last the end mark.
pub(crate) fn failed_multi_part(
    header: ReplyHeader,
    ops: usize,
    culprit: usize,
    positions: Range<usize>,
) -> Vec<u8> {
    let mut part = Vec::new();
    if positions.start == 0 {
        part.put_i32(i32::try_from(size::failed_multi_reply(ops as u64)).unwrap_or(i32::MAX));
        put_header(&mut part, ReplyHeader { code: code::OK, ..header });
    }
    for position in positions.clone() {
        let result = match position.cmp(&culprit) {
            std::cmp::Ordering::Less => code::OK,
            std::cmp::Ordering::Equal => header.code,
            std::cmp::Ordering::Greater => code::RUNTIME_INCONSISTENCY,
        };
        put_result_header(&mut part, false, result);
        part.put_i32(result);
    }
    if positions.end == ops {
        put_result_header(&mut part, true, -1);
    }
    part
}

#[cfg(test)]
pub(crate) fn failed_multi(header: ReplyHeader, ops: usize, culprit: usize) -> Vec<u8> {
    failed_multi_part(header, ops, culprit, 0..ops)
}

pub(super) fn frame(fill: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut frame = vec![0; PREFIX];
    fill(&mut frame);
    let length = i32::try_from(frame.len() - PREFIX).unwrap_or(i32::MAX);
    frame.as_mut_slice().put_i32(length);
    frame
}

fn about_root(body: &mut Vec<u8>, xid: i32, opcode: i32) {
    body.put_i32(xid);
    body.put_i32(opcode);
    body.put_i32(1);
    body.put_u8(b'/');
}

fn put_header(body: &mut Vec<u8>, header: ReplyHeader) {
    body.put_i32(header.xid);
    body.put_i64(header.zxid);
    body.put_i32(header.code);
}

fn put_result_header(body: &mut Vec<u8>, done: bool, code: i32) {
    body.put_i32(-1);
    body.put_u8(done.into());
    body.put_i32(code);
}

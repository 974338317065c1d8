//! The few frames that Weir writes itself.

use bytes::BufMut;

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

/// A reply that is a header alone, as every error is.
pub(crate) fn bare_reply(header: ReplyHeader) -> Vec<u8> {
    frame(|body| put_header(body, header))
}

/// The reply to a multi of `ops` operations whose `culprit` failed with `header.code`.
pub(crate) fn failed_multi(header: ReplyHeader, ops: usize, culprit: usize) -> Vec<u8> {
    frame(|body| {
        put_header(body, ReplyHeader { code: code::OK, ..header });
        for position in 0..ops {
            let result = match position.cmp(&culprit) {
                std::cmp::Ordering::Less => code::OK,
                std::cmp::Ordering::Equal => header.code,
                std::cmp::Ordering::Greater => code::RUNTIME_INCONSISTENCY,
            };
            put_result_header(body, false, result);
            body.put_i32(result);
        }
        put_result_header(body, true, -1);
    })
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

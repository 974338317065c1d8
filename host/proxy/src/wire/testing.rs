//! Frames as a client or a server writes them, for tests.

use bytes::BufMut;

use super::build::frame;
use super::opcode;

/// An opcode, and the body that goes with it.
pub(crate) struct Body(pub(crate) i32, pub(crate) Vec<u8>);

impl Body {
    fn at(opcode: i32, path: &str) -> Self {
        Self(opcode, Vec::new()).field(path.as_bytes())
    }

    fn field(self, bytes: &[u8]) -> Self {
        let mut body = self.int(bytes.len() as i32);
        body.1.put_slice(bytes);
        body
    }

    fn int(mut self, value: i32) -> Self {
        self.1.put_i32(value);
        self
    }

    /// The whole request.
    pub(crate) fn request(&self, xid: i32) -> Vec<u8> {
        frame(|frame| {
            frame.put_i32(xid);
            frame.put_i32(self.0);
            frame.put_slice(&self.1);
        })
    }
}

pub(crate) fn set_data(path: &str, data: usize) -> Body {
    Body::at(opcode::SET_DATA, path).field(&vec![b'x'; data]).int(-1)
}

/// A create of any of the four opcodes, with the open ACL.
pub(crate) fn create(opcode: i32, path: &str, data: usize, mode: i32) -> Body {
    let body = Body::at(opcode, path).field(&vec![b'x'; data]);
    let body = body.int(1).int(31).field(b"world").field(b"anyone").int(mode);
    if opcode == opcode::CREATE_TTL { body.int(0).int(60_000) } else { body }
}

pub(crate) fn delete(path: &str) -> Body {
    Body::at(opcode::DELETE, path).int(-1)
}

pub(crate) fn check(path: &str) -> Body {
    Body::at(opcode::CHECK, path).int(0)
}

pub(crate) fn read(opcode: i32, path: &str) -> Body {
    let mut body = Body::at(opcode, path);
    body.1.put_u8(0);
    body
}

pub(crate) fn multi(ops: impl IntoIterator<Item = Body>) -> Body {
    let mut body = Vec::new();
    for Body(opcode, op) in ops.into_iter().chain([Body(-1, Vec::new())]) {
        body.put_i32(opcode);
        body.put_u8((opcode == -1).into());
        body.put_i32(-1);
        body.put_slice(&op);
    }
    Body(opcode::MULTI, body)
}

pub(crate) fn ping() -> Vec<u8> {
    Body(opcode::PING, Vec::new()).request(-2)
}

/// A client's first frame.
pub(crate) fn connect(session: i64) -> Vec<u8> {
    frame(|frame| {
        frame.put_bytes(0, 12);
        frame.put_i32(30_000);
        frame.put_i64(session);
        frame.put_i32(16);
        frame.put_bytes(0, 17);
    })
}

/// A server's first frame.
pub(crate) fn connected() -> Vec<u8> {
    frame(|frame| {
        frame.put_i32(0);
        frame.put_i32(30_000);
        frame.put_i64(7);
        frame.put_i32(16);
        frame.put_bytes(0, 17);
    })
}

/// A reply whose body is `body` zero bytes.
pub(crate) fn reply(xid: i32, zxid: i64, code: i32, body: usize) -> Vec<u8> {
    frame(|frame| {
        frame.put_i32(xid);
        frame.put_i64(zxid);
        frame.put_i32(code);
        frame.put_bytes(0, body);
    })
}

//! A client that is only a socket, for what a proper one would not do, or not fast enough.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

/// A session on one connection.
pub struct Bare(BufReader<TcpStream>);

/// An opcode, and the body that goes with it.
#[derive(Clone)]
pub struct Request(i32, Vec<u8>);

/// What a reply's first bytes say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reply {
    pub length: usize,
    pub code: i32,
}

impl Bare {
    pub fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        let mut stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(60)))?;
        let handshake = Request(0, vec![0; 12]).int(120_000).int(0).int(0).field(&[0; 16]).no();
        stream.write_all(&Request(0, Vec::new()).field(&handshake.1).1)?;
        stream.read_exact(&mut [0; 41])?;
        Ok(Self(BufReader::with_capacity(1 << 16, stream)))
    }

    pub fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub fn call(&mut self, request: &Request) -> io::Result<Reply> {
        self.socket().write_all(&request.frame())?;
        self.receive()
    }

    /// Sends a setData of `bytes` without ever holding them, and calls `meanwhile` as it goes.
    pub fn set_huge(
        &mut self,
        path: &str,
        bytes: i32,
        mut meanwhile: impl FnMut(),
    ) -> io::Result<Reply> {
        let length = 20 + path.len() as i32 + bytes;
        let head =
            Request(0, Vec::new()).int(length).int(1).int(5).field(path.as_bytes()).int(bytes);
        self.socket().write_all(&head.1)?;
        let mut data_and_version = io::repeat(0xff).take(bytes as u64 + 4);
        while io::copy(&mut (&mut data_and_version).take(1 << 20), &mut self.socket())? > 0 {
            meanwhile();
        }
        self.receive()
    }

    pub fn receive(&mut self) -> io::Result<Reply> {
        let mut head = [0; 20];
        self.0.read_exact(&mut head)?;
        let [a, b, c, d, .., w, x, y, z] = head;
        let length = u32::from_be_bytes([a, b, c, d]) as usize;
        let body = length.saturating_sub(16) as u64;
        if io::copy(&mut (&mut self.0).take(body), &mut io::sink())? < body {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Reply { length, code: i32::from_be_bytes([w, x, y, z]) })
    }
}

impl Request {
    pub fn ping() -> Self {
        Self(11, Vec::new())
    }

    pub fn create(path: &str, bytes: usize) -> Self {
        Self::create_in_mode(path, bytes, 0)
    }

    pub fn ephemeral(path: &str) -> Self {
        Self::create_in_mode(path, 0, 1)
    }

    fn create_in_mode(path: &str, bytes: usize, mode: i32) -> Self {
        let open_acl = |body: Self| body.int(1).int(31).field(b"world").field(b"anyone");
        open_acl(Self::at(1, path).field(&vec![0; bytes])).int(mode)
    }

    pub fn set(path: &str, bytes: usize) -> Self {
        Self::at(5, path).field(&vec![0; bytes]).int(-1)
    }

    pub fn get(path: &str) -> Self {
        Self::at(4, path).no()
    }

    pub fn set_acl(path: &str, entries: i32) -> Self {
        let entry = |body: Self, _| body.int(31).field(b"world").field(b"anyone");
        (0..entries).fold(Self::at(7, path).int(entries), entry).int(-1)
    }

    /// What a client sends after a reconnect, with watches on the data of these paths.
    pub fn set_watches(paths: &[String]) -> Self {
        let head = Self(101, Vec::new()).int(0).int(0).int(paths.len() as i32);
        paths.iter().fold(head, |body, path| body.field(path.as_bytes())).int(0).int(0)
    }

    /// With the parent's metadata, as Kafka asks for them.
    pub fn children(path: &str) -> Self {
        Self::at(12, path).no()
    }

    pub fn multi(operations: impl IntoIterator<Item = Self>) -> Self {
        let mut multi = Self(14, Vec::new());
        for Self(opcode, body) in operations {
            multi = multi.int(opcode).no().int(-1);
            multi.1.extend(body);
        }
        multi = multi.int(-1);
        multi.1.push(1);
        multi.int(-1)
    }

    /// Every request but a ping has xid 1: replies come in order, and a server does not mind.
    pub fn frame(&self) -> Vec<u8> {
        let xid = if self.0 == Self::ping().0 { -2 } else { 1 };
        let head = Self(0, Vec::new()).int(self.1.len() as i32 + 8).int(xid).int(self.0);
        [head.1.as_slice(), &self.1].concat()
    }

    fn at(opcode: i32, path: &str) -> Self {
        Self(opcode, Vec::new()).field(path.as_bytes())
    }

    fn field(self, bytes: &[u8]) -> Self {
        let mut longer = self.int(bytes.len() as i32);
        longer.1.extend_from_slice(bytes);
        longer
    }

    fn int(mut self, value: i32) -> Self {
        self.1.extend(value.to_be_bytes());
        self
    }

    /// A flag that is false.
    fn no(mut self) -> Self {
        self.1.push(0);
        self
    }
}

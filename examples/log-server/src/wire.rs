//! The protocol: one request, then its reply, over TCP. Numbers are big-endian.

use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// What a request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only where the bucket's log ends.
    End = 0,
    /// A client's write, which Weir may pace or refuse.
    Append = 1,
    /// A leader's copy of a write, which always passes.
    Replicate = 2,
}

/// A request about one bucket.
#[derive(Clone, Debug)]
pub struct Request {
    /// What it asks for.
    pub kind: Kind,
    /// Which log it is about.
    pub bucket: u8,
    /// The record's place in the log, by which a retry is told from a new record.
    pub offset: u64,
    /// What to store.
    pub record: Vec<u8>,
}

/// The number of records in the bucket's log, or one of Fluss's error codes.
pub type Reply = Result<u64, i32>;

pub(crate) const NETWORK_EXCEPTION: i32 = 1;
pub(crate) const LOG_STORAGE_EXCEPTION: i32 = 10;
pub(crate) const NOT_ENOUGH_REPLICAS_AFTER_APPEND: i32 = 28;
pub(crate) const OUT_OF_ORDER_SEQUENCE: i32 = 31;

pub(crate) const MAX_RECORD_BYTES: usize = 1 << 20;
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);

/// A connection to a server, made when it is first needed and again after it breaks.
#[derive(Debug)]
pub struct Connection {
    address: SocketAddr,
    stream: Option<BufReader<TcpStream>>,
}

impl Connection {
    /// Does not connect yet.
    pub fn to(address: SocketAddr) -> Self {
        Self { address, stream: None }
    }

    /// Sends the request once. If the connection breaks, it may or may not have been carried out.
    pub fn call(&mut self, request: &Request) -> Reply {
        self.exchange(request).unwrap_or(Err(NETWORK_EXCEPTION))
    }

    fn exchange(&mut self, request: &Request) -> io::Result<Reply> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => prepare(TcpStream::connect_timeout(&self.address, TIMEOUT)?)?,
        };
        let (kind, offset) = ([request.kind as u8, request.bucket], request.offset.to_be_bytes());
        stream.get_mut().write_all(&[&kind[..], &offset, &framed(&request.record)].concat())?;
        let code = i32::from_be_bytes(read_array(&mut stream)?);
        let end = u64::from_be_bytes(read_array(&mut stream)?);
        self.stream = Some(stream);
        Ok(if code == 0 { Ok(end) } else { Err(code) })
    }
}

pub(crate) fn prepare(stream: TcpStream) -> io::Result<BufReader<TcpStream>> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TIMEOUT))?;
    stream.set_write_timeout(Some(TIMEOUT))?;
    Ok(BufReader::new(stream))
}

pub(crate) fn read_request(from: &mut impl Read) -> io::Result<Request> {
    let [kind, bucket] = read_array(from)?;
    let kinds = [Kind::End, Kind::Append, Kind::Replicate];
    let kind = *kinds.get(usize::from(kind)).ok_or(io::ErrorKind::InvalidData)?;
    let offset = u64::from_be_bytes(read_array(from)?);
    Ok(Request { kind, bucket, offset, record: read_framed(from)? })
}

pub(crate) fn write_reply(to: &mut impl Write, reply: Reply) -> io::Result<()> {
    let (code, end) = (reply.err().unwrap_or(0), reply.unwrap_or(0));
    to.write_all(&[&code.to_be_bytes()[..], &end.to_be_bytes()].concat())
}

/// A record behind its length, as it is both sent and stored.
pub(crate) fn framed(record: &[u8]) -> Vec<u8> {
    [&u32::try_from(record.len()).unwrap_or(u32::MAX).to_be_bytes(), record].concat()
}

pub(crate) fn read_framed(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = u32::from_be_bytes(read_array(from)?) as usize;
    if length > MAX_RECORD_BYTES {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "a record is over 1 MiB"));
    }
    let mut record = vec![0; length];
    from.read_exact(&mut record)?;
    Ok(record)
}

fn read_array<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes)?;
    Ok(bytes)
}

//! The server: it leads the buckets that clients send to it, and follows those that a leader does.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use weir::write::WriteGate;

use crate::log::Log;
use crate::wire::{self, Connection, Kind, Reply, Request};

/// Each has a thread.
const MAX_CONNECTIONS: usize = 64;

/// Appends records to files, and acknowledges each once its follower has it too.
pub struct Server {
    dir: PathBuf,
    clients: WriteGate,
    follower: Option<SocketAddr>,
    logs: Vec<Mutex<Option<Log>>>,
}

impl Server {
    /// `clients` is the gate of the `client` class, from a host that guards `dir`.
    pub fn new(dir: PathBuf, clients: WriteGate, follower: Option<SocketAddr>) -> Self {
        Self { dir, clients, follower, logs: (0..=u8::MAX).map(|_| Mutex::default()).collect() }
    }

    /// Serves for as long as the process lives. Connections past the limit wait to be accepted.
    pub fn serve(&self, listener: &TcpListener) {
        std::thread::scope(|threads| {
            for _ in 0..MAX_CONNECTIONS {
                threads.spawn(|| {
                    for stream in listener.incoming().flatten() {
                        // It ends in an error when the client hangs up.
                        let _ = self.serve_connection(stream);
                    }
                });
            }
        });
    }

    fn serve_connection(&self, stream: TcpStream) -> io::Result<()> {
        let mut stream = wire::prepare(stream)?;
        let mut follower = self.follower.map(Connection::to);
        loop {
            let request = wire::read_request(&mut stream)?;
            let reply = match request.kind {
                Kind::Append => self.lead(request, follower.as_mut()),
                Kind::End => self.end(request.bucket, follower.as_mut()),
                // A follower that refused copies would leave acknowledged records on one disk.
                Kind::Replicate => self.store(&request),
            };
            wire::write_reply(stream.get_mut(), reply)?;
        }
    }

    fn lead(&self, request: Request, follower: Option<&mut Connection>) -> Reply {
        // All that a server needs of Weir. The whole record is cleared first, so that a refusal
        // never leaves half of one in the log.
        if let Err(rejection) = self.clients.pace_blocking(request.record.len() as u64) {
            return Err(rejection.error().code());
        }
        let end = self.store(&request)?;
        copy(request, follower).map(|()| end)
    }

    /// A writer may have died before the follower had its last record, so that is copied again.
    fn end(&self, bucket: u8, follower: Option<&mut Connection>) -> Reply {
        let last = self.with_log(bucket, |log| {
            Ok(log.last().map(|(offset, record)| (offset, record.to_vec())))
        })?;
        let Some((offset, record)) = last else { return Ok(0) };
        copy(Request { kind: Kind::Append, bucket, offset, record }, follower).map(|()| offset + 1)
    }

    fn store(&self, Request { bucket, offset, record, .. }: &Request) -> Reply {
        self.with_log(*bucket, |log| {
            if *offset == log.end() {
                log.append(record)?;
            }
            // It is the last also when it is a retry, whose acknowledgement was lost.
            Ok((log.last() == Some((*offset, record))).then(|| log.end()))
        })?
        .ok_or(wire::OUT_OF_ORDER_SEQUENCE)
    }

    fn with_log<T>(
        &self,
        bucket: u8,
        work: impl FnOnce(&mut Log) -> io::Result<T>,
    ) -> Result<T, i32> {
        let failed = |error| {
            eprintln!("cannot store bucket {bucket}: {error}");
            wire::LOG_STORAGE_EXCEPTION
        };
        let slot = self.logs.get(usize::from(bucket)).ok_or(wire::LOG_STORAGE_EXCEPTION)?;
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        let log = match &mut *slot {
            Some(log) => log,
            None => slot.insert(Log::open(&self.dir, bucket).map_err(failed)?),
        };
        work(log).map_err(failed)
    }
}

fn copy(request: Request, follower: Option<&mut Connection>) -> Result<(), i32> {
    match follower.map(|follower| follower.call(&Request { kind: Kind::Replicate, ..request })) {
        None | Some(Ok(_)) => Ok(()),
        // No retry fixes a follower that has another log.
        Some(Err(wire::OUT_OF_ORDER_SEQUENCE)) => Err(wire::OUT_OF_ORDER_SEQUENCE),
        Some(Err(_)) => Err(wire::NOT_ENOUGH_REPLICAS_AFTER_APPEND),
    }
}

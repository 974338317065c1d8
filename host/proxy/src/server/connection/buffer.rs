//! Bytes that have been read and not yet dealt with.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::poll_immediate;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::coop::{consume_budget, unconstrained};

use crate::memory::Loan;

/// The size that needs no memory from the budget. The pages that no read reaches cost nothing.
const OWN: usize = 16 << 10;

/// The size while the peer sends faster than it is read, if the budget allows.
const LARGE: usize = 64 << 10;

pub(super) struct Buffer<'a> {
    bytes: Vec<u8>,
    done: usize,
    /// Whether the last read left no room, so that there is probably more.
    was_filled: bool,
    loan: Loan,
    read_bytes: &'a AtomicU64,
}

/// How a read went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filled {
    AtOnce,
    AfterWaiting,
    Closed,
}

impl<'a> Buffer<'a> {
    pub(super) fn new(bytes: Vec<u8>, loan: Loan, read_bytes: &'a AtomicU64) -> Self {
        let mut buffer = Self { bytes, done: 0, was_filled: false, loan, read_bytes };
        buffer.shrink();
        buffer
    }

    pub(super) fn rest(&self) -> &[u8] {
        self.bytes.get(self.done..).unwrap_or_default()
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.done += bytes;
    }

    /// Returns whether it can hold `bytes` without waiting for memory.
    pub(super) fn try_fit(&mut self, bytes: usize) -> bool {
        if bytes > self.bytes.capacity() && bytes <= LARGE && self.loan.resize(LARGE) {
            self.set_capacity(LARGE);
        }
        bytes <= self.bytes.capacity()
    }

    /// Makes room for exactly `bytes`, which the caller has reserved.
    pub(super) fn fit_reserved(&mut self, bytes: usize) {
        self.set_capacity(bytes);
        self.loan.resize(0);
    }

    /// Returns to the size that it owns.
    pub(super) fn shrink(&mut self) {
        self.set_capacity(OWN);
        self.loan.resize(0);
    }

    /// Reads once. While it waits it gives back its loan, unless that is needed to hold `needed`
    /// bytes.
    pub(super) async fn fill(
        &mut self,
        peer: &mut (impl AsyncRead + Unpin),
        needed: usize,
    ) -> io::Result<Filled> {
        self.bytes.drain(..std::mem::take(&mut self.done));
        if self.was_filled {
            self.try_fit(LARGE);
        }
        // A task that has used up its turn must not be taken for an empty socket.
        consume_budget().await;
        let at_once = poll_immediate(unconstrained(peer.read_buf(&mut self.bytes))).await;
        let (read, filled) = match at_once {
            Some(read) => (read?, Filled::AtOnce),
            None => {
                if needed <= OWN {
                    self.shrink();
                }
                (peer.read_buf(&mut self.bytes).await?, Filled::AfterWaiting)
            }
        };
        self.was_filled = self.bytes.len() == self.bytes.capacity();
        self.read_bytes.fetch_add(read as u64, Relaxed);
        Ok(if read == 0 { Filled::Closed } else { filled })
    }

    /// Always allocates anew. A large block that is shrunk in place leaves a hole that is just too
    /// small for the next one.
    fn set_capacity(&mut self, capacity: usize) {
        if capacity != self.bytes.capacity() {
            let mut bytes = Vec::with_capacity(capacity);
            bytes.extend_from_slice(self.rest());
            (self.bytes, self.done) = (bytes, 0);
        }
    }
}

//! The requests that the server has yet to answer.
//!
//! When the list is four fifths full, the client is not read until the server has answered some. A
//! client that takes no replies is still read, since it may be blocked in sending. Its writes are
//! then judged as usual, but its reads are not held to `max-reply`, and child lists are not followed.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};

use crate::memory::Loan;

/// The memory that one connection's unanswered requests may take without a loan.
const OWN_ROOM: usize = 16 << 10;

/// What they may take at most. A server takes 1,000 requests at a time; this is room for some
/// 40,000.
const MAX_ROOM: usize = 5 << 20;

/// The last fifth of the room is kept for a client that must still be read. Only refusals and
/// counts get an entry each there: other requests with consecutive xids share one.
const RESERVE_DIVISOR: usize = 5;

/// An entry's share of the queue, which grows by doubling.
const ENTRY: usize = 2 * size_of::<(i32, Expect)>();

/// Paths share blocks of this size, so that a read allocates nothing.
const PATH_BLOCK: usize = 4096;

/// Every request is listed, not only those of interest: a client that repeats an xid must not
/// have one request's reply taken for another's.
#[derive(Debug)]
pub(super) struct Pending {
    queue: VecDeque<(i32, Expect)>,
    weight: usize,
    paths: BytesMut,
    loan: Loan,
}

/// What is to be done with a reply.
#[derive(Debug)]
pub(super) enum Expect {
    /// It passes unchanged.
    Anything,
    /// It passes unchanged, as do the replies to the following xids, up to `last`.
    Run { last: i32 },
    /// It may be replaced by an error if it is too large.
    Read { opcode: i32, path: Bytes },
    /// If it reports success, these child lists have changed.
    Write { multi: bool, changes: Vec<ChildChange> },
    /// It answers a stand-in, and becomes the refusal.
    Refusal { code: i32, multi: Option<MultiBlame> },
    /// It answers the relay's own question, and is not for the client.
    EphemeralList,
}

/// How the names under one znode grow or shrink.
#[derive(Debug)]
pub(super) struct ChildChange {
    pub(super) parent: Vec<u8>,
    pub(super) bytes: i64,
}

/// Which of a multi's operations is said to have failed.
#[derive(Clone, Copy, Debug)]
pub(super) struct MultiBlame {
    pub(super) ops: usize,
    pub(super) culprit: usize,
}

impl Pending {
    pub(super) fn new(loan: Loan) -> Self {
        Self { queue: VecDeque::new(), weight: 0, paths: BytesMut::with_capacity(PATH_BLOCK), loan }
    }

    pub(super) fn push(&mut self, xid: i32, mut expect: Expect) {
        if self.is_full() && !matches!(expect, Expect::Refusal { .. } | Expect::EphemeralList) {
            if let Some((_, Expect::Run { last })) = self.queue.back_mut()
                && last.checked_add(1) == Some(xid)
            {
                *last = xid;
                return;
            }
            expect = Expect::Run { last: xid };
        }
        self.weight += expect.weight();
        self.queue.push_back((xid, expect));
        if self.is_full() {
            self.loan.resize(MAX_ROOM.min(self.weight * 2) - OWN_ROOM);
        }
    }

    pub(super) fn push_read(&mut self, xid: i32, opcode: i32, path: &[u8]) {
        self.paths.extend_from_slice(path);
        let path = self.paths.split().freeze();
        self.push(xid, Expect::Read { opcode, path });
    }

    /// Whether [`Self::take`] finds this xid without a search.
    pub(super) fn is_next(&self, xid: i32) -> bool {
        self.queue.front().is_some_and(|(oldest, _)| *oldest == xid)
    }

    /// The oldest request with this xid. It is the very oldest, unless the server has reordered.
    pub(super) fn take(&mut self, xid: i32) -> Option<Expect> {
        let position = self.queue.iter().position(|(waiting, _)| *waiting == xid)?;
        if let Some((first, Expect::Run { last })) = self.queue.get_mut(position)
            && *first < *last
        {
            *first += 1;
            return Some(Expect::Anything);
        }
        let (_, expect) = self.queue.remove(position)?;
        self.weight -= expect.weight();
        if self.loan.bytes() > 0 && self.weight < self.room() / 4 {
            self.loan.resize((self.weight * 2).saturating_sub(OWN_ROOM));
            self.queue.shrink_to(self.room() / ENTRY);
        }
        Some(expect)
    }

    pub(super) fn is_full(&self) -> bool {
        self.weight >= self.room() - self.room() / RESERVE_DIVISOR
    }

    pub(super) fn is_out_of_reserve(&self) -> bool {
        self.weight >= self.room()
    }

    fn room(&self) -> usize {
        OWN_ROOM + self.loan.bytes()
    }
}

impl Expect {
    fn weight(&self) -> usize {
        let held = match self {
            Self::Read { path, .. } => path.len(),
            Self::Write { changes, .. } => {
                let parents: usize = changes.iter().map(|change| change.parent.len()).sum();
                parents + changes.capacity() * size_of::<ChildChange>()
            }
            Self::Anything | Self::Run { .. } | Self::Refusal { .. } | Self::EphemeralList => 0,
        };
        ENTRY + held
    }
}

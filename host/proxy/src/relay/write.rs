//! What matters about one write, gathered in bounded memory however many operations it has.

use std::borrow::Cow;

use weir_zookeeper::size;

use super::pending::{ChildChange, MultiBlame};
use crate::rules::Rules;
use crate::wire::header::RequestHeader;
use crate::wire::opcode;
use crate::wire::ops::{Op, OpKind, OpReader};

/// How many of a multi's operations a policy is shown.
const MAX_PARTS: usize = 64;
/// How much of each one's path it is shown, if the multi is oversized. Those are gathered while
/// the request is thrown away, with no memory reserved.
const OVERSIZED_PART_PATH: usize = 256;
/// How many child lists one multi is followed into, and the bytes that their paths may take.
const MAX_PARENTS: usize = 64;
const MAX_PARENT_BYTES: usize = 8192;

/// A create, setData, delete or multi. One is reused for all the writes of a connection.
#[derive(Debug, Default)]
pub(super) struct Write {
    reader: OpReader,
    /// The operation that stores most. It names the write and takes the blame. It is never a
    /// check if there is anything else, since Kafka's controller resigns when its check fails.
    pub(super) largest: Op,
    pub(super) tally: Tally,
}

/// What the policy is asked about a write.
pub(crate) struct Question<'a> {
    pub(crate) path: Cow<'a, str>,
    pub(crate) bytes: u64,
    pub(crate) ops: u64,
    pub(crate) limit: u64,
    /// The key that gives `limit`.
    pub(crate) setting: &'static str,
    pub(crate) parts: Vec<MultiOp>,
}

/// One operation of a multi.
#[derive(Debug)]
pub(crate) struct MultiOp {
    pub(crate) path: String,
    pub(crate) kind: OpKind,
    pub(crate) bytes: u64,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub(super) xid: i32,
    pub(super) multi: bool,
    /// The request's length on the wire.
    pub(super) length: u64,
    pub(super) ops: usize,
    pub(super) largest_at: usize,
    /// The length of the reply if it succeeds.
    reply: u64,
    /// Whether it stores data at a path that is not exempt.
    pub(super) subject_to_policy: bool,
    /// What it adds to the transaction that will close the session.
    pub(super) ephemeral_bytes: u64,
    pub(super) first_ephemeral_at: Option<usize>,
    pub(super) deletes: bool,
    /// The largest operations of a multi, the largest first.
    parts: Vec<MultiOp>,
    pub(super) changes: Vec<ChildChange>,
    parent_bytes: usize,
}

impl Write {
    pub(super) fn start(&mut self, header: RequestHeader, length: usize) {
        let multi = header.opcode == opcode::MULTI;
        let reply = size::REPLY_HEADER + if multi { size::OP_HEADER } else { 0 };
        self.reader.start(header.opcode);
        self.largest.copy_from(&Op::default());
        self.tally =
            Tally { xid: header.xid, multi, length: length as u64, reply, ..Tally::default() };
    }

    /// Reads on in the body, and gives the bytes used. The few others must be offered again.
    pub(super) fn read(&mut self, body: &[u8], rules: &Rules) -> usize {
        let mut rest = body;
        while let Some(op) = self.reader.next_op(&mut rest) {
            if self.tally.ops == 0 || rank(op) > rank(&self.largest) {
                self.largest.copy_from(op);
                self.tally.largest_at = self.tally.ops;
            }
            self.tally.add(op, rules);
        }
        body.len() - rest.len()
    }

    /// Ends a body whose rest will not be read, and takes its unfinished operation into account.
    pub(super) fn stop_short(&mut self) {
        if let Some(op) = self.reader.unfinished_op().filter(|op| rank(op) >= rank(&self.largest)) {
            self.largest.copy_from(op);
        }
    }

    pub(super) fn is_understood(&self) -> bool {
        self.reader.is_finished()
    }

    pub(super) fn name(&self) -> String {
        String::from_utf8_lossy(&self.largest.path).into_owned()
    }

    pub(super) fn question(&mut self, limit: u64, setting: &'static str) -> Question<'_> {
        Question {
            path: String::from_utf8_lossy(&self.largest.path),
            bytes: self.tally.length,
            ops: self.tally.ops.max(1) as u64,
            limit,
            setting,
            parts: std::mem::take(&mut self.tally.parts),
        }
    }

    /// Frees what only the question needed, if none was asked.
    pub(super) fn drop_parts(&mut self) {
        self.tally.parts = Vec::new();
    }

    /// The length of the reply that would read the largest of its data back.
    pub(super) fn read_back(&self) -> u64 {
        let stores = self.largest.kind.stores_data();
        if stores { size::get_data_reply(self.largest.data_bytes) } else { 0 }
    }

    /// The length of the reply that it is judged by: the longer of success and failure. A multi
    /// that stores nothing goes by success alone, so that deletes which would work are not refused.
    pub(super) fn own_reply(&self) -> u64 {
        let Tally { multi, ops, reply, .. } = self.tally;
        if multi && self.largest.kind.stores_data() {
            reply.max(size::failed_multi_reply(ops as u64))
        } else {
            reply
        }
    }

    /// How to report the failure operation by operation, if that can be done within `max_reply`.
    pub(super) fn blame(&self, culprit: usize, max_reply: u64) -> Option<MultiBlame> {
        let Tally { multi, ops, .. } = self.tally;
        let fits = size::failed_multi_reply(ops as u64) <= max_reply;
        (multi && self.is_understood() && culprit < ops && fits)
            .then_some(MultiBlame { ops, culprit })
    }
}

impl Tally {
    fn add(&mut self, op: &Op, rules: &Rules) {
        let whole_path = op.path.len() as u64 == op.path_bytes;
        if op.kind.stores_data() && !self.subject_to_policy {
            self.subject_to_policy = !(whole_path && rules.exempt.matches(&op.path));
        }
        if op.is_ephemeral() {
            self.ephemeral_bytes += size::field(op.path_bytes + op.suffix_bytes());
            self.first_ephemeral_at.get_or_insert(self.ops);
        }
        self.deletes |= op.kind == OpKind::Delete;
        if whole_path && (op.kind.creates() || op.kind == OpKind::Delete) {
            self.add_change(op);
        }
        if self.multi {
            self.reply += size::OP_HEADER;
            self.add_part(op, rules);
        }
        self.reply += op.result_bytes();
        self.ops += 1;
    }

    fn add_change(&mut self, op: &Op) {
        let Some(slash) = op.path.iter().rposition(|&byte| byte == b'/') else { return };
        // The root's path is its slash.
        let (parent, _) = op.path.split_at(slash.max(1));
        let name = size::field((op.path.len() - slash - 1) as u64 + op.suffix_bytes()) as i64;
        let bytes = if op.kind.creates() { name } else { -name };
        if let Some(known) = self.changes.iter_mut().rfind(|known| known.parent == parent) {
            known.bytes += bytes;
        } else if self.changes.len() < MAX_PARENTS
            && self.parent_bytes + parent.len() <= MAX_PARENT_BYTES
        {
            self.parent_bytes += parent.len();
            self.changes.push(ChildChange { parent: parent.to_vec(), bytes });
        }
    }

    fn add_part(&mut self, op: &Op, rules: &Rules) {
        let place = self.parts.partition_point(|part| part.bytes >= op.wire_bytes);
        if place < MAX_PARTS {
            let is_oversized = self.length > rules.max_request;
            let start = op.path.get(..OVERSIZED_PART_PATH).filter(|_| is_oversized);
            let path = String::from_utf8_lossy(start.unwrap_or(&op.path)).into_owned();
            let part = MultiOp { path, kind: op.kind, bytes: op.wire_bytes };
            self.parts.truncate(MAX_PARTS - 1);
            self.parts.insert(place, part);
        }
    }
}

fn rank(op: &Op) -> (bool, bool, u64, u64) {
    (op.kind.stores_data(), op.kind != OpKind::Check, op.data_bytes, op.wire_bytes)
}

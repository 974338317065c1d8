//! Reads the operations of a write as its bytes go by, and keeps none of their data.

use weir_zookeeper::size;

use super::{int_at, opcode};

/// The maximum bytes of a path that are kept. Its length is always exact.
pub(crate) const KEPT_PATH: usize = 4096;

/// What an operation does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OpKind {
    Create,
    Create2,
    CreateContainer,
    CreateTtl,
    SetData,
    Delete,
    #[default]
    Check,
}

impl OpKind {
    pub(crate) fn of(opcode: i32) -> Option<Self> {
        Some(match opcode {
            opcode::CREATE => Self::Create,
            opcode::CREATE2 => Self::Create2,
            opcode::CREATE_CONTAINER => Self::CreateContainer,
            opcode::CREATE_TTL => Self::CreateTtl,
            opcode::SET_DATA => Self::SetData,
            opcode::DELETE => Self::Delete,
            opcode::CHECK => Self::Check,
            _ => return None,
        })
    }

    pub(crate) fn creates(self) -> bool {
        matches!(self, Self::Create | Self::Create2 | Self::CreateContainer | Self::CreateTtl)
    }

    pub(crate) fn stores_data(self) -> bool {
        self.creates() || self == Self::SetData
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::SetData => "setData",
            Self::Delete => "delete",
            Self::Check => "check",
            Self::Create | Self::Create2 | Self::CreateContainer | Self::CreateTtl => "create",
        }
    }
}

/// One operation: a whole request, or a part of a multi.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Op {
    pub(crate) kind: OpKind,
    /// At most [`KEPT_PATH`] bytes of the path.
    pub(crate) path: Vec<u8>,
    pub(crate) path_bytes: u64,
    pub(crate) data_bytes: u64,
    /// Its share of the request.
    pub(crate) wire_bytes: u64,
    create_mode: i32,
}

impl Op {
    pub(crate) fn is_ephemeral(&self) -> bool {
        matches!(self.create_mode, 1 | 3)
    }

    /// The bytes that the server appends to the path.
    pub(crate) fn suffix_bytes(&self) -> u64 {
        if matches!(self.create_mode, 2 | 3 | 6) { size::SEQUENCE_SUFFIX } else { 0 }
    }

    /// The bytes of its result if it succeeds, without any header.
    pub(crate) fn result_bytes(&self) -> u64 {
        let name = size::field(self.path_bytes + self.suffix_bytes());
        match self.kind {
            OpKind::Create => name,
            OpKind::Create2 | OpKind::CreateContainer | OpKind::CreateTtl => name + size::STAT,
            OpKind::SetData => size::STAT,
            OpKind::Delete | OpKind::Check => 0,
        }
    }

    /// Becomes a copy of `other` without allocating.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        let mut path = std::mem::take(&mut self.path);
        path.clone_from(&other.path);
        *self = Self { path, ..*other };
    }
}

/// Reads the body of one request, in pieces of any size.
#[derive(Debug, Default)]
pub(crate) struct OpReader {
    multi: bool,
    next: Field,
    /// Bytes to skip before `next`.
    skip: u64,
    op: Op,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Field {
    OpHeader,
    PathLength,
    Path,
    DataLength,
    AclCount,
    /// The length of a scheme or an id, and how many of those are left.
    AclText(u64),
    CreateMode,
    EndOfOp,
    Finished,
    /// An operation that Weir does not know, or a length that cannot be.
    #[default]
    Malformed,
}

impl OpReader {
    /// Turns to the body of a request with this opcode.
    pub(crate) fn start(&mut self, opcode: i32) {
        self.multi = opcode == opcode::MULTI;
        self.skip = 0;
        self.next = self.begin_op(opcode, 0);
        if self.multi {
            self.next = Field::OpHeader;
        }
    }

    /// Whether the body has been read to its proper end.
    pub(crate) fn is_finished(&self) -> bool {
        self.next == Field::Finished
    }

    /// The operation that is being read, as far as it is known.
    pub(crate) fn unfinished_op(&self) -> Option<&Op> {
        let between = matches!(self.next, Field::OpHeader | Field::Finished);
        (!between && !self.op.path.is_empty()).then_some(&self.op)
    }

    /// Advances `input` to the end of the next operation. When it gives `None`, what is left of
    /// `input` is less than one fixed field, and must be offered again with what follows.
    pub(crate) fn next_op(&mut self, input: &mut &[u8]) -> Option<&Op> {
        loop {
            self.skip -= self.take_up_to(input, self.skip).len() as u64;
            if self.skip > 0 {
                return None;
            }
            if self.next == Field::EndOfOp {
                self.next = if self.multi { Field::OpHeader } else { Field::Finished };
                return Some(&self.op);
            }
            self.next = self.read_field(input)?;
        }
    }

    /// Reads `self.next`, and gives the field after it.
    fn read_field(&mut self, input: &mut &[u8]) -> Option<Field> {
        Some(match self.next {
            Field::OpHeader => {
                let (header, rest) = input.split_first_chunk::<{ size::OP_HEADER as usize }>()?;
                *input = rest;
                match header {
                    [_, _, _, _, 0, ..] => self.begin_op(int_at(header, 0)?, size::OP_HEADER),
                    _ => Field::Finished,
                }
            }
            Field::PathLength => {
                let Some(bytes) = length(self.take_int(input)?) else {
                    return Some(Field::Malformed);
                };
                self.op.path_bytes = bytes;
                Field::Path
            }
            Field::Path => self.read_path(input)?,
            Field::DataLength => {
                let Some(bytes) = length(self.take_int(input)?) else {
                    return Some(Field::Malformed);
                };
                (self.op.data_bytes, self.skip) = (bytes, bytes);
                if self.op.kind.creates() { Field::AclCount } else { self.skip_version() }
            }
            Field::AclCount => match length(self.take_int(input)?) {
                Some(entries) => self.acl_text(entries * 2),
                None => Field::Malformed,
            },
            Field::AclText(left) => {
                let Some(bytes) = length(self.take_int(input)?) else {
                    return Some(Field::Malformed);
                };
                self.skip = bytes;
                self.acl_text(left - 1)
            }
            Field::CreateMode => {
                self.op.create_mode = self.take_int(input)?;
                self.skip = if self.op.kind == OpKind::CreateTtl { 8 } else { 0 };
                Field::EndOfOp
            }
            Field::EndOfOp | Field::Finished | Field::Malformed => {
                *input = &[];
                return None;
            }
        })
    }

    fn begin_op(&mut self, opcode: i32, header_bytes: u64) -> Field {
        let kind = OpKind::of(opcode);
        let fresh =
            Op { kind: kind.unwrap_or_default(), wire_bytes: header_bytes, ..Op::default() };
        self.op.copy_from(&fresh);
        if kind.is_some() { Field::PathLength } else { Field::Malformed }
    }

    fn read_path(&mut self, input: &mut &[u8]) -> Option<Field> {
        let kept = self.op.path_bytes.min(KEPT_PATH as u64);
        let piece = self.take_up_to(input, kept - self.op.path.len() as u64);
        self.op.path.extend_from_slice(piece);
        if (self.op.path.len() as u64) < kept {
            return None;
        }
        self.skip = self.op.path_bytes - kept;
        Some(if self.op.kind.stores_data() { Field::DataLength } else { self.skip_version() })
    }

    /// An ACL entry is its permissions, a scheme and an id.
    fn acl_text(&mut self, left: u64) -> Field {
        if left == 0 {
            return Field::CreateMode;
        }
        if left.is_multiple_of(2) {
            self.skip += 4;
        }
        Field::AclText(left)
    }

    fn skip_version(&mut self) -> Field {
        self.skip += 4;
        Field::EndOfOp
    }

    fn take_int(&mut self, input: &mut &[u8]) -> Option<i32> {
        let value = int_at(input, 0)?;
        self.take_up_to(input, 4);
        Some(value)
    }

    fn take_up_to<'a>(&mut self, input: &mut &'a [u8], most: u64) -> &'a [u8] {
        let (taken, rest) = input.split_at(most.min(input.len() as u64) as usize);
        *input = rest;
        self.op.wire_bytes += taken.len() as u64;
        taken
    }
}

/// A length on the wire, where -1 stands for null.
fn length(value: i32) -> Option<u64> {
    if value == -1 { Some(0) } else { u64::try_from(value).ok() }
}

//! From the server to the client.

use weir_zookeeper::size;

use super::pending::{Expect, MultiBlame};
use super::{Event, NotZooKeeperError, SMALL_FRAME, Session, Step, StepContext, check};
use crate::wire::header::ReplyHeader;
use crate::wire::{self, PREFIX, build, code, header, opcode};

/// The header and one more field decide what happens to a reply, so none is ever buffered.
const HEAD: usize = ReplyHeader::END + 4;

/// A failed multi's reply can take a megabyte, so it is built this many results at a time.
const RESULTS_PER_STEP: usize = 512;

#[derive(Clone, Copy, Debug)]
pub(super) enum Replies {
    Handshake,
    Between,
    /// This much of a frame is still to be passed on.
    Passing(usize),
    /// This much of a frame is still to be thrown away.
    Dropping(usize),
    /// A frame of `bytes` is being replaced by a failed multi, of which `sent` results have gone.
    /// It stays in the caller's buffer until all have, so that the caller keeps taking steps.
    FailingMulti {
        bytes: usize,
        header: ReplyHeader,
        blame: MultiBlame,
        sent: usize,
    },
    /// There are no frames to see.
    Opaque,
}

/// What the client gets in place of a frame.
enum Replacement {
    Bytes(Vec<u8>),
    FailedMulti(ReplyHeader, MultiBlame),
}

impl Replies {
    pub(super) fn advance(
        &mut self,
        input: &[u8],
        session: &mut Session,
        context: &StepContext<'_>,
    ) -> Result<Step, NotZooKeeperError> {
        let mut pass = 0;
        loop {
            let (_, rest) = input.split_at(pass);
            match *self {
                Self::Opaque => return Ok(Step::pass(input.len())),
                Self::Passing(left) if left > rest.len() => {
                    *self = Self::Passing(left - rest.len());
                    return Ok(Step::pass(input.len()));
                }
                Self::Passing(left) => {
                    pass += left;
                    *self = Self::Between;
                }
                Self::Dropping(left) => {
                    return Ok(Step { discard: self.drop_some(left, rest), ..Step::default() });
                }
                Self::FailingMulti { bytes, header, blame, sent } => {
                    let MultiBlame { ops, culprit } = blame;
                    let end = ops.min(sent + RESULTS_PER_STEP);
                    let insert = build::failed_multi_part(header, ops, culprit, sent..end);
                    *self = Self::FailingMulti { bytes, header, blame, sent: end };
                    let discard = if end == ops { self.drop_some(bytes, rest) } else { 0 };
                    return Ok(Step { pass, discard, insert });
                }
                Self::Handshake | Self::Between => {
                    let Some(length) = wire::int_at(rest, 0) else { return Ok(Step::pass(pass)) };
                    let length = usize::try_from(length).map_err(|_| NotZooKeeperError)?;
                    let bytes = PREFIX + length;
                    let Some(head) = rest.get(..bytes.min(HEAD)) else {
                        return Ok(Step::pass(pass));
                    };
                    // A search is slow, so a step has at most one.
                    if pass > 0 && needs_search(head, session) {
                        return Ok(Step::pass(pass));
                    }
                    *self = match self.open(head, length, session, context)? {
                        None => Self::Passing(bytes),
                        Some(Replacement::Bytes(insert)) => {
                            return Ok(Step { pass, discard: self.drop_some(bytes, rest), insert });
                        }
                        Some(Replacement::FailedMulti(header, blame)) => {
                            Self::FailingMulti { bytes, header, blame, sent: 0 }
                        }
                    };
                }
            }
        }
    }

    fn drop_some(&mut self, left: usize, input: &[u8]) -> usize {
        let dropped = left.min(input.len());
        *self = if dropped == left { Self::Between } else { Self::Dropping(left - dropped) };
        dropped
    }

    /// Returns what the client gets in place of the frame, if it does not get the frame.
    fn open(
        self,
        head: &[u8],
        length: usize,
        session: &mut Session,
        context: &StepContext<'_>,
    ) -> Result<Option<Replacement>, NotZooKeeperError> {
        if matches!(self, Self::Handshake) {
            session.timeout = header::granted_timeout(head);
            return if length <= SMALL_FRAME { Ok(None) } else { Err(NotZooKeeperError) };
        }
        let reply = ReplyHeader::read(head).ok_or(NotZooKeeperError)?;
        if header::is_reserved(reply.xid) {
            return Ok(None);
        }
        let StepContext { rules, observer, now } = *context;
        let listed = (length as u64).saturating_sub(size::EMPTY_LIST_REPLY);
        Ok(match session.pending.take(reply.xid) {
            None | Some(Expect::Anything | Expect::Run { .. }) => None,
            Some(Expect::Write { multi, changes }) => {
                if reply.code == code::OK && (!multi || header::multi_committed(head)) {
                    for change in &changes {
                        let (parent, bytes) = (&change.parent, change.bytes);
                        observer.on_event(Event::ChildrenChanged { parent, bytes }, rules);
                    }
                }
                None
            }
            Some(Expect::Read { opcode, path }) => {
                let names = match opcode {
                    opcode::GET_CHILDREN => Some(listed),
                    opcode::GET_CHILDREN2 => Some(listed.saturating_sub(size::STAT)),
                    _ => None,
                };
                if let Some(bytes) = names.filter(|_| reply.code == code::OK) {
                    observer.on_event(Event::ChildrenListed { parent: &path, bytes }, rules);
                }
                let fits = rules.max_reply.is_some_and(|most| length as u64 <= most);
                if fits && opcode == opcode::GET_DATA {
                    observer.on_event(Event::Read(&path), rules);
                }
                let refusal = ReplyHeader { code: rules.error_code, ..reply };
                check::refuses_reply(&path, length as u64, context)
                    .then(|| Replacement::Bytes(build::bare_reply(refusal)))
            }
            Some(Expect::Refusal { .. }) if code::concerns_session(reply.code) => None,
            Some(Expect::Refusal { code, multi }) => {
                let refusal = ReplyHeader { code, ..reply };
                Some(match multi {
                    Some(blame) => Replacement::FailedMulti(refusal, blame),
                    None => Replacement::Bytes(build::bare_reply(refusal)),
                })
            }
            Some(Expect::EphemeralList) => {
                if reply.code == code::UNIMPLEMENTED {
                    observer.on_event(Event::EphemeralsUnlisted, rules);
                }
                match reply.code {
                    code::OK => session.ephemerals.on_count(listed, now),
                    error => session.ephemerals.on_count_failed(error, now),
                }
                Some(Replacement::Bytes(Vec::new()))
            }
        })
    }
}

/// Whether the reply answers any request but the oldest.
fn needs_search(head: &[u8], session: &Session) -> bool {
    wire::int_at(head, PREFIX)
        .is_some_and(|xid| !session.pending.is_next(xid) && !header::is_reserved(xid))
}

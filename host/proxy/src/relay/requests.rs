//! From the client to the server.

use super::check::WriteAction;
use super::pending::Expect;
use super::write::Write;
use super::{Event, Need, SMALL_FRAME, Session, Step, StepContext, check, oversized};
use crate::wire::header::RequestHeader;
use crate::wire::ops::OpKind;
use crate::wire::{self, PREFIX, build, header, opcode};

/// The most writes judged in one step, so that one connection cannot keep the thread from others.
const WRITES_PER_STEP: usize = 128;

/// Where an ensemble tracker learns the members' true addresses.
const CONFIG_PATH: &[u8] = b"/zookeeper/config";

#[derive(Debug)]
pub(super) struct Requests {
    state: State,
    write: Write,
    /// Why the last step went no further.
    need: Need,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// Before a frame. A write within the limit waits here, in the caller's buffer, until it is
    /// whole: its last bytes can change the verdict, and what is sent cannot be taken back.
    Between,
    /// This much of a frame is still to be passed on.
    Passing(usize),
    /// This much of the body of a write over `limit` is still to be read and thrown away.
    Draining { left: usize, limit: u64 },
    /// This much of another request over the limit is still to be thrown away.
    Dropping { left: usize, xid: i32 },
    /// There are no frames to see.
    Opaque,
}

/// What becomes of the frame at the front.
enum FrameAction {
    /// It goes to the server.
    Pass,
    /// `insert` is sent in place of its first `discard` bytes.
    Replace { discard: usize, insert: Vec<u8> },
    /// It is a write that is read to its end, and thrown away.
    Drain,
    /// It is thrown away unread, and refused.
    Drop { xid: i32 },
    /// It stays where it is, to be opened again.
    Hold,
}

impl Requests {
    pub(super) fn opaque() -> Self {
        Self { state: State::Opaque, ..Self::after_handshake() }
    }

    pub(super) fn after_handshake() -> Self {
        Self { state: State::Between, write: Write::default(), need: Need::Input }
    }

    pub(super) fn need(&self) -> Need {
        self.need
    }

    pub(super) fn is_between_frames(&self) -> bool {
        self.state == State::Between
    }

    pub(super) fn advance(
        &mut self,
        input: &[u8],
        session: &mut Session,
        context: &StepContext<'_>,
    ) -> Step {
        let (mut pass, mut writes) = (0, 0);
        self.need = Need::Input;
        loop {
            let (_, rest) = input.split_at(pass);
            match self.state {
                State::Opaque => return Step::pass(input.len()),
                State::Passing(left) if left > rest.len() => {
                    self.state = State::Passing(left - rest.len());
                    return Step::pass(input.len());
                }
                State::Passing(left) => {
                    pass += left;
                    self.state = State::Between;
                }
                State::Draining { left, limit } => {
                    return self.drain(rest, left, limit, session, context);
                }
                State::Dropping { left, xid } if left > rest.len() => {
                    self.state = State::Dropping { left: left - rest.len(), xid };
                    return Step { pass, discard: rest.len(), insert: Vec::new() };
                }
                State::Dropping { left, xid } => {
                    self.state = State::Between;
                    let code = context.rules.error_code;
                    session.pending.push(xid, Expect::Refusal { code, multi: None });
                    return Step { pass, discard: left, insert: build::stand_in(xid) };
                }
                State::Between if writes == WRITES_PER_STEP || session.awaits_replies() => {
                    return Step::pass(pass);
                }
                State::Between => {
                    let Some(length) = wire::int_at(rest, 0) else { return Step::pass(pass) };
                    let Ok(length) = usize::try_from(length) else {
                        // The server hangs up on this, as it would without the proxy.
                        self.state = State::Opaque;
                        continue;
                    };
                    match self.open(rest, length, &mut writes, session, context) {
                        None | Some(FrameAction::Hold) => return Step::pass(pass),
                        Some(FrameAction::Pass) => self.state = State::Passing(PREFIX + length),
                        Some(FrameAction::Replace { discard, insert }) => {
                            return Step { pass, discard, insert };
                        }
                        Some(FrameAction::Drop { xid }) => {
                            self.state = State::Dropping { left: PREFIX + length, xid };
                        }
                        Some(FrameAction::Drain) => {
                            let left = PREFIX + length - RequestHeader::END;
                            self.state = State::Draining { left, limit: context.rules.max_request };
                            return Step { pass, discard: RequestHeader::END, insert: Vec::new() };
                        }
                    }
                }
            }
        }
    }

    /// Returns `None` until enough of the frame at the front of `input` has come.
    fn open(
        &mut self,
        input: &[u8],
        length: usize,
        writes: &mut usize,
        session: &mut Session,
        context: &StepContext<'_>,
    ) -> Option<FrameAction> {
        let head = input.get(..PREFIX + length.min(SMALL_FRAME))?;
        let Some(header) = RequestHeader::read(head) else { return Some(FrameAction::Pass) };
        // Their replies bear a reserved xid, or overtake the others.
        let is_untracked = header::is_reserved(header.xid)
            || matches!(header.opcode, opcode::PING | opcode::AUTH | opcode::SASL);
        let stores_data = header.opcode == opcode::MULTI
            || OpKind::of(header.opcode).is_some_and(OpKind::stores_data);
        let is_write = stores_data && !is_untracked;
        let is_oversized = length as u64 > context.rules.max_request;
        if is_oversized && !is_write && oversized::report(head, header, length, context) {
            return Some(FrameAction::Drop { xid: header.xid });
        }
        if is_untracked {
            return Some(FrameAction::Pass);
        }
        if is_write {
            *writes += 1;
            if is_oversized {
                return Some(self.open_oversized(head, header, length, session, context));
            }
            let Some(frame) = input.get(..PREFIX + length) else {
                self.need = Need::WholeWrite(PREFIX + length);
                return None;
            };
            if self.awaits_policy(context) {
                return Some(FrameAction::Hold);
            }
            let action = self.open_write(frame, header, session, context);
            self.write.drop_parts();
            return Some(action);
        }
        let path = header::leading_path(head).unwrap_or_default();
        match header.opcode {
            opcode::DELETE => {
                self.read_write(head, header, length, context);
                context.observer.on_event(Event::Deleting(path), context.rules);
                self.forward(session, context);
            }
            opcode::GET_DATA
            | opcode::GET_ACL
            | opcode::GET_CHILDREN
            | opcode::GET_CHILDREN2
            | opcode::GET_EPHEMERALS => {
                if header.opcode == opcode::GET_DATA && path == CONFIG_PATH {
                    context.observer.on_event(Event::ConfigRead, context.rules);
                }
                session.pending.push_read(header.xid, header.opcode, path);
            }
            opcode::MULTI_READ => {
                let path = header::first_path_of_multi(head).unwrap_or_default();
                session.pending.push_read(header.xid, header.opcode, path);
            }
            _ => session.pending.push(header.xid, Expect::Anything),
        }
        Some(FrameAction::Pass)
    }

    fn awaits_policy(&mut self, context: &StepContext<'_>) -> bool {
        let awaits = !context.observer.can_answer();
        if awaits {
            self.need = Need::Policy;
        }
        awaits
    }

    fn open_write(
        &mut self,
        frame: &[u8],
        header: RequestHeader,
        session: &mut Session,
        context: &StepContext<'_>,
    ) -> FrameAction {
        self.read_write(frame, header, frame.len() - PREFIX, context);
        if !self.write.is_understood() {
            session.pending.push(header.xid, Expect::Anything);
            return FrameAction::Pass;
        }
        match check::within_limit(&mut self.write, session, context) {
            WriteAction::Pass => {
                self.forward(session, context);
                FrameAction::Pass
            }
            WriteAction::Refuse { culprit } => FrameAction::Replace {
                discard: frame.len(),
                insert: self.refuse(culprit, session, context),
            },
            WriteAction::CountEphemerals => {
                session.ephemerals.start_counting();
                session.pending.push(header.xid, Expect::EphemeralList);
                FrameAction::Replace { discard: 0, insert: build::list_ephemerals(header.xid) }
            }
            WriteAction::AwaitCount => {
                session.ephemerals.set_awaited(true);
                FrameAction::Hold
            }
        }
    }

    fn open_oversized(
        &mut self,
        head: &[u8],
        header: RequestHeader,
        length: usize,
        session: &mut Session,
        context: &StepContext<'_>,
    ) -> FrameAction {
        if context.rules.enforce {
            self.write.start(header, length);
            return FrameAction::Drain;
        }
        if self.awaits_policy(context) {
            return FrameAction::Hold;
        }
        // The server will hang up once it sees the length, so the report cannot wait for the end.
        self.read_write(head, header, length, context);
        self.write.stop_short();
        check::oversized(&mut self.write, context.rules.max_request, false, context);
        session.pending.push(header.xid, Expect::Anything);
        FrameAction::Pass
    }

    /// The stand-in waits for the body's end: if a client gets a reply while it is still sending
    /// the request, it treats the connection as broken.
    fn drain(
        &mut self,
        input: &[u8],
        left: usize,
        limit: u64,
        session: &mut Session,
        context: &StepContext<'_>,
    ) -> Step {
        let Some(last) = input.get(..left) else {
            let discard = self.write.read(input, context.rules);
            self.state = State::Draining { left: left - discard, limit };
            return Step { discard, ..Step::default() };
        };
        if self.awaits_policy(context) {
            return Step::default();
        }
        self.write.read(last, context.rules);
        self.write.stop_short();
        self.state = State::Between;
        check::oversized(&mut self.write, limit, true, context);
        let insert = self.refuse(self.write.tally.largest_at, session, context);
        Step { pass: 0, discard: left, insert }
    }

    fn read_write(
        &mut self,
        frame: &[u8],
        header: RequestHeader,
        length: usize,
        context: &StepContext<'_>,
    ) {
        self.write.start(header, length);
        self.write.read(frame.get(RequestHeader::END..).unwrap_or_default(), context.rules);
    }

    fn forward(&mut self, session: &mut Session, context: &StepContext<'_>) {
        let tally = &mut self.write.tally;
        session.ephemerals.on_create(tally.ephemeral_bytes);
        // A stale count refuses nothing while observing, and a fresh one costs the server a
        // listing.
        if tally.deletes && context.rules.enforce {
            session.ephemerals.on_delete();
        }
        let changes = std::mem::take(&mut tally.changes);
        session.pending.push(tally.xid, Expect::Write { multi: tally.multi, changes });
    }

    /// Returns the stand-in.
    fn refuse(&self, culprit: usize, session: &mut Session, context: &StepContext<'_>) -> Vec<u8> {
        let (xid, rules) = (self.write.tally.xid, context.rules);
        let multi = self.write.blame(culprit, rules.assumed_max_reply());
        session.pending.push(xid, Expect::Refusal { code: rules.error_code, multi });
        build::stand_in(xid)
    }
}

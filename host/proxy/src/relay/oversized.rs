//! A request that stores no data, and is over the servers' limit all the same.
//!
//! A server hangs up on any such frame, before it has seen the opcode. The client gets an error
//! instead where its application would see that error. Where it would not, as with the watches that
//! a client sets again after a reconnect, an error would hide a loss, so the frame passes.

use super::{Event, StepContext};
use crate::finding::{Finding, Outcome};
use crate::wire::header::{self, RequestHeader};
use crate::wire::opcode;

/// Reports the request, and says whether it is refused.
pub(super) fn report(
    head: &[u8],
    request: RequestHeader,
    length: usize,
    context: &StepContext<'_>,
) -> bool {
    let (name, path, is_answerable) = match answerable(request.opcode) {
        Some((name, true)) => (name.to_owned(), header::start_of_path(head), true),
        Some((name, false)) => (name.to_owned(), None, true),
        None => (other_name(request.opcode), None, false),
    };
    let subject = path.map_or_else(|| format!("({name})"), |it| String::from_utf8_lossy(it).into());
    let mut finding =
        Finding::other_request(&name, subject, length as u64, context.rules.max_request);
    if is_answerable && !header::is_reserved(request.xid) {
        finding.outcome = Outcome::of_violation(context.rules.enforce);
    } else {
        finding.message.push_str(". No error is safe here, so ZooKeeper will close the connection");
    }
    let is_refused = finding.outcome == Outcome::Refused;
    context.observer.on_event(Event::Found(finding), context.rules);
    is_refused
}

/// The name of a request whose caller waits for its result, and whether it opens with a path.
fn answerable(opcode: i32) -> Option<(&'static str, bool)> {
    Some(match opcode {
        opcode::ADD_WATCH => ("addWatch", true),
        opcode::CHECK => ("check", true),
        opcode::CHECK_WATCHES => ("checkWatches", true),
        opcode::COUNT_DESCENDANTS => ("getAllChildrenNumber", true),
        opcode::DELETE => ("delete", true),
        opcode::EXISTS => ("exists", true),
        opcode::GET_ACL => ("getACL", true),
        opcode::GET_CHILDREN | opcode::GET_CHILDREN2 => ("getChildren", true),
        opcode::GET_DATA => ("getData", true),
        opcode::GET_EPHEMERALS => ("getEphemerals", true),
        opcode::MULTI_READ => ("multiRead", false),
        opcode::RECONFIG => ("reconfig", false),
        opcode::REMOVE_WATCHES => ("removeWatches", true),
        opcode::SET_ACL => ("setACL", true),
        opcode::SYNC => ("sync", true),
        _ => return None,
    })
}

fn other_name(opcode: i32) -> String {
    match opcode {
        opcode::AUTH => "auth".to_owned(),
        opcode::SASL => "sasl".to_owned(),
        opcode::SET_WATCHES | opcode::SET_WATCHES2 => "setWatches".to_owned(),
        _ => format!("opcode {opcode}"),
    }
}

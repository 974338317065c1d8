//! Checks writes and replies against the hard limits, asks the policy, and reports the outcome.

use super::ephemerals::Fit;
use super::write::Write;
use super::{Event, Session, StepContext, Verdict};
use crate::finding::{Finding, Outcome, Reason};
use crate::rules::{MAX_REPLY, MAX_REQUEST, Rules};

/// What is done with a write.
pub(super) enum WriteAction {
    /// It goes to the server.
    Pass,
    /// `culprit` is the position of the operation that is reported as failed.
    Refuse { culprit: usize },
    /// It must be judged again once the server has been asked for the session's ephemeral znodes.
    CountEphemerals,
    /// It must be judged again once the server has listed them.
    AwaitCount,
}

/// Judges a write that the server would take.
pub(super) fn within_limit(
    write: &mut Write,
    session: &Session,
    context: &StepContext<'_>,
) -> WriteAction {
    let StepContext { rules, observer, now } = *context;
    if let Some(culprit) = write.tally.first_ephemeral_at
        && let Some(budget) = rules.ephemeral_budget(write.tally.subject_to_policy)
        && observer.lists_ephemerals()
    {
        let (ephemerals, more) = (&session.ephemerals, write.tally.ephemeral_bytes);
        let over = |sum| Finding::ephemerals(write.name(), sum, budget);
        let finding = match ephemerals.fit(more, budget, now) {
            Fit::Yes => None,
            Fit::No(sum) => Some(over(sum)),
            // An election must not fail only because a resumed session cannot be counted.
            Fit::Uncounted { seen, .. } if seen <= budget && !write.tally.subject_to_policy => None,
            Fit::Uncounted { seen, error } => {
                Some(Finding::uncounted_ephemerals(write.name(), seen, budget, error))
            }
            Fit::Unknown if !ephemerals.is_counting() => return WriteAction::CountEphemerals,
            // An old count is good enough for a report, though not for a refusal.
            Fit::Unknown if !rules.enforce => {
                ephemerals.guess(more).filter(|&sum| sum > budget).map(over)
            }
            Fit::Unknown if session.client_is_behind => None,
            Fit::Unknown => return WriteAction::AwaitCount,
        };
        if let Some(finding) = finding {
            return report_violation(finding, culprit, context);
        }
    }

    let (most, setting) = binding_limit(write, rules);
    let (bytes, culprit) = (write.tally.length, write.tally.largest_at);
    let verdict = observer.ask(write.question(most, setting), now);
    let too_large_a_reply = |max_reply| reply_finding(write, max_reply);
    if let Some(finding) = rules.max_reply.and_then(too_large_a_reply) {
        return report_violation(finding, culprit, context);
    }
    let event = match verdict {
        Verdict::Reject(message) if write.tally.subject_to_policy => {
            let finding = Finding::new(Reason::Policy, write.name(), bytes, most, message);
            return report_violation(finding, culprit, context);
        }
        Verdict::Reject(_) => Event::Exempt,
        _ if let Some(finding) = too_large_a_reply(rules.assumed_max_reply()) => {
            Event::Found(finding.assumed())
        }
        Verdict::Warn { message, ms_to_limit } => {
            let finding = Finding::new(Reason::Policy, write.name(), bytes, most, message);
            Event::Found(finding.with_forecast(ms_to_limit))
        }
        Verdict::Allow => Event::Allowed(&write.largest.path),
    };
    observer.on_event(event, rules);
    WriteAction::Pass
}

/// Reports a write over `max_request`. The policy can change only the refusal's message.
pub(super) fn oversized(
    write: &mut Write,
    max_request: u64,
    enforced: bool,
    context: &StepContext<'_>,
) {
    let (path, bytes) = (write.name(), write.tally.length);
    let mut finding = Finding::request(path, bytes, max_request);
    let question = write.question(max_request, MAX_REQUEST);
    if let Verdict::Reject(message) = context.observer.ask(question, context.now) {
        finding.message = message;
    }
    finding.outcome = Outcome::of_violation(enforced);
    context.observer.on_event(Event::Found(finding), context.rules);
}

/// Whether the reply to a read is replaced by an error.
pub(super) fn refuses_reply(path: &[u8], length: u64, context: &StepContext<'_>) -> bool {
    let Some(max_reply) = context.rules.max_reply.filter(|&most| length > most) else {
        return false;
    };
    let finding = Finding::read_reply(String::from_utf8_lossy(path).into(), length, max_reply);
    matches!(report_violation(finding, 0, context), WriteAction::Refuse { .. })
}

fn report_violation(
    mut finding: Finding,
    culprit: usize,
    context: &StepContext<'_>,
) -> WriteAction {
    finding.outcome = Outcome::of_violation(context.rules.enforce);
    context.observer.on_event(Event::Found(finding), context.rules);
    if context.rules.enforce { WriteAction::Refuse { culprit } } else { WriteAction::Pass }
}

/// What is wrong, if the write's own reply or a read of its data would be over `max_reply`.
fn reply_finding(write: &Write, max_reply: u64) -> Option<Finding> {
    if write.read_back() > max_reply {
        return Some(Finding::unreadable(write.name(), write.read_back(), max_reply));
    }
    let reply = write.own_reply();
    (reply > max_reply).then(|| Finding::write_reply(write.name(), reply, max_reply))
}

/// The limit that a growing write meets first, as a length of the request, and its setting.
fn binding_limit(write: &Write, rules: &Rules) -> (u64, &'static str) {
    let length = write.tally.length;
    let reply = write.read_back().max(write.own_reply());
    // The replies say little about a multi whose bytes are spread over many operations.
    let is_significant = reply >= length / 2;
    let by_readers = rules.max_reply.filter(|&most| is_significant || reply > most);
    match by_readers.map(|most| most.saturating_add(length).saturating_sub(reply)) {
        Some(value) if value < rules.max_request => (value, MAX_REPLY),
        _ => (rules.max_request, MAX_REQUEST),
    }
}

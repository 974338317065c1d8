//! One connection's view of the monitor: it answers the relay's questions, and takes its events.

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use parking_lot::Mutex;
use weir_base::clock;
use weir_engine::decision::metadata::{Input, Occasion, Part, Verdict, Warning};

use super::member::MemberVersion;
use super::monitor::Monitor;
use crate::finding::Subject;
use crate::relay::{self, Event, Question, RelayObserver};
use crate::rules::{Rules, TARGET};

pub(super) struct ConnectionObserver<'a> {
    pub(super) monitor: &'a Monitor,
    version: &'a MemberVersion,
    client: SocketAddr,
    /// Kept from one write to the next, so that a question allocates nothing.
    input: Mutex<Input>,
}

/// The observer of one step.
pub(super) struct StepObserver<'a> {
    connection: &'a ConnectionObserver<'a>,
    access: PolicyAccess,
}

/// Whether a step may call the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PolicyAccess {
    /// Only the built-in one. Writes wait if another serves.
    BuiltinOnly,
    /// Any, until the connection's turn ends at this time.
    Until(Instant),
    /// None: writes can wait no longer, and are judged by the hard limits alone.
    Skipped,
}

impl<'a> ConnectionObserver<'a> {
    pub(super) fn new(
        monitor: &'a Monitor,
        version: &'a MemberVersion,
        client: SocketAddr,
    ) -> Self {
        let target = TARGET.to_owned();
        let input =
            Input { occasion: Occasion::ZnodeWrite, target, atomic: true, ..Input::default() };
        Self { monitor, version, client, input: Mutex::new(input) }
    }

    pub(super) fn with(&self, access: PolicyAccess) -> StepObserver<'_> {
        StepObserver { connection: self, access }
    }
}

impl RelayObserver for StepObserver<'_> {
    fn can_answer(&self) -> bool {
        match self.access {
            PolicyAccess::BuiltinOnly => self.connection.monitor.guard.is_builtin(),
            PolicyAccess::Until(end) => clock::now() < end,
            PolicyAccess::Skipped => true,
        }
    }

    fn ask(&self, question: Question<'_>, now: Instant) -> relay::Verdict {
        let ConnectionObserver { monitor, client, input, .. } = self.connection;
        if self.access == PolicyAccess::Skipped {
            monitor.policy_skips.raise(*client);
            return relay::Verdict::Allow;
        }
        let part = |op: relay::write::MultiOp| Part {
            name: op.path,
            kind: op.kind.name().to_owned(),
            bytes: op.bytes,
            records: 1,
            ..Part::default()
        };
        let input = &mut *input.lock();
        (*question.path).clone_into(&mut input.name);
        (input.bytes, input.records) = (question.bytes, question.ops);
        input.parts = question.parts.into_iter().map(part).collect();
        let limit = input.byte_limit.get_or_insert_default();
        limit.value = question.limit;
        question.setting.clone_into(&mut limit.setting);
        let verdict = monitor.guard.review(input, now);
        // They can be large, and an idle connection must not keep them.
        input.parts = Vec::new();
        match verdict {
            Verdict::Reject(message) => relay::Verdict::Reject(message),
            Verdict::Warn(Warning { message, ms_to_limit }) => {
                relay::Verdict::Warn { message, ms_to_limit }
            }
            // The guard has turned any split of a write into a rejection.
            Verdict::Allow | Verdict::Split(_) => relay::Verdict::Allow,
        }
    }

    fn lists_ephemerals(&self) -> bool {
        !self.connection.version.is_too_old()
    }

    fn on_event(&self, event: Event<'_>, rules: &Rules) {
        let &ConnectionObserver { monitor, version, client, .. } = self.connection;
        match event {
            Event::Allowed(path) => {
                monitor.allowed.fetch_add(1, Relaxed);
                monitor.resolve(path, |subject| subject != Subject::ChildList);
            }
            Event::Exempt => {
                monitor.exempt.fetch_add(1, Relaxed);
            }
            Event::Deleting(path) => {
                monitor.resolve(path, |subject| subject != Subject::ChildList);
            }
            Event::Read(path) => monitor.resolve(path, |subject| subject == Subject::Read),
            Event::Found(finding) => monitor.report(finding, client),
            Event::ChildrenChanged { parent, bytes } => {
                let change = |names: u64| names.saturating_add_signed(bytes);
                monitor.follow_list(parent, change, rules, client);
            }
            Event::ChildrenListed { parent, bytes } => {
                monitor.follow_list(parent, |_| bytes, rules, client);
            }
            Event::ConfigRead => monitor.config_reads.raise(client),
            Event::EphemeralsUnlisted => version.mark_too_old(),
        }
    }
}

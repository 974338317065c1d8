//! The line between callers and the one task that keeps the ledger.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{mpsc, oneshot, watch};
use weir_base::clock;
use weir_engine::decision::admission::{Admission, Server};
use weir_engine::policy::Policy;

use super::keys::RESERVATION_TTL;
use super::round::{Ask, Catalog, Doubts, Facts, Outcome, Room, Usage};

/// The ledger keeper's end of the line: requests come in, and answers and a [`Census`] go out.
pub struct Clerk {
    policy: Policy<Admission>,
    jobs: mpsc::Receiver<Job>,
    in_hand: Vec<Job>,
    census: watch::Sender<Census>,
    pub doubts: Doubts,
}

/// The callers' end.
pub(super) struct Line {
    pub(super) jobs: mpsc::Sender<Job>,
    pub(super) census: watch::Receiver<Census>,
}

pub(super) struct Job {
    pub(super) ask: Ask,
    pub(super) reply: oneshot::Sender<Outcome>,
}

/// The cluster as the keeper last saw it, for the questions that reserve nothing.
#[derive(Clone, Debug, Default)]
pub struct Census {
    /// `None` for a host that stands alone, and is the only server.
    pub servers: Option<Arc<[Server]>>,
    pub usage: Arc<Usage>,
    pub reservations: usize,
    pub(crate) outage: Option<Outage>,
}

/// Since when the keeper has been out of touch with the ledger, and why.
#[derive(Clone, Debug)]
pub(crate) struct Outage {
    pub(crate) since: Instant,
    pub(crate) cause: String,
}

impl Census {
    /// A new cause does not begin a new outage.
    pub fn set_outage(&mut self, cause: Option<String>) {
        let since = self.outage.as_ref().map_or_else(clock::now, |outage| outage.since);
        self.outage = cause.map(|cause| Outage { since, cause });
    }
}

impl Clerk {
    pub(super) fn new(policy: Policy<Admission>) -> (Self, Line) {
        let (sender, jobs) = mpsc::channel(MAX_WAITING);
        let (census, receiver) = watch::channel(Census::default());
        (
            Self { policy, jobs, in_hand: Vec::new(), census, doubts: Doubts::default() },
            Line { jobs: sender, census: receiver },
        )
    }

    /// Waits until there is a request in hand, or none can come any more. It is safe to cancel.
    pub async fn called(&mut self) -> bool {
        while !self.gather() {
            let Some(job) = self.jobs.recv().await else { return false };
            self.in_hand.push(job);
        }
        true
    }

    /// Takes up the requests that wait, drops those whose callers have given up, and says whether
    /// any is in hand.
    pub fn gather(&mut self) -> bool {
        self.in_hand.retain(|job| !job.reply.is_closed());
        while self.in_hand.len() < MAX_IN_HAND
            && let Ok(job) = self.jobs.try_recv()
        {
            self.in_hand.extend(Some(job).filter(|job| !job.reply.is_closed()));
        }
        !self.in_hand.is_empty()
    }

    /// The requests in hand, oldest first. They stay in hand until they are answered.
    pub fn asks(&self) -> impl Iterator<Item = &Ask> {
        self.in_hand.iter().map(|job| &job.ask)
    }

    /// Answers the oldest requests in hand, one for each outcome.
    pub fn answer(&mut self, outcomes: Vec<Outcome>) {
        let answered = outcomes.len().min(self.in_hand.len());
        for (job, outcome) in self.in_hand.drain(..answered).zip(outcomes) {
            let _ = job.reply.send(outcome);
        }
    }

    /// Tells every request in hand that the ledger is of no use.
    pub fn turn_away(&mut self, cause: &str) {
        self.answer(vec![Outcome::Unrecorded(cause.to_owned()); self.in_hand.len()]);
    }

    pub fn facts<'a>(
        &'a self,
        servers: &'a [Server],
        catalog: Option<&'a dyn Catalog>,
        room: Room,
    ) -> Facts<'a> {
        let (policy, now, wall) = (&self.policy, clock::now(), clock::wall());
        let ttl = policy.settings().get(&RESERVATION_TTL);
        Facts { policy, servers, catalog, ttl, room, doubts: &self.doubts, now, wall }
    }

    /// After an outage, gives the other hosts `grace` to register again if there was a limit before.
    /// A host that started during the outage cannot know, and assumes so.
    pub fn regroup(&mut self, grace: std::time::Duration, was_cut_off: bool) {
        let (census, now) = (self.census.borrow().clone(), clock::now());
        let servers = census.servers.as_deref().unwrap_or_default();
        let input = census.usage.input(
            weir_engine::decision::admission::Request::Capacity,
            servers,
            clock::wall(),
        );
        let had_limit = if servers.is_empty() {
            was_cut_off
        } else {
            self.policy.decide(&input).is_ok_and(|ruling| ruling.capacity.is_some())
        };
        if had_limit || self.doubts.regrouping_until.is_some_and(|end| now < end) {
            self.doubts.regrouping_until = now.checked_add(grace);
        }
    }

    pub fn publish(&self, change: impl FnOnce(&mut Census)) {
        self.census.send_modify(change);
    }
}

const MAX_WAITING: usize = 4096;
/// One write serves this many, and the first of them waits for the policy to answer the last.
const MAX_IN_HAND: usize = 128;

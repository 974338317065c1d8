//! How many bytes the paths of a session's ephemeral znodes take.
//!
//! When a session ends, one transaction names all of them, and one that is too large stops the
//! ensemble. The relay cannot know the sum: creates fail, other sessions delete, and a session may
//! have lived elsewhere. So it keeps bounds, and has the server count when the bounds do not
//! decide.
//!
//! It counts with a `getEphemerals` that the client never sees, before it refuses and when a session
//! comes from another connection. The create, and the requests behind it, wait for that count, with
//! two exceptions. While the client takes no replies the count cannot arrive, so its creates pass
//! and are added to it. And `observe` never waits: it reports by the last count.

use std::time::{Duration, Instant};

/// How long a count, or its failure, justifies refusals. It spares the server a listing for every
/// retry.
const COUNT_TTL: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Ephemerals {
    /// The last count and every create since.
    at_most: u64,
    /// Whether `at_most` leaves out what the session created on earlier connections.
    has_unknown_past: bool,
    /// The last count and its time, unless the session has deleted since.
    at_least: Option<(u64, Instant)>,
    /// The error that the last count ended with, and its time.
    failure: Option<(i32, Instant)>,
    count: Option<Count>,
}

/// A count that the server has yet to give. It will not show what was sent after it was asked for.
#[derive(Debug, Default)]
struct Count {
    created_since: u64,
    deleted_since: bool,
    /// Whether a create is held for it, and with that all the client's later requests.
    awaited: bool,
}

/// Whether more paths fit a budget.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Fit {
    Yes,
    /// They would bring the sum to this.
    No(u64),
    /// They may not, and the server has just answered a count with `error`. What the relay has
    /// seen would come to `seen`.
    Uncounted {
        seen: u64,
        error: i32,
    },
    /// The server must count.
    Unknown,
}

impl Ephemerals {
    pub(super) fn new(resumed: bool) -> Self {
        Self { has_unknown_past: resumed, ..Self::default() }
    }

    pub(super) fn fit(&self, more: u64, budget: u64, now: Instant) -> Fit {
        let seen = self.at_most.saturating_add(more);
        if seen <= budget && !self.has_unknown_past {
            return Fit::Yes;
        }
        let fresh = self.at_least.filter(|(_, at)| now.duration_since(*at) < COUNT_TTL);
        match fresh.map_or(more, |(held, _)| held.saturating_add(more)) {
            sum if sum > budget => Fit::No(sum),
            _ => match self.failure.filter(|(_, at)| now.duration_since(*at) < COUNT_TTL) {
                Some((error, _)) => Fit::Uncounted { seen, error },
                None => Fit::Unknown,
            },
        }
    }

    /// The sum with `more`, going by the last count however old it is.
    pub(super) fn guess(&self, more: u64) -> Option<u64> {
        self.at_least.map(|(held, _)| held.saturating_add(more))
    }

    pub(super) fn on_create(&mut self, bytes: u64) {
        self.at_most = self.at_most.saturating_add(bytes);
        if let Some(count) = &mut self.count {
            count.created_since = count.created_since.saturating_add(bytes);
        }
    }

    pub(super) fn on_delete(&mut self) {
        self.at_least = None;
        if let Some(count) = &mut self.count {
            count.deleted_since = true;
        }
    }

    pub(super) fn start_counting(&mut self) {
        self.count = Some(Count::default());
    }

    pub(super) fn set_awaited(&mut self, awaited: bool) {
        if let Some(count) = &mut self.count {
            count.awaited = awaited;
        }
    }

    pub(super) fn on_count(&mut self, bytes: u64, now: Instant) {
        let count = self.count.take().unwrap_or_default();
        self.at_most = bytes.saturating_add(count.created_since);
        self.has_unknown_past = false;
        self.failure = None;
        self.at_least = (!count.deleted_since).then_some((bytes, now));
    }

    /// An error says nothing of the sum, so the bounds stay.
    pub(super) fn on_count_failed(&mut self, error: i32, now: Instant) {
        self.count = None;
        self.failure = Some((error, now));
    }

    pub(super) fn is_counting(&self) -> bool {
        self.count.is_some()
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.count.as_ref().is_some_and(|count| count.awaited)
    }
}

//! What a host knows of the others, and the `fleet` section of its status.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use weir_base::status_builder::StatusBuilder;

use crate::alerts;
use crate::follower::Follower;
use crate::report::StoreReport;
use crate::view::{Discovery, FleetView};

/// A host's part in the fleet. Clones share one.
#[derive(Clone)]
pub struct Fleet {
    name: String,
    follower: Option<Follower>,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    view: Arc<FleetView>,
    /// The differences of the latest view, each with when it was first seen.
    differences: Vec<(String, Instant)>,
    at: Option<Instant>,
}

/// The `fleet` section of status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FleetStatus {
    /// This host's name in the fleet.
    pub name: String,
    /// The store that it follows.
    pub store: Option<StoreReport>,
    /// How it finds the other hosts. If it does not, the counts are 0.
    pub found_by: Discovery,
    /// How many hosts it knows of, itself included.
    pub hosts: usize,
    /// How many of them are not heard from.
    pub missing: usize,
    /// How many differ from the store or from most hosts.
    pub different: usize,
    /// How many refuse client writes.
    pub locked: usize,
    /// The same for people, with names.
    pub words: String,
}

/// A change reaches all hosts within this time, so a younger difference raises no alert.
const SETTLE: Duration = Duration::from_secs(5);
const MAX_ALERTS: usize = 5;

impl Fleet {
    /// It knows of no other host yet.
    pub fn new(name: String, follower: Option<Follower>) -> Self {
        Self { name, follower, seen: Arc::default() }
    }

    /// Takes the latest view of all hosts. A rollout that one of them has halted halts here too.
    pub fn on_view(&self, view: FleetView, now: Instant) -> Arc<FleetView> {
        for (decision, progress) in view.live().flat_map(|it| &it.store).flat_map(|it| &it.policies)
        {
            if let (Some(follower), Ok(decision), Some(halt)) =
                (&self.follower, decision.parse(), &progress.halt)
            {
                follower.on_halt(decision, halt.clone());
            }
        }
        let mut seen = self.seen.lock();
        let dated = view.differences.iter().map(|text| {
            let earlier = seen.differences.iter().find(|(it, _)| subject(it) == subject(text));
            (text.clone(), earlier.map_or(now, |(_, since)| *since))
        });
        *seen = Seen { differences: dated.collect(), view: Arc::new(view), at: Some(now) };
        Arc::clone(&seen.view)
    }

    /// This host's name in the fleet.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The view that it was last given.
    pub fn view(&self) -> Arc<FleetView> {
        Arc::clone(&self.seen.lock().view)
    }

    /// The `fleet` section of status. Its alerts go to `builder`.
    pub fn status(&self, now: Instant, builder: &mut StatusBuilder) -> FleetStatus {
        let store = self.follower.as_ref().map(|follower| follower.status(now, builder));
        let Seen { view, differences, at } = &*self.seen.lock();
        // ZooKeeper announces each change, but a list is only as new as its last poll.
        let is_followed = view.found_by == Discovery::ZooKeeper && view.error.is_none();
        let known_at = if is_followed { Some(now) } else { *at };
        let lasting = differences.iter().filter(|(_, since)| known_at >= Some(*since + SETTLE));
        builder.raise(alerts::DRIFT, lasting.take(MAX_ALERTS).map(|(text, _)| text));
        // The cluster has an alert of its own while ZooKeeper is away.
        let error = view.error.as_ref().filter(|_| view.found_by == Discovery::List);
        builder.raise(alerts::HOSTS_UNSEEN, error);
        FleetStatus {
            name: self.name.clone(),
            store,
            found_by: view.found_by,
            hosts: view.hosts.len(),
            missing: view.hosts.len() - view.live().count(),
            different: view.names(|host| !host.differs.is_empty()).len(),
            locked: view.live().filter(|report| report.locked).count(),
            words: view.words.clone(),
        }
    }
}

/// The part of a difference that stays the same while hosts come and go.
fn subject(difference: &str) -> &str {
    difference.split(": ").next().unwrap_or(difference)
}

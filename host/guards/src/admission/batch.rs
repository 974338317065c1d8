//! One batch: the requests that are decided together, and then stored in one write.
//!
//! It does no I/O. Its answers hold only if that write succeeds.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_engine::decision::admission::{
    Admission, Creation, Database, Input, Kind, Request, Server,
};
use weir_engine::policy::Policy;

use super::ledger::{self, Ledger, Reservation, adjust, database_of};
use crate::Rejection;

/// A change to the ledger that a caller asks for.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum LedgerRequest {
    Reserve { name: String, buckets: u32 },
    Release { name: String },
}

/// The result of a [`LedgerRequest`].
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Outcome {
    Admitted,
    Rejected(Rejection),
    Conflict {
        held: u64,
    },
    Released {
        was_held: bool,
    },
    /// The ledger could not be read or written, for this reason.
    Unrecorded(String),
}

/// The tables that a server such as Fluss keeps its own record of.
pub trait Catalog: Sync {
    /// The KV buckets of each database that has some.
    fn in_use(&self) -> &BTreeMap<String, u64>;

    /// The KV buckets of a table or partition that `in_use` includes.
    fn kv_buckets(&self, name: &str) -> Option<u64>;
}

/// All that a batch needs besides the ledger.
pub struct Facts<'a> {
    pub(crate) policy: &'a Policy<Admission>,
    pub(crate) servers: &'a [Server],
    /// With a catalog, a reservation lasts until the catalog shows its table, or for `ttl`.
    pub(crate) catalog: Option<&'a dyn Catalog>,
    pub(crate) ttl: Duration,
    pub(crate) write_limit: WriteLimit,
    pub(crate) blockers: &'a Blockers,
    /// The time of the batch.
    pub now: Instant,
    pub(crate) wall: Timestamp,
}

/// Reasons to refuse a create for now even if the policy allows it, because its input may be
/// incomplete.
#[derive(Clone, Debug, Default)]
pub struct Blockers {
    /// Why this host's limit is less strict than the cluster's.
    pub pending_limit: Option<String>,
    /// Until then, a missing limit is taken to mean that servers have not registered again yet.
    pub awaiting_servers_until: Option<Instant>,
}

impl Blockers {
    fn reason(&self, capacity: Option<u64>, now: Instant) -> Option<&str> {
        let awaits_servers =
            capacity.is_none() && self.awaiting_servers_until.is_some_and(|end| now < end);
        let registering = "the servers are still registering after an outage of ZooKeeper";
        self.pending_limit.as_deref().or(awaits_servers.then_some(registering))
    }
}

/// How much one write may hold.
#[derive(Clone, Copy, Debug)]
pub struct WriteLimit {
    /// The most bytes in one write.
    pub bytes: u64,
    /// What each page costs besides its reservations.
    pub page_overhead: u64,
}

/// The KV buckets that count. Its JSON is part of a host's registration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub(crate) databases: BTreeMap<String, u64>,
    /// The part that no catalog shows.
    pub(crate) reserved: u64,
}

impl Usage {
    /// A table that is both reserved and shown counts once.
    pub fn of(ledger: &Ledger, catalog: Option<&dyn Catalog>) -> Self {
        let Some(catalog) = catalog else {
            let databases = ledger.in_use().clone();
            return Self { reserved: databases.values().sum(), databases };
        };
        let mut usage = Self { databases: catalog.in_use().clone(), reserved: 0 };
        for (name, reservation) in ledger.iter().filter(|(n, _)| catalog.kv_buckets(n).is_none()) {
            usage.change(name, reservation.buckets, 0);
        }
        usage
    }

    /// The same total, with only the largest databases whose JSON fits in `bytes`. The rest count
    /// as one database with an empty name.
    pub fn abridged(self, mut bytes: usize) -> Self {
        const ENTRY_BYTES: usize = r#""":4294967295,"#.len();
        let mut largest_first = Vec::from_iter(self.databases);
        largest_first.sort_by_key(|&(_, buckets)| Reverse(buckets));
        let mut databases = BTreeMap::new();
        for (name, buckets) in largest_first {
            bytes = bytes.saturating_sub(name.len() + ENTRY_BYTES);
            adjust(&mut databases, if bytes > 0 { &name } else { "" }, buckets, 0);
        }
        Self { databases, reserved: self.reserved }
    }

    pub(crate) fn total(&self) -> u64 {
        self.databases.values().fold(0, |total, &buckets| total.saturating_add(buckets))
    }

    /// The policy's input.
    pub(super) fn input(&self, request: Request, servers: &[Server], wall: Timestamp) -> Input {
        let database = |(name, &in_use): (&String, _)| Database { name: name.clone(), in_use };
        Input {
            request,
            servers: servers.to_vec(),
            in_use: self.total(),
            reserved: self.reserved,
            databases: self.databases.iter().map(database).collect(),
            unix_ms: wall.as_millisecond().try_into().unwrap_or(0),
        }
    }

    fn change(&mut self, name: &str, more: u32, less: u32) {
        let (more, less) = (u64::from(more), u64::from(less));
        adjust(&mut self.databases, database_of(name), more, less);
        self.reserved = (self.reserved + more).saturating_sub(less);
    }
}

/// Removes the expired reservations, and then answers as many of `requests`, in order, as one write
/// has room for. The changes are left in `ledger`, to be committed or rolled back.
pub fn decide<'a>(
    ledger: &mut Ledger,
    facts: &Facts<'_>,
    requests: impl Iterator<Item = &'a LedgerRequest>,
) -> Vec<Outcome> {
    let mut batch = Batch { ledger, facts, usage: Usage::default(), bytes: 0 };
    let all_expired_removed = batch.remove_expired();
    batch.usage = Usage::of(batch.ledger, facts.catalog);
    // A reservation that has expired must not be the reason for a refusal.
    requests
        .take_while(|_| all_expired_removed)
        .map_while(|request| batch.answer(request))
        .collect()
}

/// When the first reservation should end. Without a catalog none does.
pub fn next_due(ledger: &Ledger, facts: &Facts<'_>) -> Option<Instant> {
    facts.catalog?;
    ledger.iter().filter_map(|(name, reservation)| due(name, reservation, facts)).min()
}

fn due(name: &str, reservation: &Reservation, facts: &Facts<'_>) -> Option<Instant> {
    match facts.catalog?.kv_buckets(name) {
        Some(_) => Some(facts.now),
        None => reservation.seen?.checked_add(facts.ttl),
    }
}

pub(super) fn creation(name: &str, kind: Kind, buckets: u64) -> Request {
    let database = database_of(name).into();
    Request::Create(Creation { name: name.into(), database, kind, buckets })
}

struct Batch<'a> {
    ledger: &'a mut Ledger,
    facts: &'a Facts<'a>,
    usage: Usage,
    /// The size of the write so far.
    bytes: u64,
}

/// The write is full, and the rest must wait for the next.
struct BatchFull;

impl Batch<'_> {
    /// Says whether the write had room to remove all of them.
    fn remove_expired(&mut self) -> bool {
        let facts = self.facts;
        if facts.catalog.is_none() {
            return true;
        }
        let expired =
            self.ledger.iter().filter(|(n, r)| due(n, r, facts).is_some_and(|at| at <= facts.now));
        let expired: Vec<_> = expired.map(|(name, _)| name.to_owned()).collect();
        expired.iter().all(|name| self.put(name, None).is_ok())
    }

    fn answer(&mut self, request: &LedgerRequest) -> Option<Outcome> {
        match request {
            LedgerRequest::Reserve { name, buckets } => self.reserve(name, *buckets).ok(),
            LedgerRequest::Release { name } => self.release(name).ok(),
        }
    }

    fn reserve(&mut self, name: &str, buckets: u32) -> Result<Outcome, BatchFull> {
        let Facts { policy, servers, catalog, blockers, now, wall, .. } = *self.facts;
        let reservation = Some(Reservation { buckets, at: wall, seen: Some(now) });
        let in_catalog = catalog.and_then(|catalog| catalog.kv_buckets(name));
        if let Some(held) = in_catalog.or(self.ledger.get(name).map(|held| held.buckets.into())) {
            // A partitioned table shows the size of its partitions, and is itself asked for with 0.
            if held != u64::from(buckets) && !(buckets == 0 && in_catalog.is_some()) {
                return Ok(Outcome::Conflict { held });
            }
            // The caller is about to create it, so the reservation is renewed.
            if catalog.is_some() && in_catalog.is_none() {
                self.put(name, reservation)?;
            }
            return Ok(Outcome::Admitted);
        }
        self.cost(name, ledger::stored_bytes(name))?;
        let input = self.usage.input(creation(name, Kind::Kv, buckets.into()), servers, wall);
        let ruling = policy.decide(&input);
        let capacity = ruling.as_ref().ok().and_then(|ruling| ruling.capacity);
        if let Some(rejection) = Rejection::of(ruling) {
            return Ok(Outcome::Rejected(rejection));
        }
        if buckets > 0 {
            if let Some(blocker) = blockers.reason(capacity, now) {
                return Ok(Outcome::Rejected(Rejection::unavailable(blocker)));
            }
            if let Some(excess) = self.excess(name) {
                return Ok(Outcome::Unrecorded(excess));
            }
            self.put(name, reservation)?;
            self.usage.change(name, buckets, 0);
        }
        Ok(Outcome::Admitted)
    }

    fn release(&mut self, name: &str) -> Result<Outcome, BatchFull> {
        let held = self.ledger.get(name).map(|held| held.buckets);
        if let Some(buckets) = held {
            self.put(name, None)?;
            self.usage.change(name, 0, buckets);
        }
        Ok(Outcome::Released { was_held: held.is_some() })
    }

    /// Why the ledger has no room for this name, even in a later write.
    fn excess(&self, name: &str) -> Option<String> {
        if self.ledger.len() >= MAX_RESERVATIONS {
            return Some(format!("the ledger is full at {MAX_RESERVATIONS} names: release some"));
        }
        let bytes = self.page_bytes(name) + ledger::stored_bytes(name);
        let full = "the ledger's znode for this name is full: release some reservations, or raise \
                    `weir.zookeeper.max-request` and `.max-reply` with `jute.maxbuffer`";
        (bytes > self.facts.write_limit.bytes).then(|| full.to_owned())
    }

    fn put(&mut self, name: &str, reservation: Option<Reservation>) -> Result<(), BatchFull> {
        let is_new = self.ledger.get(name).is_none();
        self.bytes += self.cost(name, if is_new { ledger::stored_bytes(name) } else { 0 })?;
        self.ledger.put(name, reservation);
        Ok(())
    }

    /// What a change to this name's page adds to the write. The first change always has room.
    fn cost(&self, name: &str, growth: u64) -> Result<u64, BatchFull> {
        let number = self.ledger.page_of(name);
        let is_in_write = self.ledger.changed().any(|changed| changed == number);
        let cost = growth + if is_in_write { 0 } else { self.page_bytes(name) };
        let fits = self.bytes == 0 || self.bytes + cost <= self.facts.write_limit.bytes;
        if fits { Ok(cost) } else { Err(BatchFull) }
    }

    fn page_bytes(&self, name: &str) -> u64 {
        let names = self.ledger.page(self.ledger.page_of(name)).keys();
        self.facts.write_limit.page_overhead
            + names.map(|name| ledger::stored_bytes(name)).sum::<u64>()
    }
}

const MAX_RESERVATIONS: usize = 100_000;

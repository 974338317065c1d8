//! Which hosts count the KV buckets, and how the others learn the count.
//!
//! Counting means reading the ledger's pages and all of Fluss's tables, at each connection. Only a
//! host that admits needs that. One host, the *publisher*, also puts its count into its
//! registration, which every host reads anyway. It is the oldest that admits, or else the oldest.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_fluss::catalog::FlussCatalog;
use weir_guards::admission::batch::{Catalog, Usage};
use weir_zookeeper::client::{Mirror, Session, ZkError};
use weir_zookeeper::path::join;

use crate::tree::{PageTree, RegisteredHost};
use crate::view::{LISTED, skipped_line};
use crate::znodes::{Count, LEDGER};

/// The reservations and the tables, as one connection shows them.
pub(super) struct Counter {
    pub(super) pages: Mirror<PageTree>,
    pub(super) tables: Mirror<FlussCatalog>,
}

/// How far this host is with its [`Counter`]. The member goes on with locks and settings meanwhile.
pub(super) enum Counting {
    Off,
    /// The load starts then, unless a request comes first.
    Planned(Instant),
    Loading(Pin<Box<dyn Future<Output = Result<Counter, ZkError>> + Send>>),
    Ready(Box<Counter>),
}

/// This host's part in counting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    None,
    Count,
    /// It counts for the others too.
    Publish,
}

/// Limits how often the published count changes, since every host reads each change.
#[derive(Default)]
pub(super) struct Publisher {
    count: Option<Count>,
    quiet_until: Option<Instant>,
}

impl Counter {
    async fn load(session: Session) -> Result<Self, ZkError> {
        let options = session.options();
        let pages = Mirror::load(&session, &join(&options.weir_root, LEDGER)).await?;
        let tables = Mirror::load(&session, &options.fluss_root).await?;
        Ok(Self { pages, tables })
    }

    /// The tables come last, so that they show the table of any reservation that has gone.
    pub(super) async fn refresh(&mut self) -> Result<(), ZkError> {
        self.pages.refresh().await?;
        self.tables.refresh().await
    }

    pub(super) fn count(&self, session: &Session) -> Count {
        let (pages, tables, options) = (&self.pages.tree, &self.tables.tree, session.options());
        let ledger_path = join(&options.weir_root, LEDGER);
        let of_pages =
            pages.unreadable.iter().map(|(path, why)| skipped_line(&ledger_path, path, why));
        let of_tables =
            tables.skipped().map(|(path, why)| skipped_line(&options.fluss_root, &path, why));
        Count {
            usage: Usage::of(&pages.ledger, catalog(tables)),
            reservations: pages.ledger.len(),
            tables: tables.table_count(),
            skipped_count: pages.unreadable.len() + tables.skipped_count(),
            skipped: of_pages.chain(of_tables).take(LISTED).collect(),
            fault: pages.fault(&ledger_path),
        }
    }
}

/// Fluss's tables, where its root exists.
pub(super) fn catalog(tables: &FlussCatalog) -> Option<&dyn Catalog> {
    tables.exists().then_some(tables)
}

impl Counting {
    pub(super) fn ready(&mut self) -> Option<&mut Counter> {
        if let Self::Ready(counter) = self { Some(counter) } else { None }
    }

    /// Starts or stops counting. A load begins after `delay`.
    pub(super) fn follow(&mut self, duty: Duty, delay: Duration, session: &Session) {
        let now = clock::now();
        match (&*self, duty) {
            (_, Duty::None) => *self = Self::Off,
            (Self::Off, _) => *self = Self::Planned(now + delay),
            _ => {}
        }
        if matches!(*self, Self::Planned(at) if at <= now || delay.is_zero()) {
            *self = Self::Loading(Box::pin(Counter::load(session.clone())));
        }
    }

    /// Makes progress, until there is something to act on. It is safe to cancel.
    pub(super) async fn changed(&mut self) -> Result<(), ZkError> {
        match self {
            Self::Off => std::future::pending().await,
            Self::Planned(at) => {
                tokio::time::sleep(at.saturating_duration_since(clock::now())).await
            }
            Self::Loading(load) => *self = Self::Ready(Box::new(load.await?)),
            Self::Ready(counter) => tokio::select! {
                biased;
                changed = counter.pages.changed() => changed?,
                changed = counter.tables.changed() => changed?,
            },
        }
        Ok(())
    }
}

impl Duty {
    /// `own` is the name of this host's registration, which ZooKeeper may have refused.
    pub(super) fn of(
        hosts: &BTreeMap<String, RegisteredHost>,
        own: &str,
        admits: bool,
        has_count: bool,
    ) -> Self {
        let candidates = hosts.iter().filter_map(|(name, host)| Some((rank(host)?, name, host)));
        match candidates.min_by_key(|&(rank, ..)| rank) {
            None => Self::Publish,
            Some((_, name, _)) if name == own => Self::Publish,
            // The count stays available until the next publisher has one.
            Some((.., next)) if has_count && next.registration.count.is_none() => Self::Publish,
            Some(_) if admits => Self::Count,
            Some(_) => Self::None,
        }
    }
}

/// The count that a host shows if it has none of its own.
pub(super) fn published(hosts: &BTreeMap<String, RegisteredHost>) -> Option<&Count> {
    let counts =
        hosts.values().filter_map(|host| Some((rank(host)?, host.registration.count.as_ref()?)));
    counts.min_by_key(|&(rank, _)| rank).map(|(_, count)| count)
}

/// The lowest publishes. A host of Weir 1.0 has no rank, since it never does.
fn rank(host: &RegisteredHost) -> Option<(bool, i64)> {
    Some((!host.registration.admits?, host.created_zxid))
}

impl Publisher {
    /// The count for this host's registration. `current` is asked only when a change is allowed.
    pub(super) fn count(
        &mut self,
        now: Instant,
        current: impl FnOnce() -> Option<Count>,
    ) -> Option<Count> {
        if self.next_change(now).is_none() {
            let current = current().map(Count::abridged);
            if current != self.count {
                self.count = current;
                self.quiet_until = Some(now + PUBLISH_INTERVAL);
            }
        }
        self.count.clone()
    }

    /// The wait until the count may change again.
    pub(super) fn next_change(&self, now: Instant) -> Option<Duration> {
        Some(self.quiet_until?.saturating_duration_since(now)).filter(|wait| !wait.is_zero())
    }
}

const PUBLISH_INTERVAL: Duration = Duration::from_secs(1);

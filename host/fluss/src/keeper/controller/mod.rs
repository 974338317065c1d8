//! The keeper's loop. Events only say what to check next. A check always reads the node again, so a
//! conflict, an undone trim and a restart all lead to the same steps.
//!
//! [`roles`] has the steps that decide whether this host trims and whether it reads, and [`lists`]
//! those of the host that reads.

mod lists;
mod roles;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, sleep_until};
use weir_base::clock;
use weir_base::settings::{Settings, SettingsWatch};
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_guards::server;
use weir_storage::Location;
use weir_zookeeper::client::{Session, Watch, ZkError};
use weir_zookeeper::path::below;
use weir_zookeeper::scan::Limits;

use super::basis::{Outdated, PlanBasis};
use super::hold;
use super::peers::Peers;
use super::reader::{self, Summary};
use super::schedule::Schedule;
use super::state::RetentionState;
use super::table::Table;
use crate::keys::{ARCHIVE_DIR, INTERVAL, MODE, Mode};
use crate::lake::Warehouse;
use crate::laketable;
use crate::status::Role;
use crate::trim::election::{self, Place};
use crate::trim::shared;
use crate::trim::trimmer::Trimmer;

pub(super) struct RetentionController {
    trimmer: Trimmer,
    changes: SettingsWatch,
    settings: Arc<Settings>,
    /// Notified by each new generation of the policy.
    swapped: Arc<Notify>,
    state: Arc<Mutex<RetentionState>>,
    hostname: String,
    basis: PlanBasis,
    /// Present while this host is the one that reads the lists.
    schedule: Option<Schedule>,
    /// The reader's watch on the tables, unless it polls.
    tables: Option<Watch>,
    /// What it last had to tell the other hosts.
    summary: Summary,
    /// Its place among the hosts that would trim.
    place: Option<Place>,
    /// The other keepers, until one of them or this one changes.
    peers: Option<Arc<Peers>>,
    election_due: bool,
    /// Whether to check who reads the lists, and the summary.
    reader_due: bool,
    /// Whether it may have a znode among the candidates, as after a create whose reply was lost.
    may_be_candidate: bool,
    /// Whether a failed trim has sent it to the back of the election's queue since the last tick.
    has_yielded: bool,
    next_tick: Instant,
    next_poll: Instant,
}

/// Keeps a fault that returns at once from becoming a busy loop.
const MIN_PAUSE: Duration = Duration::from_millis(200);
/// After a ZooKeeper election all hosts reconnect together, so each waits a random part of this.
const SPREAD: Duration = Duration::from_secs(2);
/// How often it checks what nothing announces, such as that a broken file has been removed.
const RECHECK: Duration = Duration::from_secs(2);
/// How often it looks for changes, if it has no watches.
const POLL: Duration = Duration::from_secs(4);
const MIN_TICK: Duration = Duration::from_millis(100);
const MAX_TICK: Duration = Duration::from_secs(86_400);

impl RetentionController {
    pub(super) fn new(
        session: Session,
        policy: Policy<Retention>,
        mut changes: SettingsWatch,
        state: Arc<Mutex<RetentionState>>,
    ) -> Self {
        let settings = Arc::clone(&changes.borrow_and_update());
        let swapped = Arc::new(Notify::new());
        let signal = Arc::clone(&swapped);
        policy.on_change(move || signal.notify_one());
        let limits = Limits::new(&settings);
        Self {
            basis: PlanBasis::of(&policy, limits),
            trimmer: Trimmer::new(session, policy, &settings),
            changes,
            settings,
            swapped,
            state,
            hostname: server::hostname(),
            schedule: None,
            tables: None,
            summary: Summary::default(),
            place: None,
            peers: None,
            election_due: true,
            reader_due: true,
            may_be_candidate: false,
            has_yielded: false,
            next_tick: clock::now(),
            next_poll: clock::now(),
        }
    }

    /// Runs until the session is closed. It can be called again after a panic.
    pub(super) async fn run(&mut self) {
        let mut pause = Duration::ZERO;
        loop {
            (self.schedule, self.tables, self.place) = (None, None, None);
            self.state.lock().watching = false;
            self.set_role(if self.would_trim() { Role::Standby } else { Role::Observer });
            self.trimmer.session.connected().await;
            sleep(pause).await;
            let Some(session_id) = self.trimmer.session.connected().await else { return };
            let Err(error) = self.serve(session_id).await;
            // The cluster's own alert covers a lost connection.
            let message = format!("cannot watch the lake tables: {error}");
            self.set_error((!error.is_transient()).then_some(message));
            pause = MIN_PAUSE + SPREAD.mul_f64(fastrand::f64());
        }
    }

    /// Serves for as long as one connection lasts.
    async fn serve(&mut self, session_id: i64) -> Result<Infallible, ZkError> {
        let session = self.trimmer.session.clone();
        let mut keepers = self.watch(&reader::folder(&session)).await?;
        shared::catch_up(&session, &mut self.changes).await;
        self.on_change();
        self.on_tick();
        self.election_due = true;
        let mut next_recheck = clock::now() + RECHECK;

        loop {
            // Without a watch, nothing else would show that the session is a new one.
            if session.state().session_id() != Some(session_id) {
                return Err(ZkError::ConnectionLost);
            }
            // Fluss's other znodes below the tables are busier than the lists, so take all at once.
            while let Some(path) = self.tables.as_mut().map_or(Ok(None), Watch::try_next)? {
                self.on_table_event(&path);
            }
            let work_at = self.work_at();
            tokio::select! {
                biased;
                Ok(()) = self.changes.changed() => self.on_change(),
                () = self.swapped.notified() => self.on_change(),
                () = until(Some(self.next_tick)) => self.on_tick(),
                () = until(Some(next_recheck)) => {
                    self.on_recheck();
                    next_recheck = clock::now() + RECHECK;
                }
                path = next_event(&mut keepers) => self.on_keeper_event(&path?),
                () = until(work_at) => self.work(session_id).await?,
                path = next_event(&mut self.tables) => self.on_table_event(&path?),
            }
        }
    }

    /// `None` if the server has no persistent watches, so that it must be polled.
    async fn watch(&self, path: &str) -> Result<Option<Watch>, ZkError> {
        let watch = match self.trimmer.session.watch(path).await {
            Err(ZkError::NoPersistentWatches) => None,
            watch => Some(watch?),
        };
        self.state.lock().polling = watch.is_none();
        Ok(watch)
    }

    fn work_at(&self) -> Option<Instant> {
        let now = clock::now();
        if self.election_due || self.reader_due {
            return Some(now);
        }
        self.schedule.as_ref()?.due_at(now)
    }

    async fn work(&mut self, session_id: i64) -> Result<(), ZkError> {
        if std::mem::take(&mut self.election_due) {
            self.elect(session_id).await?;
            self.reader_due = true;
        }
        if std::mem::take(&mut self.reader_due) {
            self.settle_reader(session_id).await?;
        }
        self.read_next(session_id).await
    }

    fn on_table_event(&mut self, path: &str) {
        self.state.lock().no_fluss = false;
        if let Some((schedule, (_, id))) = self.schedule.as_mut().zip(laketable::split_path(path)) {
            schedule.on_changed(id);
        }
    }

    fn on_keeper_event(&mut self, path: &str) {
        let session = &self.trimmer.session;
        let is_candidate = below(&election::folder(session), path).is_some();
        let is_reader = path == reader::path(session);
        if is_candidate && self.peers.take().is_some() {
            self.outdate(|_, table| table.objection.is_some());
        }
        match &self.place {
            _ if is_reader => self.reader_due = true,
            Some(place) => self.election_due |= place.depends_on(path),
            // An observer reads only while no host would trim.
            None => self.reader_due |= is_candidate && self.state.lock().reader.is_none(),
        }
    }

    /// Some setting or the policy has changed. Most such changes concern no list.
    fn on_change(&mut self) {
        let own_keys = |it: &Settings| {
            (it.get(&MODE), it.get(&ARCHIVE_DIR), it.get(&INTERVAL), Warehouse::of(it))
        };
        let before = own_keys(&self.settings);
        self.settings = Arc::clone(&self.changes.borrow_and_update());
        self.trimmer.limits = Limits::new(&self.settings);
        self.trimmer.warehouse = Warehouse::of(&self.settings);
        match self.basis.advance(PlanBasis::of(&self.trimmer.policy, self.trimmer.limits)) {
            Some(Outdated::All) => self.outdate(|_, _| true),
            Some(Outdated::Tables(table_ids)) => self.outdate(|id, _| table_ids.contains(&id)),
            None if own_keys(&self.settings) == before => return,
            None => {}
        }
        self.on_tick();
    }

    fn on_tick(&mut self) {
        let now = clock::now();
        self.peers = None;
        self.state.lock().tables.values_mut().for_each(|table| table.on_tick(now));
        let leads = self.state.lock().role == Role::Leader;
        // The built-in policy's answer does not depend on the time, but another's can.
        let may_differ = !self.trimmer.policy.is_builtin();
        let has_lake = self.trimmer.warehouse.is_some();
        self.outdate(|_, table| {
            table.error.is_some()
                // The lake expires snapshots without a change to the list.
                || table.lake.is_some()
                || (has_lake && table.needs_trim())
                || (leads && table.needs_trim())
                || (may_differ && table.has_history())
        });
        self.election_due |= self.has_part_in_election();
        self.has_yielded = false;
        self.next_tick = now + self.settings.get(&INTERVAL).clamp(MIN_TICK, MAX_TICK);
    }

    fn on_recheck(&mut self) {
        let now = clock::now();
        let must_hold = self.would_trim() && hold::of_policy(&self.trimmer.policy).is_some();
        self.election_due |= must_hold || self.state.lock().hold.is_some();
        self.reader_due |= self.schedule.is_some() && self.summarize() != self.summary;
        if self.state.lock().polling && now >= self.next_poll {
            self.next_poll = now + POLL;
            self.election_due |= self.has_part_in_election();
            self.reader_due = true;
            self.schedule.iter_mut().for_each(|schedule| schedule.rescan(now));
        }
    }

    /// Has these tables read and planned again, even if the connection breaks first.
    fn outdate(&mut self, is_outdated: impl Fn(u64, &Table) -> bool) {
        for (&table_id, table) in &mut self.state.lock().tables {
            if is_outdated(table_id, table) {
                table.planned_for = None;
                self.schedule.iter_mut().for_each(|schedule| schedule.on_outdated(table_id));
            }
        }
    }

    fn would_trim(&self) -> bool {
        self.archive_dir().is_some() && self.state.lock().hold.is_none()
    }

    /// Where to archive, if this host is set to trim.
    fn archive_dir(&self) -> Option<Location> {
        self.settings.get(&ARCHIVE_DIR).filter(|_| self.settings.get(&MODE) == Mode::Enforce)
    }
}

async fn next_event(watch: &mut Option<Watch>) -> Result<String, ZkError> {
    match watch {
        Some(watch) => watch.next().await,
        None => std::future::pending().await,
    }
}

/// A deadline that has passed needs no timer, which would round it up to the next millisecond.
async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) if deadline <= clock::now() => {}
        Some(deadline) => sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

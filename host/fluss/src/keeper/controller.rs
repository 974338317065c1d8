//! The keeper's loop. Events only say which table to check next. A check always reads the node
//! again, so a conflict, an undone trim and a restart all lead to the same steps.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use weir_base::clock;
use weir_base::settings::{Settings, SettingsWatch};
use weir_engine::decision::DecisionKind;
use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_zookeeper::client::{Session, ZkError};
use weir_zookeeper::scan::Limits;

use super::hold;
use super::queue::Queue;
use super::state::{MAX_TABLES, RetentionState};
use super::table::Table;
use crate::keys::{ARCHIVE_DIR, INTERVAL, MODE, Mode};
use crate::laketable;
use crate::status::{Role, Totals};
use crate::trim::election::{self, Candidate};
use crate::trim::table_plan::{List, TablePlan};
use crate::trim::trimmer::{TrimError, Trimmer};
use crate::trim::{progress, shared};

pub(super) struct RetentionController {
    trimmer: Trimmer,
    changes: SettingsWatch,
    settings: Arc<Settings>,
    /// Notified by each new generation of the policy.
    swapped: Arc<Notify>,
    state: Arc<Mutex<RetentionState>>,
    /// The tables to check.
    due: Queue,
    election_due: bool,
    /// Whether it may have a znode among the candidates, as after a create whose reply was lost.
    may_be_candidate: bool,
    /// Whether a failed trim has sent it to the back of the election's queue since the last tick.
    has_yielded: bool,
}

/// Keeps a fault that returns at once from becoming a busy loop.
const PAUSE: Duration = Duration::from_secs(1);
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
        Self {
            trimmer: Trimmer::new(session, policy, Limits::new(&settings)),
            changes,
            settings,
            swapped,
            state,
            due: Queue::default(),
            election_due: true,
            may_be_candidate: false,
            has_yielded: false,
        }
    }

    pub(super) async fn run(mut self) {
        while let Some(session_id) = self.trimmer.session.connected().await {
            let Err(error) = self.serve(session_id).await;
            // The cluster's own alert covers a lost connection.
            let message = format!("cannot watch the lake tables: {error}");
            self.set_error((!error.is_transient()).then_some(message));
            self.state.lock().watching = false;
            self.set_role(if self.would_trim() { Role::Standby } else { Role::Observer });
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Serves for as long as one connection lasts.
    async fn serve(&mut self, session_id: i64) -> Result<Infallible, ZkError> {
        let session = self.trimmer.session.clone();
        let mut tables = session.watch(&laketable::tables_path(&self.trimmer.fluss_root)).await?;
        let mut candidates = session.watch(&election::folder(&session)).await?;
        let lake_tables = self.trimmer.lake_tables().await?;
        self.state.lock().no_fluss = lake_tables.is_none();
        self.due.extend(lake_tables.unwrap_or_default());
        shared::catch_up(&session, &mut self.changes).await;
        let mut next_tick = self.on_change();
        let mut next_recheck = clock::now() + hold::RECHECK;

        loop {
            // Fluss's other znodes below the tables are busier than the lists, so take all at once.
            while let Some(path) = tables.try_next()? {
                self.on_event(&path);
            }
            let has_work = self.election_due || !self.due.is_empty();
            let is_held = self.state.lock().hold.is_some();
            tokio::select! {
                biased;
                Ok(()) = self.changes.changed() => next_tick = self.on_change(),
                () = self.swapped.notified() => next_tick = self.on_change(),
                () = tokio::time::sleep_until(next_tick.into()) => next_tick = self.on_tick(),
                () = tokio::time::sleep_until(next_recheck.into()), if is_held => {
                    self.election_due = true;
                    next_recheck = clock::now() + hold::RECHECK;
                }
                event = candidates.next() => self.election_due |= event.map(|_| true)?,
                () = std::future::ready(()), if has_work => self.work(session_id).await?,
                path = tables.next() => self.on_event(&path?),
            }
            if self.due.is_empty() {
                self.state.lock().watching = true;
            }
        }
    }

    fn on_event(&mut self, path: &str) {
        self.state.lock().no_fluss = false;
        self.due.extend(laketable::split_path(path).map(|(_, table_id)| table_id));
    }

    /// The settings or the policy have changed, and with them any budget or plan may have.
    fn on_change(&mut self) -> Instant {
        self.settings = Arc::clone(&self.changes.borrow_and_update());
        self.trimmer.limits = Limits::new(&self.settings);
        self.due.extend(self.state.lock().tables.keys().copied());
        self.on_tick()
    }

    /// Gives the time of the next tick.
    fn on_tick(&mut self) -> Instant {
        let now = clock::now();
        for (&table_id, table) in &mut self.state.lock().tables {
            table.on_tick(now);
            self.due.extend(table.is_worth_revisiting().then_some(table_id));
        }
        self.election_due = true;
        self.has_yielded = false;
        now + self.settings.get(&INTERVAL).clamp(MIN_TICK, MAX_TICK)
    }

    async fn work(&mut self, session_id: i64) -> Result<(), ZkError> {
        if std::mem::take(&mut self.election_due) {
            self.elect(session_id).await?;
        }
        match self.due.pop() {
            Some(table_id) => self.check_table(table_id, session_id).await,
            None => Ok(()),
        }
    }

    async fn elect(&mut self, session_id: i64) -> Result<(), ZkError> {
        self.check_hold().await?;
        let archive_error = match self.archive_dir() {
            Some(dir) => self.trimmer.probe(dir).await.err().map(|error| error.to_string()),
            None => None,
        };
        self.state.lock().archive_error = archive_error;
        let Trimmer { session, policy, limits, .. } = &self.trimmer;
        let elected = if self.would_trim() {
            let policy_sha256 = policy.status().sha256;
            let policy_settings = self.settings.policy_pairs(DecisionKind::Retention.name());
            let candidate = Candidate { policy_sha256, policy_settings, limits: *limits };
            self.may_be_candidate = true;
            let leads = election::enter(session, session_id, &candidate).await;
            leads.map(|leads| if leads { Role::Leader } else { Role::Standby })
        } else if self.may_be_candidate {
            let withdrawn = election::withdraw(session, session_id).await;
            self.may_be_candidate = withdrawn.is_err();
            withdrawn.map(|()| Role::Observer)
        } else {
            Ok(Role::Observer)
        };
        match elected {
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                self.set_error(Some(format!("cannot join the keepers' election: {error}")));
                self.set_role(Role::Standby);
            }
            Ok(role) => {
                self.set_error(None);
                self.set_role(role);
            }
        }
        Ok(())
    }

    /// Begins or ends a hold on trims, and says whether there is one.
    async fn check_hold(&mut self) -> Result<bool, ZkError> {
        let hold = match self.archive_dir() {
            Some(_) => hold::find(&self.trimmer, &self.settings).await?,
            None => None,
        };
        let before = std::mem::replace(&mut self.state.lock().hold, hold.clone());
        match &hold {
            _ if hold == before => {}
            Some(alert) => {
                tracing::warn!("{alert}");
                self.election_due = true;
            }
            None => _ = self.on_change(),
        }
        Ok(hold.is_some())
    }

    async fn check_table(&mut self, table_id: u64, session_id: i64) -> Result<(), ZkError> {
        let generation = self.trimmer.policy.status().generation;
        let session = &self.trimmer.session;
        let table_plan = match self.trimmer.table_plan(table_id).await {
            Ok(Some(table_plan)) => table_plan,
            Ok(None) => {
                self.state.lock().tables.remove(&table_id);
                if self.archive_dir().is_some() {
                    progress::forget(session, table_id).await;
                }
                return Ok(());
            }
            Err(error) if error.is_transient() => return Err(error),
            Err(error) => {
                self.update(table_id, |table, _| table.error = Some(error.to_string()));
                return Ok(());
            }
        };
        if self.update(table_id, |table, _| table.progress.is_none()) {
            let stored = progress::load(session, table_id).await?;
            self.update(table_id, |table, _| table.progress = stored);
        }
        self.update(table_id, |table, totals| {
            if table.on_plan(clock::now(), &table_plan) {
                totals.undone += 1;
                tracing::warn!(table_id, "a commit has overwritten the trim");
            }
        });

        let leads = self.state.lock().role == Role::Leader;
        let (Some(list), Some(dir)) = (table_plan.to_trim(), self.archive_dir()) else {
            return Ok(());
        };
        if !leads || self.update(table_id, |table, _| table.awaits_tick) {
            return Ok(());
        }
        // A new generation, like the end of a hold, has every table planned again.
        if self.check_hold().await? || self.trimmer.policy.status().generation != generation {
            return Ok(());
        }
        self.trim(&table_plan, list, &dir, session_id).await
    }

    async fn trim(
        &mut self,
        table_plan: &Arc<TablePlan>,
        list: &List,
        archive_dir: &Path,
        session_id: i64,
    ) -> Result<(), ZkError> {
        let table_id = table_plan.table_id;
        let progress = self.update(table_id, |table, _| table.progress);
        let trimming = async {
            let archived = self.trimmer.archive(table_plan, archive_dir).await?;
            self.trimmer.write(&archived, progress).await.map(|()| archived.file)
        };
        match trimming.await {
            Ok(archive) => {
                let dropped = list.plan.dropped().len() as u64;
                let bytes = list.plan.bytes_after();
                tracing::info!(
                    table_id,
                    dropped,
                    bytes,
                    ?archive,
                    "trimmed a lake table's history"
                );
                self.update(table_id, |table, totals| {
                    table.on_trim(list, table_plan.node.stat.version);
                    totals.trims += 1;
                    totals.dropped_entries += dropped;
                });
            }
            // Whatever changed the node has sent an event, which starts this over.
            Err(TrimError::ZooKeeper(ZkError::NoNode)) => {}
            Err(TrimError::ZooKeeper(ZkError::BadVersion)) => {
                self.update(table_id, |table, totals| {
                    table.on_lost_trim(clock::now());
                    totals.conflicts += 1;
                });
            }
            Err(TrimError::ZooKeeper(error)) if error.is_transient() => return Err(error),
            Err(error) => {
                tracing::warn!(table_id, %error, "cannot trim a lake table's history");
                self.update(table_id, |table, totals| {
                    table.failure = Some(error.to_string());
                    table.awaits_tick = matches!(error, TrimError::ZooKeeper(_));
                    totals.failures += 1;
                });
                // Another host's archive or login may work.
                if !std::mem::replace(&mut self.has_yielded, true) {
                    self.election_due = true;
                    let _ = election::withdraw(&self.trimmer.session, session_id).await;
                }
            }
        }
        Ok(())
    }

    fn would_trim(&self) -> bool {
        self.archive_dir().is_some() && self.state.lock().hold.is_none()
    }

    /// Where to archive, if this host is set to trim.
    fn archive_dir(&self) -> Option<PathBuf> {
        self.settings.get(&ARCHIVE_DIR).filter(|_| self.settings.get(&MODE) == Mode::Enforce)
    }

    fn update<T>(&self, table_id: u64, change: impl FnOnce(&mut Table, &mut Totals) -> T) -> T {
        let RetentionState { tables, totals, .. } = &mut *self.state.lock();
        if tables.len() >= MAX_TABLES && !tables.contains_key(&table_id) {
            return change(&mut Table::default(), totals);
        }
        change(tables.entry(table_id).or_default(), totals)
    }

    fn set_role(&mut self, role: Role) {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.role, role) != role {
            tracing::info!(?role, "the keeper's role has changed");
            let tables = state.tables.iter().filter(|(_, table)| table.is_worth_revisiting());
            self.due.extend(tables.map(|(&table_id, _)| table_id));
        }
    }

    fn set_error(&self, error: Option<String>) {
        let before = std::mem::replace(&mut self.state.lock().error, error.clone());
        if let Some(error) = error.filter(|error| before.as_ref() != Some(error)) {
            tracing::warn!("{error}");
        }
    }
}
